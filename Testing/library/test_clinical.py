"""Each boundary of each table."""

from dataclasses import replace

import pytest

from NoduleClassifierLib import InputError, NoduleFacts, PatientFacts
from NoduleClassifierLib.clinical.brock import brock
from NoduleClassifierLib.clinical.fleischner import fleischner
from NoduleClassifierLib.clinical.growth import growth
from NoduleClassifierLib.clinical.lung_rads import exam_category, lung_rads
from NoduleClassifierLib.clinical.rule_inputs import Advice, RuleInputs
from NoduleClassifierLib.core.facts import NON_SOLID, PART_SOLID, SOLID, Earlier
from NoduleClassifierLib.core.measurements import Measurements

BASELINE, LATER = PatientFacts(baseline=True), PatientFacts(baseline=False)


def nodule(kind, mm, core=None, spiculated=False, benign_pattern=False, volume=100, **facts):
    return RuleInputs(mm, mm, volume, kind, spiculated, core, benign_pattern, facts=NoduleFacts(**facts))


def earlier(kind, mm, days=365, core=None, category=None):
    return Earlier("then", days, mm, 100, False, kind, core, category)


@pytest.mark.parametrize(
    ("patient", "own", "risk"),
    [
        ((65, "female", False, True, 1), nodule(SOLID, 10, spiculated=True, upper_lobe=True), 0.2692),
        ((62, "male", False, False, 1), nodule(SOLID, 8, upper_lobe=False), 0.0172),
        ((70, "male", True, False, 2), nodule(PART_SOLID, 15, upper_lobe=True), 0.2797),
        ((62, "male", False, False, 4), nodule(NON_SOLID, 4, upper_lobe=False), 0.00099),
    ],
)
def test_brock(patient, own, risk):
    assert brock(own, PatientFacts(None, *patient))[0] == pytest.approx(risk, abs=1e-4)


def test_brock_asks_and_cautions():
    risk, advice = brock(nodule(None, 8), PatientFacts(age=62, sex="male", emphysema=False))
    assert (risk, advice.missing) == (None, ("family_history", "nodule_count", "type", "upper_lobe"))
    rules = [
        brock(nodule(SOLID, 8, upper_lobe=True), PatientFacts(None, age, "male", False, False, 1))[1].rule
        for age in (49, 50, 75, 76)
    ]
    assert ["this patient is not" in rule for rule in rules] == [True, False, False, True]


