"""From an earlier exam and its CT to the report, on later scans that are simulated from patient 0003."""

import json
from types import SimpleNamespace

import numpy as np
import pydicom
import pytest

from benchmarks.scanners import with_slices
from NoduleClassifierLib import (
    InputError,
    NoduleFacts,
    PatientFacts,
    Point,
    Volume,
    assess,
    classify,
    read_ct,
)
from NoduleClassifierLib.core.sides import side_of
from NoduleClassifierLib.reports.dictation import dictation
from scan_pairs import Motion, later_scan
from support import DATA, dicom_errors, unpack_patient
from two_exams import APPEARS, GOES, GROWS, STAYS, coarse, series, write_exams

SCREENING = PatientFacts("lung-rads", family_history=False, emphysema=True, baseline=True)


@pytest.fixture(scope="module")
def exams(patient_folder, tmp_path_factory):
    folder, ct = tmp_path_factory.mktemp("exams"), coarse(read_ct(patient_folder))
    first, second, later, motion = write_exams(ct, folder)
    marks = [Point(place, name) for name, place in (("Grows", GROWS), ("Stays", STAYS), ("Goes", GOES))]
    facts = {
        name: NoduleFacts(type="solid", lobe="upper" if name != "Stays" else "lower")
        for name in ("Grows", "Stays", "Goes")
    }
    case = classify(first, *marks, patient=SCREENING, facts=facts, out=folder / "then")
    return SimpleNamespace(
        folder=folder, ct=ct, first=first, second=second, later=later, case=case, motion=motion
    )


@pytest.fixture(scope="module")
def followed(exams):
    new = Point(tuple(exams.motion.forward(APPEARS)))
    return classify(
        exams.second, new, earlier=exams.folder / "then", earlier_ct=exams.first, out=exams.folder / "now"
    )


def test_each_earlier_nodule_is_found_again_or_said_to_be_gone(exams, followed):
    verdicts = [nodule and nodule.growth and nodule.growth.verdict for nodule in assess(followed).nodules]
    assert [
        (found.name, found.match, verdict) for found, verdict in zip(followed.findings, verdicts, strict=True)
    ] == [
        ("Nodule 1", "new", None),
        ("Grows", "found again", "grown"),
        ("Stays", "found again", "no change"),
        ("Goes", "gone", None),
    ]
    assert followed.findings[1].position == pytest.approx(
        exams.motion.forward(exams.case.findings[0].position), abs=2
    )
    assert [found.side for found in followed.findings] == ["right", "right", "left", "left"]


def test_days_age_and_sex_come_from_the_headers_and_other_facts_carry_over(followed):
    assert (followed.findings[1].facts.earlier.days, followed.findings[2].facts.lobe) == (365, "lower")
    assert followed.patient == PatientFacts(
        "lung-rads", 65, "female", family_history=False, emphysema=True, baseline=False
    )
    assert (followed.patient_sources["age"], followed.patient_sources["emphysema"]) == (
        "header",
        "earlier exam",
    )


def test_a_nodule_keeps_its_tracking_uid(exams, followed):
    then, now = (
        {
            segment.SegmentLabel: segment.TrackingUID
            for segment in pydicom.dcmread(exams.folder / name / "nodules-seg.dcm").SegmentSequence
        }
        for name in ("then", "now")
    )
    assert (now["Grows"], now["Stays"], len({*then.values(), *now.values()})) == (
        then["Grows"],
        then["Stays"],
        4,
    )
    assert dicom_errors(exams.folder / "now") == []


def test_the_report_says_where_and_what_has_changed_and_recommends_once(exams, followed):
    text, page = (
        (exams.folder / "now" / "findings.txt").read_text(),
        (exams.folder / "now" / "report.html").read_text(),
    )
    grows = followed.findings[1]
    height = round(exams.later.grid.to_index(np.mean(grows.size.axes[0], axis=0))[0])
    assert text == dictation(followed)
    assert f"in the right upper lobe (series 2, image {2000 - height})" in text
    assert "Grown: Grows. New: Nodule 1. Unchanged: Stays. No longer seen: Goes." in text
    assert (text.lower().count("recommendation"), "PET/CT, biopsy" in text) == (1, True)
    assert (page.count("<figcaption>365 days before"), page.count("<figcaption>From the front")) == (3, 4)
    assert not any(word in page for word in ("needs ", "2025", "PHANTOM"))
    assert page.index("Votes") > page.index("Technical notes")


