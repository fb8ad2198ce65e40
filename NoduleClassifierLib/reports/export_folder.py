"""The folder that an export writes."""

import json
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from NoduleClassifierLib.clinical.assessment import assessed_json
from NoduleClassifierLib.core.errors import MALFORMED, InputError, Status
from NoduleClassifierLib.core.finding import Case
from NoduleClassifierLib.core.volume import Array, Scan, Volume
from NoduleClassifierLib.imaging.volume_files import write_mask
from NoduleClassifierLib.storage.files import file_stem, opening, replacing_together, write_json

if TYPE_CHECKING:
    from NoduleClassifierLib.imaging.dicom.series import DicomSeries

RESULTS_FILE, REPORT_FILE, TABLE_FILE = "results.json", "report.html", "nodules.csv"
SEGMENTS_FILE, SEG_FILE, SR_FILE = "nodules.seg.nrrd", "nodules-seg.dcm", "nodules-sr.dcm"
_CASE_FILES = (RESULTS_FILE, REPORT_FILE, TABLE_FILE, SEGMENTS_FILE, SEG_FILE, SR_FILE)
_LONGEST_NAME = 48  # at up to four bytes a character, this stays within any file system's limit


def require_unused(folder: Path, nodule_names: Sequence[str]) -> None:
    own = [file for n, name in enumerate(nodule_names, 1) for file in _nodule_files(n, name).values()]
    for file in (*_CASE_FILES, *own):
        if (folder / file).exists():
            raise InputError(f"{folder / file} already exists. Choose another --out, or add --overwrite.")


def write_folder(
    folder: Path,
    case: Case,
    ct: Scan,
    series: "DicomSeries | None" = None,
    *,
    identify: bool = False,
    to_series: Array | None = None,
    nodule_files: bool = True,
) -> None:
    """An earlier export stays whole until this one is. `to_series` undoes a transform of the CT."""
    # These take a while to import.
    from NoduleClassifierLib.reports.html import write_html
    from NoduleClassifierLib.reports.seg_nrrd import write_seg_nrrd
    from NoduleClassifierLib.reports.table_rows import write_case_csv

    identity = series.identity() if identify and series else {}
    outlined = [finding for finding in case.findings if finding.outline]
    objects, refusal = {}, None
    try:
        objects = _dicom_objects(case, series, to_series) if series and outlined else {}
    except (ValueError, TypeError, AttributeError) as error:  # how highdicom refuses a header
        refusal = error
    document = assessed_json(case)
    if identity:
        document["identity"] = identity
    with replacing_together(folder / RESULTS_FILE, _earlier_export(folder)) as new:
        for name, content in objects.items():
            (new / name).write_bytes(content)
        if outlined:
            write_seg_nrrd(outlined, ct.grid, new / SEGMENTS_FILE)
        write_html(case, ct, identity, new / REPORT_FILE)
        write_case_csv(case, identity, new / TABLE_FILE)
        for number, (finding, entry) in enumerate(zip(case.findings, document["nodules"], strict=True), 1):
            if finding.outline and nodule_files:
                from NoduleClassifierLib.reports.pictures.slice_sheet import write_picture

                entry["files"] = files = _nodule_files(number, finding.name)
                write_mask(finding.outline, ct.grid, new / files["mask"])
                write_picture(finding, case.model, ct, new / files["picture"])
        write_json(new / RESULTS_FILE, document)
    if refusal:
        raise InputError(
            f"{folder} has all but the DICOM objects, which this series' headers do not allow. "
            "Give the original images, with their study and frame of reference UIDs."
        ) from refusal


def read_case(path: Path) -> Case:
    """From an export's folder or its JSON, without the outlines."""
    file = path / RESULTS_FILE if path.is_dir() else path
    with opening(file):
        try:
            return Case.from_json(json.loads(file.read_bytes()))
        except MALFORMED as error:
            raise InputError(
                f"{file} is no result. Give an export's {RESULTS_FILE}.", Status.UNREADABLE
            ) from error


def _earlier_export(folder: Path) -> set[str]:
    names = set(_CASE_FILES)
    with suppress(InputError):
        for number, finding in enumerate(read_case(folder).findings, 1):
            names |= set(_nodule_files(number, finding.name).values())
    return names


def _dicom_objects(case: Case, series: "DicomSeries", to_series: Array | None) -> dict[str, bytes]:
    from NoduleClassifierLib.reports.dicom.segmentation import as_bytes, make_seg
    from NoduleClassifierLib.reports.dicom.structured_report import make_sr

    findings = [
        finding if to_series is None else replace(finding, outline=Volume(own.voxels, to_series @ own.affine))
        for finding in case.findings
        if (own := finding.outline)
    ]
    with warnings.catch_warnings(action="ignore"):  # they quote header values, such as the patient's name
        segmentation, images = make_seg(findings, series)
        return {SEG_FILE: as_bytes(segmentation), SR_FILE: as_bytes(make_sr(case, segmentation, images))}


def _nodule_files(number: int, name: str) -> dict[str, str]:
    stem = f"{number}-{file_stem(name)[:_LONGEST_NAME]}".replace(" ", "_")
    return {"mask": f"{stem}.nii.gz", "picture": f"{stem}.png"}