@pytest.mark.parametrize(
    ("make", "patient", "expected"),
    [
        (lambda mm: nodule(SOLID, mm), BASELINE, {5.9: "2", 6: "3", 7.9: "3", 8: "4A", 14.9: "4A", 15: "4B"}),
        (
            lambda mm: nodule(SOLID, mm, new=True),
            LATER,
            {3.9: "2", 4: "3", 5.9: "3", 6: "4A", 7.9: "4A", 8: "4B"},
        ),
        (
            lambda mm: nodule(SOLID, mm, earlier=earlier(SOLID, 4, category="2")),
            LATER,
            {5.5: "2", 5.6: "4A", 7.9: "4A", 8: "4B"},
        ),
        (lambda mm: nodule(SOLID, mm, earlier=earlier(SOLID, 5, category="2")), LATER, {5.9: "2", 6: "3"}),
        (
            lambda mm: nodule(SOLID, mm, earlier=earlier(SOLID, 7, 180, category="3")),
            LATER,
            {7.9: "2", 8: "4A"},
        ),
        (
            lambda mm: nodule(SOLID, mm, earlier=earlier(SOLID, 9, 730, category="2")),
            LATER,
            {10.5: "2", 12: "4A", 12.1: "4B"},
        ),
        (
            lambda days: nodule(SOLID, 7, earlier=earlier(SOLID, 7, days, category="3")),
            LATER,
            {164: "3", 165: "2"},
        ),
        (
            lambda days: nodule(SOLID, 9, earlier=earlier(SOLID, 9, days, category="4A")),
            LATER,
            {74: "4A", 75: "3"},
        ),
        (lambda days: nodule(SOLID, 16, earlier=earlier(SOLID, 16, days, category="4B")), LATER, {400: "4B"}),
        (lambda mm: nodule(PART_SOLID, mm, 3), BASELINE, {5.9: "2", 6: "3"}),
        (lambda core: nodule(PART_SOLID, 20, core), BASELINE, {5.9: "3", 6: "4A", 7.9: "4A", 8: "4B"}),
        (lambda mm: nodule(PART_SOLID, mm, 3, new=True), LATER, {5.9: "3", 6: "4A"}),
        (lambda core: nodule(PART_SOLID, 9, core, new=True), LATER, {3.9: "4A", 4: "4B"}),
        (
            lambda core: nodule(PART_SOLID, 9, core, earlier=earlier(NON_SOLID, 9)),
            LATER,
            {3.9: "4A", 4: "4B"},
        ),
        (
            lambda core: nodule(PART_SOLID, 9, core, earlier=earlier(PART_SOLID, 9, 180, 2, "3")),
            LATER,
            {3.5: "2", 3.6: "4A", 3.9: "4A", 4: "4B"},
        ),
        (lambda mm: nodule(SOLID, mm, earlier=earlier(PART_SOLID, mm, 180, 3, "3")), LATER, {12: "4B"}),
        (
            lambda mm: nodule(SOLID, mm, earlier=earlier(NON_SOLID, mm, category="2")),
            LATER,
            {3.9: "4A", 4: "4B"},
        ),
        (lambda mm: nodule(SOLID, mm, earlier=earlier(SOLID, mm, category="1")), LATER, {16: "4B"}),
        (lambda mm: nodule(SOLID, mm, earlier=replace(earlier(SOLID, 6), lower_bound=True)), LATER, {9: ""}),
        (lambda mm: nodule(PART_SOLID, mm, 2, earlier=earlier(PART_SOLID, mm, category="3")), LATER, {9: ""}),
        (lambda mm: nodule(SOLID, mm, new=True), BASELINE, {8.5: "4A"}),
        (lambda mm: nodule(NON_SOLID, mm), BASELINE, {29.9: "2", 30: "3"}),
        (lambda mm: nodule(NON_SOLID, mm, new=True), LATER, {29.9: "2", 30: "3"}),
        (lambda mm: nodule(NON_SOLID, mm, earlier=earlier(NON_SOLID, 31)), LATER, {32.5: "2", 32.6: "3"}),
        (lambda mm: nodule(NON_SOLID, mm, earlier=earlier(NON_SOLID, 20)), LATER, {29.9: "2", 30: "3"}),
        (lambda mm: nodule(SOLID, mm, lymph_node=True), BASELINE, {9.9: "2", 10: "4A"}),
        (lambda mm: nodule(SOLID, mm, suspicious=True), BASELINE, {5.9: "2", 6: "4X", 15: "4X"}),
        (lambda mm: nodule(SOLID, mm, benign_pattern=True), PatientFacts(), {20: "1"}),
    ],
)
def test_lung_rads(make, patient, expected):
    assert {value: lung_rads(make(value), patient).result for value in expected} == expected


@pytest.mark.parametrize(
    ("own", "patient", "missing"),
    [
        (nodule(SOLID, 7), PatientFacts(), "baseline"),
        (nodule(SOLID, 7), LATER, "new"),
        (nodule(SOLID, 7, new=False), LATER, "earlier"),
        (nodule(SOLID, 7, earlier=earlier(SOLID, 7)), LATER, "earlier_category"),
        (nodule(SOLID, 7, benign_pattern=None), BASELINE, "benign_pattern"),
        (nodule(PART_SOLID, 7), BASELINE, "core_mm"),
        (nodule(None, 7), BASELINE, "type"),
    ],
)
def test_lung_rads_asks(own, patient, missing):
    assert lung_rads(own, patient) == Advice(missing=(missing,))


def test_the_worst_nodule_sets_the_exam():
    nodules = [Advice("2"), Advice("4A"), Advice("3")]
    patients = PatientFacts(), PatientFacts(other_finding=True), PatientFacts(incomplete=True)
    assert [exam_category(nodules, patient).result for patient in patients] == ["4A", "4AS", "0"]
    assert exam_category([*nodules, Advice(missing=("type",))], BASELINE) == Advice(missing=("type",))


