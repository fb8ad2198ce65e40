"""What the reader has yet to settle. Each question names its nodule."""

from NoduleClassifierLib.clinical.assessment import Assessment, NoduleAssessment
from NoduleClassifierLib.core.case import Case
from NoduleClassifierLib.core.errors import Status
from NoduleClassifierLib.core.facts import PatientFacts
from NoduleClassifierLib.core.finding import Finding, Match
from NoduleClassifierLib.reports.advice import name_facts


def open_questions(case: Case, assessment: Assessment) -> list[str]:
    missing = (
        fact
        for nodule in assessment.nodules
        if nodule and nodule.guideline
        for fact in nodule.guideline.missing
    )
    of_patient = [fact for fact in dict.fromkeys(missing) if fact in PatientFacts.askable()]
    questions = [f"The patient: give {name_facts(of_patient)}."] if of_patient else []
    for finding, nodule in zip(case.findings, assessment.nodules, strict=True):
        questions += [f"{finding.name}: {question}" for question in _about(finding, nodule)]
    if assessment.exam and not (assessment.exam.result or questions):
        questions.append("The scan: if you have read it and it has no nodule, say so.")
    return questions


def _about(finding: Finding, nodule: NoduleAssessment | None) -> list[str]:
    if finding.is_unconfirmed and finding.status is not Status.GONE:
        return ["accept or dismiss this suggestion."]
    if not nodule or finding.is_in_doubt:
        return [] if finding.status is Status.GONE else [finding.message]
    questions, advice = [], nodule.guideline
    if finding.match is Match.DOUBTFUL:
        earlier = finding.facts.earlier
        questions.append(
            f"is it the earlier '{earlier.name}'? Confirm or change the pair."
            if earlier
            else "look whether it was on the earlier CT."
        )
    elif advice and advice.provisional:
        questions.append(f"the result may be too low ({advice.rule}).")
    if advice and not advice.result:
        facts = [fact for fact in advice.missing if fact not in PatientFacts.askable()]
        if facts:
            questions.append(f"give {name_facts(facts)}" + (f" ({advice.rule})." if advice.rule else "."))
        elif not advice.missing:
            questions.append(f"{advice.rule}.")
    return questions
