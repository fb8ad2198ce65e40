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
from NoduleClassifierLib.follow_up.by_name import FollowUp, require_among
from NoduleClassifierLib.imaging.coordinates import in_lps
from NoduleClassifierLib.imaging.ct import open_ct, read_ct, series_of
from NoduleClassifierLib.imaging.mark_files import read_marks
from NoduleClassifierLib.inference.loading import load_finder, load_models, load_segmenter
from NoduleClassifierLib.reports.export_folder import (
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
    label: str | int | None = None,
    coordinates: str = "lps",
    model: AnyPath = "default",
    segmenter: AnyPath | None = None,
    confirm: bool = False,
    compare: Sequence[AnyPath] = (),
    patient: PatientFacts | None = None,
    facts: Mapping[str, NoduleFacts] | None = None,
    earlier: Case | AnyPath | None = None,
    earlier_ct: AnyPath | Volume | None = None,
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
    >>> later = classify("later-ct-folder", earlier="results", earlier_ct="ct-folder")

    Args:
        ct: a DICOM folder, a volume file, or what `read_ct` returned.
        rois: points, boxes, masks, and markup or segmentation files.
        find: whether to add what `find` suggests, with its `min_score` and `finder`, as unconfirmed findings.
        series: the number or UID of the one to use, if the folder holds several.
        label: the value or name of the one label, segment or structure to take from each file.
        coordinates: of each `Point`: "lps", "ras", or "image" for column, row and DICOM image number.
        model: a bundled model's name, or a model folder.
        segmenter: a folder with a segmenter of your own, in place of the bundled one.
        confirm: whether every mark is known to be a nodule, even if it looks like a vessel.
        compare: other models, which score the same outlines.
        patient: what the clinical rules need to know; `assess` applies them to the result.
        facts: the reader's facts and corrections, by the nodule's name.
        earlier: the case of an earlier CT, or the folder that it was exported to.
        earlier_ct: that CT itself. Its nodules are then found again and paired, and keep their names.
        pairs: each nodule's name on the earlier CT, by its name on this one, also to confirm a match.
        days: between the two CTs, if not as their DICOM dates say.
        same_patient: whether the two are of one person, although their headers differ.
        out: a folder to `export` to, with `overwrite` and `identify`.

    Raises:
        InputError: a file cannot be read, or none of the marks can be used. Otherwise a nodule
            without a result says why in its `status` and `message`.
    """
    if not (rois or find or earlier_ct or (patient and patient.no_nodules)):
        raise InputError("No nodule is marked. Give a point, a markup or segmentation file, or `find`.")
    scan = _opened(ct, series)
    given = _read_marks(rois, scan, None if isinstance(ct, Volume) else Path(ct), label, coordinates)
    marks = named([mark for mark, _ in given])
    patient, facts, pairs = patient or PatientFacts(), facts or {}, pairs or {}
    if not (find or earlier_ct):  # before the work, where the names are known by then
        require_among([*facts, *pairs], [mark.name for mark in marks], "this CT")
    follow_up = FollowUp.open(
        scan, earlier, _opened(earlier_ct) if earlier_ct else None, pairs, days, same_patient=same_patient
    )
    if out is not None and not overwrite:
        require_room(Path(out), [mark.name for mark in marks])

    models, others = load_models(model, segmenter), [load_models(other, segmenter) for other in compare]
    findings = [
        replace(
            pipeline.analyse(scan, mark.changed(confirmed=True) if confirm else mark, models),
            finder_score=score,
        )
        for mark, (_, score) in zip(marks, given, strict=True)
    ]
    if (
        findings
        and not (find or earlier_ct)
        and all(found.outline is None and found.status is not Status.NO_NODULE for found in findings)
    ):
        raise InputError(findings[0].message, findings[0].status)
    if follow_up:
        findings = follow_up.add_earlier_nodules(findings, [mark for mark, _ in given], models)
    if find:
        findings += pipeline.analyse_suggestions(
            scan, _suggest(scan, min_score, finder, segmenter), findings, models
        )
    require_among(list(facts), [finding.name for finding in findings], "this CT")
    findings = [
        replace(pipeline.compare(scan, found, others), facts=facts.get(found.name, found.facts))
        for found in findings
    ]
    if follow_up:
        findings = follow_up.paired(findings, marks, models)
    for finding in findings:
        require_consistent(finding, patient)
    kept = [found for found in findings if found.finder_score is None or found.facts.accepted is not False]
    case = Case.of(scan, models.info, kept, patient, follow_up.carried_over if follow_up else None)
    if out is not None:
        export(
            case,
            scan,
            out,
            earlier_ct=follow_up.earlier_ct if follow_up else None,
            overwrite=overwrite,
            identify=identify,
        )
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
    return _suggest(_opened(ct, series), min_score, finder, segmenter)


def _opened(ct: AnyPath | Volume, series: str | int | None = None) -> Scan:
    return ct if isinstance(ct, Volume) else open_ct(Path(ct), series)


def _suggest(
    ct: Scan, min_score: float | None, finder: AnyPath | None, segmenter: AnyPath | None
) -> list[Suggestion]:
    return suggest(ct, load_finder(finder), load_segmenter(segmenter), min_score)


def export(
    case: Case,
    ct: Scan,
    out: AnyPath,
    *,
    earlier_ct: Scan | None = None,
    overwrite: bool = False,
    identify: bool = False,
) -> None:
    """Write the report, tables, outlines and pictures, and for a CT from DICOM a SEG and an SR.

    >>> ct = read_ct("ct-folder")
    >>> export(classify(ct, Point((72.3, 75.5, -189.0))), ct, "results")

    Args:
        ct: the scan that the case was made on. Any other is refused.
        earlier_ct: the one that it was compared with, for the report's pictures of both.
        overwrite: whether an earlier export in `out` may be replaced.
        identify: whether the report, CSV and JSON name the patient. The DICOM objects always do.
    """
    ct = case.scan.part_of(ct) if case.scan else ct
    if left_out := write_folder(
        Path(out), case, ct, series_of(ct), earlier_ct=earlier_ct, overwrite=overwrite, identify=identify
    ):
        warnings.warn(left_out, LeftOutWarning, stacklevel=2)


def _read_marks(
    rois: Sequence[Mark | AnyPath], ct: Scan, ct_path: Path | None, label: str | int | None, coordinates: str
) -> list[tuple[Mark, float | None]]:
    """Each with the finder's score, if it came from a search."""
    scored: list[tuple[Mark, float | None]] = []
    for roi in rois:
        if isinstance(roi, Mark):
            scored.append((in_lps(roi, coordinates, ct) if isinstance(roi, Point) else roi, None))
        elif Path(roi).suffix.lower() in table_marks.SUFFIXES:
            scored += table_marks.read_table_marks(Path(roi), ct_path).items()
        else:
            scored += [
                (mark, None)
                for mark in read_marks(
                    Path(roi), ct, None if label is None else str(label), ct_path.name if ct_path else ""
                )
            ]
    return scored