def test_a_third_exam_gives_a_growth_chart(exams, followed, cli, tmp_path):
    random = np.random.default_rng(2)
    third = series(
        later_scan(exams.later, Motion.random(exams.later, random, shift_mm=4, breath_mm=4), random, order=1),
        tmp_path / "ct",
        "20250709",
        "",
    )
    run = cli(
        "classify",
        third,
        "--earlier",
        exams.folder / "now",
        "--earlier-ct",
        exams.second,
        "--json",
        "--out",
        tmp_path / "out",
    )
    document = json.loads(run.out)
    grows = next(nodule for nodule in document["nodules"] if nodule["name"] == "Grows")
    assert (run.code, len(document["nodules"]), document["patient"]["age"]) == (0, 3, 65)
    assert grows["facts"]["earlier"]["history"] == [[546, exams.case.findings[0].size.volume_mm3]]
    assert (tmp_path / "out" / "report.html").read_text().count("<polyline") == 2


def test_thicker_slices_alone_are_no_growth(exams):
    thick = with_slices(exams.ct, 5)
    marks = [Point(found.position, found.name, confirmed=True) for found in exams.case.findings]
    by_name = classify(
        thick, *marks, earlier=exams.case, pairs={mark.name: mark.name for mark in marks}, days=90
    )
    by_itself = classify(thick, earlier=exams.case, earlier_ct=exams.first, days=90)
    assert [nodule.growth.verdict for nodule in assess(by_name).nodules] == ["not comparable"] * 3
    assert [nodule.growth.verdict for nodule in assess(by_itself).nodules] == ["no change"] * 3


def test_a_nodule_outside_the_field_and_one_that_was_not_marked_are_said_to_be(exams):
    random, only_one = np.random.default_rng(3), classify(exams.ct, Point(STAYS, "Stays"))
    upper = exams.ct.crop(exams.ct.grid.region([(-999, -999, -182), (999, 999, 0)]))
    upper = Volume(upper.voxels + random.normal(0, 10, upper.grid.shape), upper.affine)
    unmarked, outside = classify(upper, Point(GROWS), earlier=only_one, earlier_ct=exams.ct, days=90).findings
    assert (outside.name, outside.match, outside.status) == ("Stays", "not covered", "outside_scan")
    assert (unmarked.match, unmarked.facts.earlier.was_marked) == ("found again", False)


def test_other_lungs_and_the_other_side_are_refused(exams, tmp_path):
    other = coarse(read_ct(unpack_patient(DATA, tmp_path, "0007")))
    for ct in (other, Volume(exams.later.voxels[..., ::-1], exams.later.affine)):
        with pytest.raises(InputError, match="do not match"):
            classify(ct, earlier=exams.case, earlier_ct=exams.first, days=90, same_patient=True)
    with pytest.raises(InputError, match="not those of `earlier_ct`"):
        classify(exams.second, earlier=exams.case, earlier_ct=other)
    with pytest.raises(InputError, match="in the left lung, and the earlier 'Grows' in the right"):
        classify(
            exams.second,
            Point(tuple(exams.motion.forward(STAYS)), "a"),
            earlier=exams.case,
            pairs={"a": "Grows"},
        )


def test_the_reader_can_change_a_pair(exams):
    new = Point(tuple(exams.motion.forward(APPEARS)), "Moved")
    case = classify(exams.second, new, earlier=exams.case, earlier_ct=exams.first, pairs={"Moved": "Grows"})
    assert [(found.name, found.facts.earlier.name) for found in case.findings] == [
        ("Moved", "Grows"),
        ("Stays", "Stays"),
        ("Goes", "Goes"),
    ]


def test_the_side_comes_from_the_anatomy_and_a_crop_has_none(exams):
    moved = Volume(exams.ct.voxels, exams.ct.affine + np.outer([150, 0, 0, 0], [0, 0, 0, 1]))
    assert [side_of(moved, np.add(place, (150, 0, 0))) for place in (GROWS, STAYS, GOES)] == [
        "right",
        "left",
        "left",
    ]
    assert side_of(exams.ct.crop(exams.ct.grid.region(GROWS, 60)), GROWS) is None
    with pytest.raises(InputError, match="no middle lobe"):
        classify(exams.ct, Point(STAYS, "a"), facts={"a": NoduleFacts(lobe="middle")})
