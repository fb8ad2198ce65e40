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
from NoduleClassifierLib.core.volume import Scan, Volume
from NoduleClassifierLib.follow_up.pairing import EarlierExam
from NoduleClassifierLib.imaging.ct import open_ct, read_ct, series_of
from NoduleClassifierLib.imaging.mark_files import read_marks
from NoduleClassifierLib.inference.loading import load_models
from NoduleClassifierLib.reports.export_folder import (
    read_case,
    read_export_headers,
    require_room,
    write_folder,
)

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
    "Volume",
    "assess",
    "classify",
    "export",
    "read_ct",
]

AnyPath = str | PathLike[str]


def classify(
    ct: AnyPath | Volume,
    *rois: Mark | AnyPath,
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
    if not rois:
        raise InputError("No nodule is marked. Give a point, or a markup or segmentation file.")
    scan = ct if isinstance(ct, Volume) else open_ct(Path(ct), series)
    marks = named(
        [mark for roi in rois for mark in ([roi] if isinstance(roi, Mark) else read_marks(Path(roi), scan))]
    )
    names, patient, facts, pairs = (
        [mark.name for mark in marks],
        patient or PatientFacts(),
        facts or {},
        pairs or {},
    )
    _require_among([*facts, *pairs], names, "this CT")
    exam = _earlier_exam(earlier, pairs, days)
    if exam:
        exam.require_earlier_than(scan, same_patient=same_patient)
    if out is not None and not overwrite:
        require_room(Path(out), names)

    models, others = load_models(model, segmenter), [load_models(other, segmenter) for other in compare]
    findings = []
    for mark in marks:
        finding = pipeline.analyse(scan, mark.changed(confirmed=True) if confirm else mark, models)
        finding = replace(pipeline.compare(scan, finding, others), facts=facts.get(mark.name, finding.facts))
        if exam and mark.name in pairs:
            counterpart = next(then for then in exam.case.findings if then.name == pairs[mark.name])
            finding = exam.paired(finding, counterpart, scan, days)
        require_consistent(finding, patient)
        findings.append(finding)
    if all(finding.outline is None and finding.status is not Status.NO_NODULE for finding in findings):
        raise InputError(findings[0].message, findings[0].status)
    case = Case.of(scan, models.info, findings, patient)
    if out is not None:
        export(case, scan, out, overwrite=overwrite, identify=identify)
    return case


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
