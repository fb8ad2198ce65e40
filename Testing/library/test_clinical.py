"""Each boundary of each table."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from NoduleClassifierLib import Case, InputError, NoduleFacts, PatientFacts, assess
from NoduleClassifierLib.clinical.assessment import assess_nodule
from NoduleClassifierLib.clinical.borderline import borderline
from NoduleClassifierLib.clinical.brock import brock
from NoduleClassifierLib.clinical.fleischner import fleischner
from NoduleClassifierLib.clinical.growth import growth
from NoduleClassifierLib.clinical.lung_rads import exam_category, lung_rads
from NoduleClassifierLib.clinical.rule_inputs import Advice, RuleInputs
from NoduleClassifierLib.core.characteristics import Characteristic
from NoduleClassifierLib.core.facts import CATEGORIES, NON_SOLID, PART_SOLID, SOLID, TYPES, Earlier, Likeness
from NoduleClassifierLib.core.finding import Finding, Match
from NoduleClassifierLib.core.measurements import Measurements
from NoduleClassifierLib.reports.advice import describe_advice
from NoduleClassifierLib.reports.text import describe_characteristics, describe_type

BASELINE, LATER = PatientFacts(baseline=True), PatientFacts(baseline=False)


def ball(mm):
    return np.pi / 6 * mm**3


def nodule(kind, mm, core=None, spiculated=False, benign_pattern=False, volume=None, **facts):
    return RuleInputs(
        mm, mm, volume or ball(mm), kind, spiculated, core, benign_pattern, facts=NoduleFacts(**facts)
    )


def earlier(kind, mm, days=365, core=None, category=None):
    return Earlier("then", days, mm, ball(mm), False, kind, core, category)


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
            lambda mm: nodule(SOLID, mm, volume=ball(7), earlier=earlier(SOLID, 7, 180, category="3")),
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
        (
            lambda mm: nodule(SOLID, mm, earlier=replace(earlier(SOLID, 6), lower_bound=True)),
            LATER,
            {9: "4A", 20: "4B"},
        ),
        (lambda mm: nodule(PART_SOLID, mm, 2, earlier=earlier(PART_SOLID, mm, category="3")), LATER, {9: ""}),
        (lambda mm: nodule(SOLID, mm, new=True), BASELINE, {8.5: "4A"}),
        (
            lambda was: nodule(NON_SOLID, 16, earlier=earlier(SOLID, 16, category=was)),
            LATER,
            {"4B": "4B", "4X": "4X", "4A": "4A"},
        ),
        (
            lambda days: nodule(NON_SOLID, 31, earlier=earlier(NON_SOLID, 31, days, category="3")),
            LATER,
            {10: "3", 180: "2"},
        ),
        (
            lambda was: nodule(SOLID, 7, earlier=earlier(SOLID, 5, category=was)),
            LATER,
            {"2": "4A", "4B": "4B"},
        ),
        (
            lambda mm: nodule(SOLID, mm, lymph_node=True, earlier=earlier(SOLID, 7, 30, category="4A")),
            LATER,
            {7: "4A"},
        ),
        (
            lambda mm: nodule(PART_SOLID, mm, 3, earlier=earlier(PART_SOLID, 8, 180, 3, "3")),
            LATER,
            {8: "2", 16: "4A"},
        ),
        (
            lambda days: nodule(SOLID, 5.6, earlier=earlier(SOLID, 4, days, category="2")),
            LATER,
            {365: "4A", 390: "4A", 456: "4A", 457: "2"},
        ),
        (
            lambda mm3: nodule(
                SOLID, 9.5, volume=mm3 * ball(9) / 100, earlier=earlier(SOLID, 9, 92, category="4A")
            ),
            LATER,
            {124: "3", 129: "4A"},
        ),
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
    nodules = [("a", Advice("2")), ("b", Advice("4A")), ("c", Advice("3"))]
    patients = PatientFacts(), PatientFacts(other_finding=True), PatientFacts(incomplete=True)
    assert [exam_category(nodules, patient).result for patient in patients] == ["4A", "4AS", "0"]
    unsettled = ("d", Advice(missing=("type",)))
    assert exam_category([*nodules, unsettled], BASELINE) == Advice(
        "4A", "'d' is open", ("type",), provisional=True
    )
    assert exam_category([nodules[0], unsettled], BASELINE).result == ""
    harmless = ("d", Advice(missing=("type",), alternatives={SOLID: "3", NON_SOLID: "2"}))
    assert exam_category([*nodules, harmless], BASELINE) == Advice("4A", "the worst nodule")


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
        (124.9, 100, None, "measurement error of -20% to +25%"),
        (80.1, 100, None, "measurement error"),
        (79.9, 100, None, "shrunk"),
        (125.01, 100, 311, "work-up with PET/CT"),
        (200, 399, 399, "work-up"),
        (200, 400, 400, "surveillance"),
        (200, 600, 600, "surveillance"),
        (200, 601, 601, "discharge"),
    ],
)
def test_growth(volume, days, doubling, words):
    change = growth(nodule(SOLID, 11, volume=volume * ball(10) / 100), earlier(SOLID, 10, days))
    assert (change.doubling_days, change.diameter_change_mm, words in change.rule) == (doubling, 1, True)


@pytest.mark.parametrize(("long", "short", "mean"), [(6.0, 5.9, 6.0), (6.04, 5.84, 5.9), (8.1, 7.8, 8.0)])
def test_the_mean_diameter_is_that_of_the_axes_as_shown(long, short, mean):
    assert Measurements(long, short, 0, "axial", 0, ()).mean_diameter_mm == mean


@pytest.mark.parametrize("facts", [{"age": 0}, {"age": "old"}, {"sex": "f"}, {"emphysema": "no"}])
def test_a_fact_that_cannot_be_is_refused(facts):
    with pytest.raises(InputError, match=next(iter(facts))):
        PatientFacts(**facts)


def test_where_the_rules_disagree_the_exams_headline_says_why():
    by_volume = nodule(SOLID, 9.5, volume=1.29 * ball(9), earlier=earlier(SOLID, 9, 92, category="4A"))
    slowly = nodule(SOLID, 5.6, earlier=earlier(SOLID, 4, 500, category="2"))
    for changed, words in ((by_volume, "up 29%, doubling in 250 days"), (slowly, "+1.6 mm in 500 days")):
        headline = describe_advice(exam_category([("a", lung_rads(changed, LATER))], LATER))
        assert words in headline and "stable" not in headline


@pytest.mark.parametrize("kind", [PART_SOLID, NON_SOLID, None])
def test_only_a_solid_nodule_is_discharged_for_slow_growth(kind):
    assert "discharge" not in growth(nodule(kind, 8), earlier(kind, 6, 900)).rule


INCIDENTAL = PatientFacts(age=60, nodule_count=1, high_risk=False, cancer_or_immunosuppression=False)


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize(
    ("changed", "words"),
    [
        (nodule(SOLID, 5, earlier=earlier(SOLID, 2.5, 180)), "has grown"),
        (nodule(NON_SOLID, 9, earlier=earlier(NON_SOLID, 7)), "has grown"),
        (nodule(SOLID, 8, lymph_node=True, earlier=earlier(SOLID, 6)), "has grown"),
        (nodule(PART_SOLID, 14, 8.5), "recommendation 4"),
        (nodule(PART_SOLID, 14, 5, earlier=earlier(PART_SOLID, 14, core=3)), "recommendation 4"),
        (nodule(SOLID, 45), "a mass"),
    ],
)
def test_fleischner_beyond_its_table(count, changed, words):
    advice = fleischner(changed, replace(INCIDENTAL, nodule_count=count))
    assert ("PET/CT, biopsy or resection" in advice.result, words in advice.rule) == (True, True)
    assert (
        "most suspicious" in fleischner(nodule(SOLID, 7), replace(INCIDENTAL, nodule_count=count)).rule
    ) == (count > 1)


def test_brock_is_for_first_scans_and_not_for_a_benign_pattern():
    patient = PatientFacts(None, 62, "male", False, False, 1)
    assert brock(nodule(SOLID, 8, upper_lobe=False, benign_pattern=True), patient)[0] is None
    later = nodule(SOLID, 8, upper_lobe=False, earlier=earlier(SOLID, 8))
    assert [
        "for first scans" in brock(n, patient)[1].rule for n in (later, nodule(SOLID, 8, upper_lobe=False))
    ] == [True, False]


def predicted(chances, mm=9.0, **facts):
    word = max(chances, key=chances.get)
    looks = {
        "texture": Characteristic(word, chances[word], 0.88, chances),
        "calcification": Characteristic("not calcified", 0.99, 0.97),
    }
    size = Measurements(mm, mm, 300, "axial", -300, ())
    return Finding("a", characteristics=looks, measurements=size, facts=NoduleFacts(**facts))


def test_a_guessed_type_is_marked_and_asked_for_where_another_would_change_the_category():
    def category(finding):
        return assess_nodule(finding, replace(BASELINE, guideline="lung-rads")).guideline

    unsure, sure = ({SOLID: 1 - p, PART_SOLID: 0, NON_SOLID: p} for p in (0.3, 0.02))
    assert category(predicted(unsure)) == Advice(
        "", "4A if solid, 2 if non-solid", ("type",), {SOLID: "4A", NON_SOLID: "2"}
    )
    assert (category(predicted(unsure, mm=5)).result, category(predicted(unsure, type=SOLID)).result) == (
        "2",
        "4A",
    )
    assert "the type is predicted" in category(predicted(sure)).rule
    assert category(predicted({SOLID: 0, PART_SOLID: 0, NON_SOLID: 1}, mm=14, core_mm=7)).result == "4A"
    assert ("solid (70%)" in describe_characteristics(predicted(unsure)), describe_type(predicted(sure))) == (
        True,
        "solid (predicted)",
    )


URGENCY = (
    "no routine",
    "optional CT",
    "CT at 6 to 12",
    "CT at 3 to 6",
    "consider CT at 3",
    "work-up",
    "PET/CT",
)


@settings(max_examples=600)
@given(
    st.sampled_from(TYPES), st.integers(30, 340), st.integers(1, 9),
    st.sampled_from(["baseline", "new", *TYPES]), st.integers(-10, 40), st.integers(10, 900),
    st.sampled_from(CATEGORIES[1:]),
    st.sampled_from(["larger", "larger core", "denser", "faster"]), st.integers(1, 80), st.integers(1, 3),
)  # fmt: skip
def test_larger_denser_or_faster_never_lowers_the_category_or_the_advice(
    kind, tenths, core_share, history, tenths_grown, days, category, change, step, count
):
    def ranks(kind, mm, core, days):
        facts = {"new": history == "new"}
        if history in TYPES:
            then = max(tenths - tenths_grown, 10) / 10
            core_then = round(then * core_share / 10, 1) if history == PART_SOLID else None
            facts = {"earlier": Earlier("then", days, then, then**3, False, history, core_then, category)}
        inputs = nodule(kind, mm, core if kind == PART_SOLID else None, volume=mm**3, **facts)
        advice = fleischner(inputs, replace(INCIDENTAL, nodule_count=count)).result
        urgency = next(n for n, words in enumerate(URGENCY) if advice.startswith(words))
        return CATEGORIES.index(lung_rads(inputs, BASELINE if history == "baseline" else LATER).result), min(
            urgency, 5
        )

    mm, core = tenths / 10, round(tenths * core_share / 100, 1)
    # The guidelines themselves rank some part-solid nodules above solid ones of their size, and ground glass
    # among several nodules above a small solid one. A nodule that only reads less dense never steps down.
    is_denser = change == "denser" and kind == NON_SOLID and history in ("baseline", "new", NON_SOLID)
    after = ranks(
        PART_SOLID if is_denser else kind,
        mm + step / 10 * (change == "larger"),
        min(mm, core + step / 10 * (change == "larger core")),
        max(1, days - 5 * step) if change == "faster" else days,
    )
    assert all(np.greater_equal(after, ranks(kind, mm, core, days)))


@pytest.mark.parametrize(("mm", "expected"), [(4, ("4A", False)), (20, ("4B", True))])
def test_a_suggestion_makes_the_exam_provisional_only_if_it_raises_the_category(mm, expected):
    solid = {SOLID: 1, PART_SOLID: 0, NON_SOLID: 0}
    findings = predicted(solid), replace(predicted(solid, mm), finder_score=0.9)
    exam = assess(Case(None, findings, replace(BASELINE, guideline="lung-rads"))).exam
    assert (exam.result, exam.provisional) == expected


def test_growth_is_called_only_beyond_the_error_of_that_size_and_those_slices():
    def verdict(mm, factor, now_mm=None, **scans):
        return growth(
            nodule(SOLID, now_mm or mm, volume=factor * ball(mm)), replace(earlier(SOLID, mm), **scans)
        ).verdict

    assert [verdict(3.8, 1.5), verdict(9, 1.5), verdict(9, 1.5, slice_thickness_mm=5)] == [
        "no change",
        "grown",
        "no change",
    ]
    unlike = {"slice_thickness_mm": 1, "present_thickness_mm": 5, "likeness": Likeness(unlike_slices=True)}
    assert [verdict(9, factor, **unlike) for factor in (1, 1.75, 4)] == ["not comparable"] * 2 + ["grown"]
    assert verdict(9, 1.75, likeness=Likeness(volume_factor=1.7)) == "no change"
    assert verdict(3.8, 2, now_mm=2.8) == "not comparable"


def test_the_doubling_time_comes_with_its_range():
    change = growth(nodule(SOLID, 12.6, volume=2 * ball(10)), earlier(SOLID, 10, 300))
    assert (change.doubling_days, change.doubling_range_days) == (300, (227, 442))


def test_the_guidelines_follow_the_verdict():
    wider = nodule(SOLID, 7.7, volume=ball(6), earlier=earlier(SOLID, 6, 180, category="3"))
    advice = lung_rads(wider, LATER)
    assert (advice.result, "shows no growth" in advice.caution) == ("3", True)
    assert "work-up" not in fleischner(wider, replace(INCIDENTAL, nodule_count=1)).result
    doubtful = replace(nodule(SOLID, 6, earlier=earlier(SOLID, 6, 180, category="3")), match=Match.DOUBTFUL)
    assert (lung_rads(doubtful, LATER).result, lung_rads(doubtful, LATER).provisional) == ("3", True)


@pytest.mark.parametrize(
    ("mm", "volume", "words"),
    [
        (7, None, ""),
        (7.7, None, "8.2 mm, which is within the measurement error, would give 4A"),
        (7, 100, "its volume of 100 mm³ would give 2"),
    ],
)
def test_a_borderline_size_is_said_to_be(mm, volume, words):
    assert (
        borderline(
            lambda sized: lung_rads(sized, BASELINE).result, nodule(SOLID, mm, volume=volume), by_volume=True
        )
        == words
    )
