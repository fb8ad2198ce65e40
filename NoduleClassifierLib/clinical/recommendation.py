"""One recommendation for the patient, from what the rules say of each nodule."""

from dataclasses import dataclass

from NoduleClassifierLib.clinical.assessment import Assessment, NoduleAssessment
from NoduleClassifierLib.clinical.fleischner import urgency
from NoduleClassifierLib.clinical.growth import Verdict
from NoduleClassifierLib.clinical.lung_rads import NEXT_STEPS
from NoduleClassifierLib.core.case import Case
from NoduleClassifierLib.core.errors import Status
from NoduleClassifierLib.core.facts import CATEGORIES, FLEISCHNER
from NoduleClassifierLib.core.finding import Finding


@dataclass(frozen=True)
class Recommendation:
    step: str = ""  # empty if none can be given
    leading: Finding | None = None  # the nodule that calls for it
    provisional: bool = False  # something is open, and may call for more
    caution: str = ""


def recommend(case: Case, assessment: Assessment) -> Recommendation:
    findings = [
        (finding, nodule)
        for finding, nodule in zip(case.findings, assessment.nodules, strict=True)
        if finding.status is not Status.GONE
    ]
    measured = [(finding, nodule) for finding, nodule in findings if nodule and not finding.is_in_doubt]
    leading, worst = max(measured, key=lambda pair: _weight(*pair), default=(None, None))
    if exam := assessment.exam:
        return Recommendation(
            NEXT_STEPS.get(exam.result.removesuffix("S"), ""), leading, exam.provisional, exam.caution
        )
    if case.patient.guideline == FLEISCHNER:
        advice = [(finding.name, nodule and nodule.guideline) for finding, nodule in findings]
        is_open = not all(given and given.result and not given.provisional for _, given in advice)
        step = worst.guideline.result if worst and worst.guideline else ""
        caution = "; ".join(f"'{name}': {given.caution}" for name, given in advice if given and given.caution)
        return Recommendation(
            "" if is_open and urgency(step) == urgency("") else step, leading, is_open, caution
        )
    if worst and worst.growth and worst.growth.verdict is Verdict.GROWN and leading:
        return Recommendation(worst.growth.rule, leading, leading.is_unconfirmed)
    return Recommendation(leading=leading)


def _weight(finding: Finding, nodule: NoduleAssessment) -> tuple[float, ...]:
    """By the guideline, then by certainty, by growth, and by size."""
    advice, doubling_days = nodule.guideline, nodule.growth and nodule.growth.doubling_days
    result = (advice.result or min(advice.alternatives.values(), default="")) if advice else ""
    return (
        CATEGORIES.index(result) if result in CATEGORIES else urgency(result),
        not finding.is_unconfirmed,
        1 / doubling_days if doubling_days else 0,
        finding.size.volume_mm3 if finding.size else 0,
    )