@pytest.mark.parametrize(
    ("kind", "count", "high_risk", "expected"),
    [
        (
            SOLID,
            1,
            False,
            {5.4: "no routine", 5.5: "6 to 12 months, then optionally", 8.4: "6 to 12", 8.5: "PET/CT"},
        ),
        (SOLID, 1, True, {5.4: "optional CT at 12", 5.5: "6 to 12 months, then at 18", 8.5: "PET/CT"}),
        (
            SOLID,
            2,
            False,
            {5.4: "no routine", 5.5: "3 to 6 months, then optionally", 8.5: "3 to 6 months, then optionally"},
        ),
        (
            SOLID,
            2,
            True,
            {5.4: "optional CT at 12", 5.5: "3 to 6 months, then at 18", 8.5: "3 to 6 months, then at 18"},
        ),
        (NON_SOLID, 1, None, {5.4: "no routine", 5.5: "every 2 years", 8.5: "every 2 years"}),
        (
            PART_SOLID,
            1,
            None,
            {5.4: "no routine", 5.5: "yearly for 5", 10.8: "yearly for 5", 11: "highly suspicious"},
        ),
        (NON_SOLID, 2, None, {5.4: "2 and 4 years", 5.5: "most suspicious"}),
        (PART_SOLID, 2, None, {5.4: "2 and 4 years", 8.5: "most suspicious"}),
    ],
)
def test_fleischner(kind, count, high_risk, expected):
    patient = PatientFacts(age=35, nodule_count=count, high_risk=high_risk, cancer_or_immunosuppression=False)
    for mm, words in expected.items():
        assert words in fleischner(nodule(kind, mm, core=mm / 2), patient).result


def test_fleischner_exceptions_and_questions():
    own, eligible = nodule(SOLID, 7), PatientFacts(age=35, cancer_or_immunosuppression=False)
    for patient in (PatientFacts(age=34), PatientFacts(cancer_or_immunosuppression=True)):
        assert fleischner(own, patient).result == "does not apply"
    for benign in (nodule(SOLID, 20, benign_pattern=True), nodule(SOLID, 9.9, lymph_node=True)):
        assert fleischner(benign, eligible).result == "no routine follow-up"
    assert fleischner(nodule(SOLID, 10, lymph_node=True), eligible).missing == ("nodule_count", "high_risk")
    assert fleischner(nodule(PART_SOLID, 9, 7, lymph_node=True), eligible).missing == ("nodule_count",)
    assert fleischner(own, PatientFacts()).missing[:2] == ("age", "cancer_or_immunosuppression")


@pytest.mark.parametrize(
    ("volume", "days", "doubling", "words"),
    [
        (124.9, 100, None, "measurement error"),
        (75.1, 100, None, "measurement error"),
        (75, 100, None, "shrunk"),
        (125, 100, 311, "work-up"),
        (200, 399, 399, "work-up"),
        (200, 400, 400, "surveillance"),
        (200, 600, 600, "surveillance"),
        (200, 601, 601, "discharge"),
    ],
)
def test_growth(volume, days, doubling, words):
    change = growth(nodule(SOLID, 7, volume=volume), earlier(SOLID, 6, days))
    assert (change.doubling_days, change.diameter_change_mm, words in change.rule) == (doubling, 1, True)


@pytest.mark.parametrize(("long", "short", "mean"), [(6.0, 5.9, 6.0), (6.04, 5.84, 5.9), (8.1, 7.8, 8.0)])
def test_the_mean_diameter_is_that_of_the_axes_as_shown(long, short, mean):
    assert Measurements(long, short, 0, "axial", 0, ()).mean_diameter_mm == mean


@pytest.mark.parametrize("facts", [{"age": 0}, {"age": "old"}, {"sex": "f"}, {"emphysema": "no"}])
def test_a_fact_that_cannot_be_is_refused(facts):
    with pytest.raises(InputError, match=next(iter(facts))):
        PatientFacts(**facts)
