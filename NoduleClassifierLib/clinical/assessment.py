"""All that the rules say about a case."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from NoduleClassifierLib.clinical.brock import brock
from NoduleClassifierLib.clinical.fleischner import fleischner
from NoduleClassifierLib.clinical.growth import Growth, growth
from NoduleClassifierLib.clinical.lung_rads import exam_category, lung_rads
from NoduleClassifierLib.clinical.rule_inputs import Advice, RuleInputs
from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.facts import FLEISCHNER, LUNG_RADS, Earlier, PatientFacts
from NoduleClassifierLib.core.finding import Case, Finding

_GUIDELINES = {LUNG_RADS: lung_rads, FLEISCHNER: fleischner}


@dataclass(frozen=True)
class NoduleAssessment:
    type: str | None
    core_mm: float | None  # only of a part-solid nodule
    brock_risk: float | None
    brock: Advice
    guideline: Advice | None  # if the reader has chosen one
    growth: Growth | None


@dataclass(frozen=True)
class Assessment:
    nodules: tuple[NoduleAssessment | None, ...]  # for each finding; none without measurements
    exam: Advice | None  # Lung-RADS only


def assess(case: Case) -> Assessment:
    patient, measured = case.patient, sum(finding.size is not None for finding in case.findings)
    if patient.nodule_count and patient.nodule_count < measured:  # more have been marked since
        patient = replace(patient, nodule_count=None)
    nodules = tuple(_assess(finding, patient) if finding.size else None for finding in case.findings)
    advice = [(own and own.guideline) or Advice(rule="a mark has no measurements") for own in nodules]
    return Assessment(nodules, exam_category(advice, patient) if patient.guideline == LUNG_RADS else None)


def pair(
    finding: Finding, earlier: Finding, days: int, earlier_patient: PatientFacts | None = None
) -> Finding:
    """The finding with its counterpart of `days` before. That exam's facts give the category it had."""
    if earlier.size is None:
        raise InputError(f"'{earlier.name}' has no measurements on the earlier CT. Pair another nodule.")
    then = RuleInputs.of(earlier)
    category = lung_rads(then, earlier_patient or PatientFacts()).result or None
    counterpart = Earlier(
        earlier.name,
        days,
        then.mean_diameter_mm,
        then.volume_mm3,
        then.lower_bound,
        then.type,
        then.core_mm,
        category,
    )
    return replace(finding, facts=replace(finding.facts, earlier=counterpart))


def assessed_json(case: Case) -> dict[str, Any]:
    """`Case.to_json`, with what follows from it."""
    document, assessment = case.to_json(), assess(case)
    for entry, own in zip(document["nodules"], assessment.nodules, strict=True):
        entry["assessment"] = own and asdict(own)
    return document | {"exam": assessment.exam and asdict(assessment.exam)}


def _assess(finding: Finding, patient: PatientFacts) -> NoduleAssessment:
    nodule = RuleInputs.of(finding)
    risk, reason = brock(nodule, patient)
    advice = _GUIDELINES[patient.guideline](nodule, patient) if patient.guideline else None
    change = growth(nodule, finding.facts.earlier) if finding.facts.earlier else None
    return NoduleAssessment(
        nodule.type,
        nodule.core_mm,
        risk,
        _cautioned(reason, nodule),
        advice and _cautioned(advice, nodule),
        change,
    )


def _cautioned(advice: Advice, nodule: RuleInputs) -> Advice:
    is_doubtful = advice.result and nodule.lower_bound
    return replace(advice, rule=f"{advice.rule}; the size is a lower bound") if is_doubtful else advice
