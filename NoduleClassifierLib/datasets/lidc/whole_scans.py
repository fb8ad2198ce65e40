"""LIDC-IDRI's scans as rows for the finder, with their findings judged by LUNA16's rule."""

from pathlib import Path

import numpy as np

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.scan_marks import KnownFinding
from NoduleClassifierLib.core.volume import as_position
from NoduleClassifierLib.datasets.lidc.consensus import find_nodules
from NoduleClassifierLib.datasets.lidc.database import read_scans, series_by_patient
from NoduleClassifierLib.datasets.manifest import Row
from NoduleClassifierLib.datasets.whole_scans import scan_row
from NoduleClassifierLib.imaging.dicom.images import CtImage, read_ct_image
from NoduleClassifierLib.storage.files import files_below

_FEWEST_READERS = 3


def lidc_scan_rows(folder: Path) -> list[Row]:
    """Each series must lie in a folder of its own, as `download` leaves it."""
    firsts: dict[Path, CtImage] = {}
    for file in files_below(folder):
        if file.parent not in firsts and isinstance(image := read_ct_image(file), CtImage) and image.frames:
            firsts[file.parent] = image
    images = {image.series: image for image in firsts.values()}
    patients = [patient for patient, uids in series_by_patient().items() if images.keys() & uids]
    if not patients:
        raise InputError(f"{folder} holds no CT series of LIDC-IDRI. Give its unpacked DICOM files.")
    rows: list[Row] = []
    for scan in (scan for scan in read_scans(patients) if scan.series_uid in images):
        frame, findings = images[scan.series_uid].frames[0], []
        for nodule in find_nodules(scan):
            k, *pixel = nodule.corner + (np.argwhere(nodule.mask).mean(0) if nodule.mask.any() else 0)
            x, y, _ = frame.position + np.array(pixel) @ frame.steps
            position = as_position(np.round([x, y, np.interp(k, range(len(scan.slice_z)), scan.slice_z)], 2))
            findings.append(
                KnownFinding(position, nodule.diameter_mm, len(nodule.annotations) >= _FEWEST_READERS)
            )
        rows.append(
            scan_row(folder, len(rows) + 1, scan.series_uid, frame.path, findings, patient_id=scan.patient_id)
        )
    return rows
