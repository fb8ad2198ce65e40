"""All that the rules say about a case."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from NoduleClassifierLib.clinical.borderline import borderline
from NoduleClassifierLib.clinical.brock import brock
from NoduleClassifierLib.clinical.contradictions import contradiction
from NoduleClassifierLib.clinical.fleischner import fleischner
from NoduleClassifierLib.clinical.growth import Growth, growth
from NoduleClassifierLib.clinical.lung_rads import exam_category, lung_rads
from NoduleClassifierLib.clinical.rule_inputs import Advice, RuleInputs
from NoduleClassifierLib.core.case import Case
from NoduleClassifierLib.core.errors import Status
from NoduleClassifierLib.core.facts import FLEISCHNER, LUNG_RADS, Known, PatientFacts
from NoduleClassifierLib.core.finding import Finding
from NoduleClassifierLib.storage.documents import to_document
from NoduleClassifierLib.storage.results import case_document, signed

Guideline = Callable[[RuleInputs, PatientFacts], Advice]
_GUIDELINES: dict[str, Guideline] = {LUNG_RADS: lung_rads, FLEISCHNER: fleischner}


@dataclass(frozen=True)
class NoduleAssessment:
    type: str | None
    core_mm: float | None  # only of a part-solid nodule
    brock_risk: float | None
    brock: Advice
    guideline: Advice | None  # if the reader has chosen one
    growth: Growth | None
    sources: dict[str, Known] = field(default_factory=dict)  # of the type and the other facts that were used


@dataclass(frozen=True)
class Assessment:
    nodules: tuple[NoduleAssessment | None, ...]  # for each finding; none without measurements
    exam: Advice | None  # Lung-RADS only


def assess(case: Case) -> Assessment:
    """Apply Brock's model, the growth rule and the guideline that the patient's facts name.

    >>> assess(case).exam.result
    '4A'
    """
    patient = case.patient
    if patient.nodule_count and patient.nodule_count < case.nodule_count:  # more have been marked since
        patient = replace(patient, nodule_count=None)
    nodules = tuple(assess_nodule(finding, patient) if finding.size else None for finding in case.findings)
    return Assessment(
        nodules, _exam(case.findings, nodules, patient) if patient.guideline == LUNG_RADS else None
    )


def _exam(
    findings: Sequence[Finding], nodules: Sequence[NoduleAssessment | None], patient: PatientFacts
) -> Advice:
    """The suggestions count only where they would raise what the reader's own nodules give."""
    pairs = zip(findings, nodules, strict=True)
    advice = [
        (finding, (nodule and nodule.guideline) or Advice(rule="it has no measurements"))
        for finding, nodule in pairs
        if finding.status is not Status.GONE
    ]
    confirmed = [(finding.name, result) for finding, result in advice if not finding.is_unconfirmed]
    exam = exam_category(confirmed, patient)
    if len(confirmed) == len(advice):
        return exam
    as_if_accepted = [
        (
            finding.name,
            replace(result, provisional=bool(finding.size and finding.size.lower_bound))
            if finding.is_unconfirmed
            else result,
        )
        for finding, result in advice
    ]
    with_suggestions = exam_category(as_if_accepted, patient)
    cannot_rise = not with_suggestions.provisional or exam.provisional or exam.result.startswith(("4B", "4X"))
    return (
        exam
        if exam.result and with_suggestions.result == exam.result and cannot_rise
        else _unconfirmed(with_suggestions)
    )


def _unconfirmed(advice: Advice) -> Advice:
    return replace(advice, provisional=True, unconfirmed=True) if advice.result else advice


def assessed_json(case: Case, **more: object) -> dict[str, Any]:
    """`Case.to_json`, with what follows from it."""
    document, assessment = case_document(case), assess(case)
    for entry, nodule in zip(document["nodules"], assessment.nodules, strict=True):
        entry["assessment"] = to_document(nodule)
    return signed(document | {"exam": to_document(assessment.exam)} | more)


def assess_nodule(finding: Finding, patient: PatientFacts) -> NoduleAssessment:
    nodule, guideline = RuleInputs.of(finding), _GUIDELINES.get(patient.guideline or "")
    if obstacle := "it may be no nodule" if finding.is_in_doubt else contradiction(finding, patient):
        none = Advice(rule=obstacle)
        return NoduleAssessment(
            nodule.type, nodule.core_mm, None, none, none if guideline else None, None, nodule.known
        )
    risk, reason = brock(nodule, patient)
    advice = _if_cut_off(_for_each_plausible_type(guideline, nodule, patient), nodule) if guideline else None
    if guideline and advice and advice.result:
        others = borderline(
            lambda sized: guideline(sized, patient).result, nodule, by_volume=guideline is lung_rads
        )
        advice = replace(advice, borderline=others)
    return NoduleAssessment(
        nodule.type,
        nodule.core_mm,
        risk,
        _if_cut_off(reason, nodule),
        _unconfirmed(advice) if advice and finding.is_unconfirmed else advice,
        growth(nodule, finding.facts.earlier) if finding.facts.earlier else None,
        nodule.known,
    )


def _for_each_plausible_type(guideline: Guideline, nodule: RuleInputs, patient: PatientFacts) -> Advice:
    """A guess is not treated as given: where another type would change the result, the reader is asked."""
    advice = guideline(nodule, patient)
    if not (advice.result and nodule.type):
        is_about_a_guess = "core_mm" in advice.missing and nodule.is_predicted("type")
        return replace(advice, missing=("type", *advice.missing)) if is_about_a_guess else advice
    results = {nodule.type: advice.result}
    results |= {kind: guideline(nodule.as_type(kind), patient).result for kind in nodule.other_types}
    if len(set(results.values())) > 1:
        rule = ", ".join(f"{result or 'open'} if {kind}" for kind, result in results.items())
        return Advice(
            rule=rule,
            missing=("type",),
            alternatives=results if all(results.values()) else {},
            caution=advice.caution,
        )
    if earlier := nodule.facts.earlier:
        for kind in earlier.other_types:
            facts = replace(nodule.facts, earlier=replace(earlier, type=kind))
            if (other := guideline(replace(nodule, facts=facts), patient).result) != advice.result:
                rule = f"{advice.result} if it was {earlier.type}, {other or 'open'} if it was {kind}"
                results = {f"was {earlier.type}": advice.result, f"was {kind}": other} if other else {}
                return Advice(
                    rule=rule, missing=("earlier_type",), alternatives=results, caution=advice.caution
                )
    rests_on_a_guess = nodule.is_predicted("type") and not nodule.benign_pattern
    return replace(advice, rule=f"{advice.rule}; the type is predicted") if rests_on_a_guess else advice


def _if_cut_off(advice: Advice, nodule: RuleInputs) -> Advice:
    if advice.result and nodule.lower_bound and not nodule.benign_pattern:
        return replace(advice, rule=f"{advice.rule}; the size is a lower bound", provisional=True)
    return advice
