"""The folder that an export writes."""

import json
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from NoduleClassifierLib.clinical.assessment import assessed_json
from NoduleClassifierLib.core.case import Case
from NoduleClassifierLib.core.errors import MALFORMED, InputError, Status
from NoduleClassifierLib.core.headers import ScanHeaders
from NoduleClassifierLib.core.volume import Array, Scan, Volume
from NoduleClassifierLib.imaging.volume_files import write_mask
from NoduleClassifierLib.storage.atomic import replacing_together, require_unused, sole_writer, write_json
from NoduleClassifierLib.storage.files import file_stem, opening
from NoduleClassifierLib.storage.results import case_from, require_unedited, signed

if TYPE_CHECKING:
    from NoduleClassifierLib.imaging.dicom.series import DicomSeries

RESULTS_FILE, REPORT_FILE, TABLE_FILE = "results.json", "report.html", "nodules.csv"
SEGMENTS_FILE, SEG_FILE, SR_FILE = "nodules.seg.nrrd", "nodules-seg.dcm", "nodules-sr.dcm"
TEXT_FILE = "findings.txt"
_CASE_FILES = (RESULTS_FILE, REPORT_FILE, TEXT_FILE, TABLE_FILE, SEGMENTS_FILE, SEG_FILE, SR_FILE)
_LONGEST_NAME = 48  # at up to four bytes a character, this stays within any file system's limit


def require_room(folder: Path, nodule_names: Sequence[str]) -> None:
    of_nodules = [file for n, name in enumerate(nodule_names, 1) for file in _nodule_files(n, name).values()]
    require_unused(folder / file for file in (*_CASE_FILES, *of_nodules))


def write_folder(
    folder: Path,
    case: Case,
    ct: Scan,
    series: "DicomSeries | None" = None,
    *,
    earlier_ct: Scan | None = None,
    overwrite: bool = False,
    identify: bool = False,
    to_series: Array | None = None,
    nodule_files: bool = True,
) -> str:
    """Returns why the DICOM objects were left out, if they were. `to_series` undoes a transform of the CT.

    An earlier export stays whole until this one is.
    """
    # These take a while to import.
    from NoduleClassifierLib.reports.dictation import dictation
    from NoduleClassifierLib.reports.html import write_html
    from NoduleClassifierLib.reports.seg_nrrd import write_seg_nrrd
    from NoduleClassifierLib.reports.table_rows import write_case_csv

    _require_its_scan(case, ct)
    identity = series.headers.identity() if identify and series else {}
    outlined = [finding for finding in case.findings if finding.outline]
    objects, left_out = _dicom_objects(case, series, to_series) if series and outlined else ({}, "")
    document = assessed_json(case, **({"left_out": left_out} if left_out else {}))
    with sole_writer(folder):
        if not overwrite:
            require_room(folder, [finding.name for finding in case.findings])
        with replacing_together(folder / RESULTS_FILE, _earlier_export(folder)) as new:
            for name, content in objects.items():
                (new / name).write_bytes(content)
            if outlined:
                write_seg_nrrd(outlined, ct.grid, new / SEGMENTS_FILE)
            write_html(case, ct, earlier_ct, identity, new / REPORT_FILE)
            (new / TEXT_FILE).write_text(dictation(case), encoding="utf-8")
            write_case_csv(case, identity, new / TABLE_FILE)
            for number, (finding, entry) in enumerate(
                zip(case.findings, document["nodules"], strict=True), 1
            ):
                if finding.outline and nodule_files:
                    from NoduleClassifierLib.reports.pictures.slice_sheet import write_picture

                    entry["files"] = files = _nodule_files(number, finding.name)
                    write_mask(finding.outline, ct.grid, new / files["mask"])
                    write_picture(finding, case.model, ct, new / files["picture"])
            write_json(new / RESULTS_FILE, signed(document) | ({"identity": identity} if identity else {}))
    return left_out


