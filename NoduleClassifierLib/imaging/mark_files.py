"""The nodules marked in a markup or segmentation file."""

import csv
from pathlib import Path

from NoduleClassifierLib.core.errors import MALFORMED, InputError, Status
from NoduleClassifierLib.core.limits import MAX_MARKS, MAX_MARKUP_MB, require_megabytes
from NoduleClassifierLib.core.marks import Mark
from NoduleClassifierLib.core.volume import Scan
from NoduleClassifierLib.imaging.ct import series_of
from NoduleClassifierLib.imaging.label_maps import chosen, read_masks
from NoduleClassifierLib.imaging.markups import read_fcsv, read_json_marks
from NoduleClassifierLib.imaging.volume_files import is_volume_file
from NoduleClassifierLib.storage.files import opening


def read_marks(
    path: Path, ct: Scan | None = None, label: str | None = None, scan_name: str = ""
) -> list[Mark]:
    """One mark for each point, line, box, segment, structure or label value, or only those of one `label`.

    None is named after the file, whose name often holds the patient's.
    """
    with opening(path):
        try:
            marks = _read_any(path, ct, label, scan_name)
        except (*MALFORMED, csv.Error) as error:
            raise InputError(
                f"{path} cannot be read ({type(error).__name__}: {error!s:.200}). Save it from Slicer again.",
                Status.UNREADABLE,
            ) from error
    if not marks:
        raise InputError(f"{path} holds no placed point, box or segment. Mark the nodule and save it again.")
    if len(marks) > MAX_MARKS:
        raise InputError(
            f"{path} has over {MAX_MARKS} marks. Give one with only the nodules.", Status.TOO_LARGE
        )
    return marks


def _read_any(path: Path, ct: Scan | None, label: str | None, scan_name: str) -> list[Mark]:
    if is_volume_file(path):
        return read_masks(path, label)
    if (suffix := path.suffix.lower()) in (".json", ".fcsv"):
        require_megabytes(path, path.stat().st_size, MAX_MARKUP_MB)
        return chosen(read_fcsv(path) if suffix == ".fcsv" else read_json_marks(path, scan_name), label, path)
    from NoduleClassifierLib.imaging.dicom.frames import (
        is_dicom,
        parsing,
        read_dataset,
    )  # pydicom is slow to import

    if path.is_file() and is_dicom(path):
        with parsing(path):
            is_structure_set = read_dataset(path).get("Modality") == "RTSTRUCT"
        if is_structure_set and ct:
            from NoduleClassifierLib.imaging.dicom.structures import read_structures

            return chosen(read_structures(path, ct, label), label, path)
        from NoduleClassifierLib.imaging.dicom.segments import read_segments

        return chosen(read_segments(path, series_of(ct) if ct else None), label, path)
    raise InputError(
        f"{path} is not a markup or segmentation file. "
        "Give .mrk.json, .fcsv, .seg.nrrd, DICOM SEG or RTSTRUCT, NIfTI, NRRD or MetaImage.",
        Status.UNREADABLE,
    )
