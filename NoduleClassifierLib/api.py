"""What `import NoduleClassifierLib` offers."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from NoduleClassifierLib import pipeline
from NoduleClassifierLib.clinical.assessment import assess
from NoduleClassifierLib.clinical.contradictions import require_consistent
from NoduleClassifierLib.core.case import Case
from NoduleClassifierLib.core.errors import InputError, LeftOutWarning, Status
from NoduleClassifierLib.core.facts import NoduleFacts, PatientFacts
from NoduleClassifierLib.core.finding import Finding
from NoduleClassifierLib.core.marks import Box, Mark, Mask, Point, named
from NoduleClassifierLib.core.scan_marks import Suggestion
from NoduleClassifierLib.core.volume import Scan, Volume
from NoduleClassifierLib.datasets import table_marks
from NoduleClassifierLib.follow_up.pairing import EarlierExam
from NoduleClassifierLib.imaging.ct import open_ct, read_ct, series_of
from NoduleClassifierLib.imaging.mark_files import read_marks
from NoduleClassifierLib.inference.loading import load_finder, load_models, load_segmenter
from NoduleClassifierLib.reports.export_folder import (
    read_case,
    read_export_headers,
    require_room,
    write_folder,
)
from NoduleClassifierLib.search import suggest

__all__ = [
    "Box",
    "Case",
    "Finding",
    "InputError",
    "Mask",
    "NoduleFacts",
    "PatientFacts",
    "Point",
    "Status",
    "Suggestion",
    "Volume",
    "assess",
    "classify",
    "export",
    "find",
    "read_ct",
]

AnyPath = str | PathLike[str]


def classify(
    ct: AnyPath | Volume,
    *rois: Mark | AnyPath,
    find: bool = False,
    min_score: float | None = None,
    finder: AnyPath | None = None,
    series: str | int | None = None,
    model: AnyPath = "default",
    segmenter: AnyPath | None = None,
    confirm: bool = False,
    compare: Sequence[AnyPath] = (),
    patient: PatientFacts | None = None,
    facts: Mapping[str, NoduleFacts] | None = None,
    earlier: Case | AnyPath | None = None,
    pairs: Mapping[str, str] | None = None,
    days: int | None = None,
    same_patient: bool = False,
    out: AnyPath | None = None,
    overwrite: bool = False,
    identify: bool = False,
) -> Case:
    """Outline, measure and score the marked nodules of one CT.

    >>> case = classify("ct-folder", Point((72.3, 75.5, -189.0)), out="results")
    >>> case.findings[0].probability

    Args:
        ct: a DICOM folder, a volume file, or what `read_ct` returned.
        rois: points, boxes, masks, and markup or segmentation files.
        find: whether to add what `find` suggests, with its `min_score` and `finder`, as unconfirmed findings.
        series: the number or UID of the one to use, if the folder holds several.
        model: a bundled model's name, or a model folder.
        segmenter: a folder with a segmenter of your own, in place of the bundled one.
        confirm: whether every mark is known to be a nodule, even if it looks like a vessel.
        compare: other models, which score the same outlines.
        patient: what the clinical rules need to know; `assess` applies them to the result.
        facts: the reader's facts and corrections, by the nodule's name.
        earlier: the case of an earlier CT, or the folder that it was exported to.
        pairs: each nodule's name on the earlier CT, by its name on this one.
        days: between the two CTs, if not as their DICOM dates say.
        same_patient: whether the two are of one person, although their headers differ.
        out: a folder to `export` to, with `overwrite` and `identify`.

    Raises:
        InputError: a file cannot be read, or none of the marks can be used. Otherwise a nodule
            without a result says why in its `status` and `message`.
    """
    if not (rois or find or (patient and patient.no_nodules)):
        raise InputError("No nodule is marked. Give a point, a markup or segmentation file, or `find`.")
    scan = ct if isinstance(ct, Volume) else open_ct(Path(ct), series)
    marks, scores = _read_marks(rois, scan, None if isinstance(ct, Volume) else Path(ct))
    patient, facts, pairs = patient or PatientFacts(), facts or {}, pairs or {}
    if not find:  # before the work, where the names are known by then
        _require_among([*facts, *pairs], [mark.name for mark in marks], "this CT")
    if exam := _earlier_exam(earlier, pairs, days):
        exam.require_earlier_than(scan, same_patient=same_patient)
    if out is not None and not overwrite:
        require_room(Path(out), [mark.name for mark in marks])

    models, others = load_models(model, segmenter), [load_models(other, segmenter) for other in compare]
    findings = [
        pipeline.analyse(scan, mark.changed(confirmed=True) if confirm else mark, models) for mark in marks
    ]
    findings = [replace(finding, finder_score=score) for finding, score in zip(findings, scores, strict=True)]
    if find:
        findings += pipeline.analyse_suggestions(
            scan, _suggest(scan, min_score, finder, segmenter), findings, models
        )
        _require_among([*facts, *pairs], [finding.name for finding in findings], "this CT")
    elif findings and all(
        found.outline is None and found.status is not Status.NO_NODULE for found in findings
    ):
        raise InputError(findings[0].message, findings[0].status)
    for n, finding in enumerate(findings):
        finding = replace(
            pipeline.compare(scan, finding, others), facts=facts.get(finding.name, finding.facts)
        )
        if exam and finding.name in pairs:
            counterpart = next(then for then in exam.case.findings if then.name == pairs[finding.name])
            finding = exam.paired(finding, counterpart, scan, days)
        require_consistent(finding, patient)
        findings[n] = finding
    dismissed = [finding.finder_score is not None and finding.facts.accepted is False for finding in findings]
    case = Case.of(
        scan, models.info, [f for f, is_out in zip(findings, dismissed, strict=True) if not is_out], patient
    )
    if out is not None:
        export(case, scan, out, overwrite=overwrite, identify=identify)
    return case


def find(
    ct: AnyPath | Volume,
    *,
    series: str | int | None = None,
    min_score: float | None = None,
    finder: AnyPath | None = None,
    segmenter: AnyPath | None = None,
) -> list[Suggestion]:
    """Search a CT's lungs for nodules. An empty answer does not show that the scan is clear.

    >>> ct = read_ct("ct-folder")
    >>> case = classify(ct, *(suggestion.mark() for suggestion in find(ct)))

    Args:
        min_score: from 0 to 1. A lower one gives more suggestions, and by default about two a scan are false.
        finder: a folder with a finder of your own, in place of the bundled one.
    """
    return _suggest(ct if isinstance(ct, Volume) else open_ct(Path(ct), series), min_score, finder, segmenter)


def _suggest(
    ct: Scan, min_score: float | None, finder: AnyPath | None, segmenter: AnyPath | None
) -> list[Suggestion]:
    return suggest(ct, load_finder(finder), load_segmenter(segmenter), min_score)


def export(case: Case, ct: Scan, out: AnyPath, *, overwrite: bool = False, identify: bool = False) -> None:
    """Write the report, tables, outlines and pictures, and for a CT from DICOM a SEG and an SR.

    >>> ct = read_ct("ct-folder")
    >>> export(classify(ct, Point((72.3, 75.5, -189.0))), ct, "results")

    Args:
        ct: the scan that the case was made on. Any other is refused.
        overwrite: whether an earlier export in `out` may be replaced.
        identify: whether the report, CSV and JSON name the patient. The DICOM objects always do.
    """
    if left_out := write_folder(Path(out), case, ct, series_of(ct), overwrite=overwrite, identify=identify):
        warnings.warn(left_out, LeftOutWarning, stacklevel=2)


def _read_marks(
    rois: Sequence[Mark | AnyPath], ct: Scan, ct_path: Path | None
) -> tuple[list[Mark], list[float | None]]:
    """And for each that came from a search, the finder's score."""
    scored: list[tuple[Mark, float | None]] = []
    for roi in rois:
        if isinstance(roi, Mark):
            scored.append((roi, None))
        elif Path(roi).suffix.lower() in table_marks.SUFFIXES:
            scored += table_marks.read_table_marks(Path(roi), ct_path).items()
        else:
            scored += [(mark, None) for mark in read_marks(Path(roi), ct)]
    return named([mark for mark, _ in scored]), [score for _, score in scored]


def _earlier_exam(
    earlier: Case | AnyPath | None, pairs: Mapping[str, str], days: int | None
) -> EarlierExam | None:
    if (earlier is None) != (not pairs) or (earlier is None and days is not None):
        raise InputError("To compare with an earlier CT, give both `earlier` and `pairs`.")
    if earlier is None:
        return None
    if isinstance(earlier, Case):
        exam = EarlierExam(earlier, earlier.scan.headers if earlier.scan else None)
    else:
        exam = EarlierExam(read_case(Path(earlier)), read_export_headers(Path(earlier)))
    _require_among(list(pairs.values()), [finding.name for finding in exam.case.findings], "the earlier CT")
    if len(set(pairs.values())) < len(pairs):
        raise InputError("Two nodules are paired with the same earlier one. Pair each with its own.")
    return exam


def _require_among(wanted: Sequence[str], names: Sequence[str], where: str) -> None:
    for name in wanted:
        if names.count(name) != 1:
            raise InputError(
                f"'{name}' names {names.count(name)} nodules of {where}, which has: {', '.join(names)}. "
                "Give a name that one nodule has."
            )