def read_case(path: Path) -> Case:
    """From an export's folder or its JSON, without the outlines."""
    file = _results_file(path)
    with opening(file):
        try:
            case = case_from(document := json.loads(file.read_bytes()))
            require_unedited(document, case)
        except MALFORMED as error:
            problem = "a field is missing" if isinstance(error, LookupError) else f"{error!s:.100}"
            raise InputError(
                f"{file} is no result, or is damaged or edited ({problem}). "
                f"Give an export's own {RESULTS_FILE}.",
                Status.UNREADABLE,
            ) from error
    return case


def read_export_headers(path: Path) -> ScanHeaders | None:
    """Those of the CT that an export is of, as far as its DICOM objects or its `identity` keep them."""
    from NoduleClassifierLib.imaging.dicom.scan_headers import headers_from_identity, headers_of_source

    file = _results_file(path)
    for name in (SEG_FILE, SR_FILE):
        if file.name == RESULTS_FILE and file.with_name(name).is_file():
            return headers_of_source(file.with_name(name))
    identity = json.loads(file.read_bytes()).get("identity")
    return headers_from_identity(identity) if isinstance(identity, dict) else None


def read_tracking_uids(path: Path) -> dict[str, str]:
    """By name. Release 0.1.0 kept them only in the SEG."""
    from NoduleClassifierLib.imaging.dicom.scan_headers import tracking_uids

    file = _results_file(path)
    outlined = [nodule for nodule in json.loads(file.read_bytes())["nodules"] if nodule["axes"]]
    uids = [nodule.get("tracking_uid") for nodule in outlined]
    if not all(uids) and file.name == RESULTS_FILE and file.with_name(SEG_FILE).is_file():
        uids = list(tracking_uids(file.with_name(SEG_FILE)))
    return {nodule["name"]: uid for nodule, uid in zip(outlined, uids, strict=False) if uid}


def _results_file(path: Path) -> Path:
    return path / RESULTS_FILE if path.is_dir() else path


def _require_its_scan(case: Case, ct: Scan) -> None:
    if case.scan and not case.scan.is_of(ct):
        raise InputError(
            "These findings are of another scan. Export them with the CT that they were made on."
        )


def _earlier_export(folder: Path) -> set[str]:
    names = set(_CASE_FILES)
    with suppress(InputError):
        for number, finding in enumerate(read_case(folder).findings, 1):
            names |= set(_nodule_files(number, finding.name).values())
    return names


def _dicom_objects(
    case: Case, series: "DicomSeries", to_series: Array | None
) -> tuple[dict[str, bytes], str]:
    """Or why there are none. The rest of the export is worth having without them."""
    from NoduleClassifierLib.reports.dicom.segmentation import as_bytes, make_seg
    from NoduleClassifierLib.reports.dicom.structured_report import make_sr

    findings = [
        finding
        if to_series is None
        else replace(finding, outline=Volume(mask.voxels, to_series @ mask.affine))
        for finding in case.findings
        if (mask := finding.outline)
    ]
    try:
        with warnings.catch_warnings(action="ignore"):  # they quote header values, such as the patient's name
            segmentation, images = make_seg(findings, series)
            return {
                SEG_FILE: as_bytes(segmentation),
                SR_FILE: as_bytes(make_sr(case, segmentation, images)),
            }, ""
    except InputError as error:
        reason = str(error).rstrip(".")
    except MALFORMED as error:  # its words may quote the headers too
        reason = f"NoduleClassifier failed to make them ({type(error).__name__}), which is worth reporting"
    return {}, f"The DICOM SEG and SR were left out: {reason}."


def _nodule_files(number: int, name: str) -> dict[str, str]:
    stem = f"{number}-{file_stem(name)[:_LONGEST_NAME]}".replace(" ", "_")
    return {"mask": f"{stem}.nii.gz", "picture": f"{stem}.png"}
