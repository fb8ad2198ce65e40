"""The clinical rules' results in words."""

from collections.abc import Mapping, Sequence

from NoduleClassifierLib.clinical.assessment import NoduleAssessment
from NoduleClassifierLib.clinical.growth import Growth
from NoduleClassifierLib.clinical.lung_rads import NEXT_STEPS
from NoduleClassifierLib.clinical.rule_inputs import Advice
from NoduleClassifierLib.core.case import Case
from NoduleClassifierLib.core.facts import FLEISCHNER, LUNG_RADS, Source

BROCK = "Brock risk of cancer"
BROCK_NOTICE = "Brock's risk estimates cancer from the patient's facts. It is not the model's probability."
TITLES = {LUNG_RADS: "Lung-RADS v2022", FLEISCHNER: "Fleischner 2017"}
_LONGEST_DOUBLING_DAYS = 5000
_SOURCES = {
    Source.READER: "Given by the reader",
    Source.HEADER: "From the DICOM headers",
    Source.EARLIER: "From the earlier exam",
}
_LABELS = {
    "baseline": "first screening",
    "nodule_count": "nodules in all",
    "core_mm": "solid core in mm",
    "long_axis_mm": "long axis in mm",
    "short_axis_mm": "short axis in mm",
    "accepted": "accepted as a nodule",
}
_FACTS = {
    "nodule_count": "the number of all nodules",
    "family_history": "family history",
    "upper_lobe": "the lobe",
    "spiculated": "whether spiculated",
    "core_mm": "the size of the solid core",
    "benign_pattern": "whether it has fat or benign calcification",
    "baseline": "whether this is the first screening CT",
    "new": "whether the nodule is new",
    "earlier": "its counterpart on the earlier CT",
    "earlier_category": "its earlier category",
    "type": "the type",
    "earlier_type": "its type on the earlier CT",
    "high_risk": "whether the patient is at high risk",
    "cancer_or_immunosuppression": "whether there is cancer or immunosuppression",
}


def name_facts(names: Sequence[str]) -> str:
    return ", ".join(_FACTS.get(name, name) for name in names)


def describe_advice(advice: Advice) -> str:
    needs = f"needs {name_facts(advice.missing)}" if advice.missing else ""
    caution = f". Caution: {advice.caution}" if advice.caution else ""
    caution += f". Borderline: {advice.borderline}" if advice.borderline else ""
    if not advice.result:
        reason = f" ({advice.rule})" if advice.rule else ""
        return (f"{needs}{reason}" if needs else f"none ({advice.rule or 'no nodule is measured'})") + caution
    step = NEXT_STEPS.get(advice.result.removesuffix("S"))
    return (
        f"{short_advice(advice)}{f', {step}' if step else ''} "
        f"({'; '.join(filter(None, (advice.rule, needs)))}){caution}"
    )


def short_advice(advice: Advice) -> str:
    """For a table's cell."""
    if advice.result:
        prefix = "provisional " if advice.unconfirmed else "at least " if advice.provisional else ""
        return prefix + advice.result
    return " or ".join(dict.fromkeys(advice.alternatives.values())) or "open"


def describe_doubling(growth: Growth) -> str:
    if not growth.doubling_range_days:
        return ""
    soonest, latest = growth.doubling_range_days
    slowest = latest if latest <= _LONGEST_DOUBLING_DAYS else f"over {_LONGEST_DOUBLING_DAYS}"
    return f"a doubling time of {growth.doubling_days} days (range {soonest} to {slowest})"


def describe_growth(growth: Growth) -> str:
    doubling = f", with {describe_doubling(growth)}" if growth.doubling_days else ""
    change = f"{growth.diameter_change_mm:+.1f} mm and {growth.volume_change:+.0%} in volume"
    return f"{growth.verdict}, {change} in {growth.days} days{doubling}; {growth.rule}"


def advice_lines(nodule: NoduleAssessment | None, case: Case) -> dict[str, str]:
    """By title. Brock is left out until the reader gives a fact about the patient."""
    patient = case.patient
    lines = {}
    if nodule and nodule.growth:
        lines["Change"] = describe_growth(nodule.growth)
    if nodule and nodule.guideline and patient.guideline:
        lines[TITLES[patient.guideline]] = describe_advice(nodule.guideline)
    if nodule and case.asks_for_rules:
        lines[BROCK] = describe_advice(nodule.brock)
    return lines


def describe_facts(facts: Mapping[str, object]) -> str:
    words = (
        ("yes" if value else "no") if isinstance(value, bool) else TITLES.get(str(value), value)
        for value in facts.values()
    )
    return ", ".join(
        f"{_LABELS.get(name, name.replace('_', ' '))}: {word}"
        for name, word in zip(facts, words, strict=True)
    )


def patient_facts_by_source(case: Case) -> dict[str, str]:
    """In words, under a heading for each source."""
    given = case.patient.given()
    return {
        heading: words
        for source, heading in _SOURCES.items()
        if (
            words := describe_facts(
                {
                    name: value
                    for name, value in given.items()
                    if case.patient_sources.get(name, Source.READER) is source
                }
            )
        )
    }
