"""The clinical rules' results in words."""

from NoduleClassifierLib.clinical.assessment import NoduleAssessment
from NoduleClassifierLib.clinical.growth import Growth
from NoduleClassifierLib.clinical.lung_rads import NEXT_STEPS
from NoduleClassifierLib.clinical.rule_inputs import Advice
from NoduleClassifierLib.core.facts import FLEISCHNER, LUNG_RADS, NoduleFacts, PatientFacts

BROCK = "Brock risk of cancer"
BROCK_NOTICE = "Brock's risk estimates cancer from the patient's facts. It is not the model's probability."
TITLES = {LUNG_RADS: "Lung-RADS v2022", FLEISCHNER: "Fleischner 2017"}
_FACTS = {
    "nodule_count": "the number of all nodules",
    "family_history": "family history",
    "upper_lobe": "whether in an upper lobe",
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


def describe_advice(advice: Advice) -> str:
    needs = f"needs {', '.join(_FACTS.get(name, name) for name in advice.missing)}" if advice.missing else ""
    caution = f". Caution: {advice.caution}" if advice.caution else ""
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


def describe_growth(growth: Growth) -> str:
    doubling = f", doubling time {growth.doubling_days} days" if growth.doubling_days else ""
    change = f"{growth.diameter_change_mm:+.1f} mm and {growth.volume_change:+.0%} in volume"
    return f"{change} in {growth.days} days{doubling} ({growth.rule})"


def advice_lines(nodule: NoduleAssessment | None, patient: PatientFacts) -> dict[str, str]:
    """By title. Brock is left out until the reader gives a fact about the patient."""
    lines = {}
    if nodule and nodule.growth:
        lines["Change"] = describe_growth(nodule.growth)
    if nodule and nodule.guideline and patient.guideline:
        lines[TITLES[patient.guideline]] = describe_advice(nodule.guideline)
    if nodule and patient.given():
        lines[BROCK] = describe_advice(nodule.brock)
    return lines


def describe_facts(facts: PatientFacts | NoduleFacts) -> str:
    given = facts.given()
    words = (("yes" if value else "no") if isinstance(value, bool) else value for value in given.values())
    return ", ".join(f"{name.replace('_', ' ')}: {word}" for name, word in zip(given, words, strict=True))
