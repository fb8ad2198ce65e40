"""What `import NoduleClassifierLib` offers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from NoduleClassifierLib import pipeline
from NoduleClassifierLib.clinical.assessment import assess, pair
from NoduleClassifierLib.core.errors import InputError, Status
from NoduleClassifierLib.core.facts import NoduleFacts, PatientFacts
from NoduleClassifierLib.core.finding import Case, Finding
from NoduleClassifierLib.core.marks import Box, Mark, Mask, Point, named
from NoduleClassifierLib.core.volume import Scan, Volume
from NoduleClassifierLib.imaging.ct import open_ct, read_ct, series_of
from NoduleClassifierLib.imaging.mark_files import read_marks
from NoduleClassifierLib.inference.loading import load_classifier
from NoduleClassifierLib.reports.export_folder import read_case, require_unused, write_folder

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
    compare: Sequence[AnyPath] = (),
    patient: PatientFacts | None = None,
    facts: Mapping[str, NoduleFacts] | None = None,
    earlier: Case | AnyPath | None = None,
    pairs: Mapping[str, str] | None = None,
    days: int | None = None,
    out: AnyPath | None = None,
    overwrite: bool = False,
    identify: bool = False,
) -> Case:
    """Outline, measure and score the marked nodules of one CT.

    Args:
        ct: a DICOM folder, a volume file, or what `read_ct` returned.
        rois: points, boxes, masks, and markup or segmentation files.
        series: the number or UID of the one to use, if the folder holds several.
        model: a bundled model's name, or a model folder.
        compare: other models, which score the same outlines.
        patient: what the clinical rules need to know; `assess` applies them to the result.
        facts: the reader's facts and corrections, by the nodule's name.
        earlier: the case of an earlier CT, or the folder that it was exported to.
        pairs: each nodule's name on the earlier CT, by its name on this one.
        days: between the two CTs.
        out: a folder to `export` to, with `overwrite` and `identify`.

    Raises:
        InputError: a file cannot be read, or none of the marks can be used. Otherwise a nodule
            without a result says why in its `status` and `message`.
    """
    if not rois:
        raise InputError("No nodule is marked. Give a point, or a markup or segmentation file.")
    scan = ct if isinstance(ct, Volume) else open_ct(Path(ct), series)
    marks = named(
        [own for roi in rois for own in ([roi] if isinstance(roi, Mark) else read_marks(Path(roi), scan))]
    )
    names, facts, pairs = [mark.name for mark in marks], facts or {}, pairs or {}
    _require_among([*facts, *pairs], names, "this CT")
    if len({earlier is None, days is None, not pairs}) > 1:
        raise InputError("To compare with an earlier CT, give all of --earlier, --days and --pair.")
    before = earlier if earlier is None or isinstance(earlier, Case) else read_case(Path(earlier))
    if before:
        _require_among(list(pairs.values()), [finding.name for finding in before.findings], "the earlier CT")
    if out is not None and not overwrite:
        require_unused(Path(out), names)
    classifier, others = load_classifier(model), list(map(load_classifier, compare))
    findings = []
    for mark in marks:
        finding = pipeline.compare(scan, pipeline.analyse(scan, mark, classifier), others)
        finding = replace(finding, facts=facts.get(mark.name, finding.facts))
        if before and days is not None and mark.name in pairs:
            then = next(own for own in before.findings if own.name == pairs[mark.name])
            finding = pair(finding, then, days, before.patient)
        findings.append(finding)
    if all(finding.outline is None and finding.status is not Status.NO_NODULE for finding in findings):
        raise InputError(findings[0].message, findings[0].status)
    case = Case(classifier.info, tuple(findings), patient or PatientFacts())
    if out is not None:
        export(case, scan, out, overwrite=overwrite, identify=identify)
    return case


def export(case: Case, ct: Scan, out: AnyPath, *, overwrite: bool = False, identify: bool = False) -> None:
    """Write the report, tables, outlines and pictures, and for a CT from DICOM a SEG and an SR.

    Args:
        overwrite: whether an earlier export in `out` may be replaced.
        identify: whether the report, CSV and JSON name the patient. The DICOM objects always do.
    """
    if not overwrite:
        require_unused(Path(out), [finding.name for finding in case.findings])
    write_folder(Path(out), case, ct, series_of(ct), identify=identify)


def _require_among(wanted: Sequence[str], names: Sequence[str], where: str) -> None:
    for name in wanted:
        if names.count(name) != 1:
            raise InputError(
                f"'{name}' names {names.count(name)} nodules of {where}, which has: {', '.join(names)}. "
                "Give a name that one nodule has."
            )
