"""The findings and the impression as running text, ready to paste into a dictation system."""

from itertools import compress

from NoduleClassifierLib.clinical.assessment import Assessment, NoduleAssessment, assess
from NoduleClassifierLib.clinical.growth import Verdict
from NoduleClassifierLib.clinical.recommendation import recommend
from NoduleClassifierLib.core.case import Case
from NoduleClassifierLib.core.errors import Status
from NoduleClassifierLib.core.facts import LUNG_RADS, Source
from NoduleClassifierLib.core.finding import Finding, Match
from NoduleClassifierLib.reports.advice import TITLES, describe_doubling, short_advice
from NoduleClassifierLib.reports.questions import open_questions
from NoduleClassifierLib.reports.text import (
    describe_image,
    describe_no_findings,
    describe_place,
    sentence,
    title,
)


def dictation(case: Case) -> str:
    assessment = assess(case)
    parts = {
        "EXAM": [describe_exam(case)],
        "FINDINGS": findings_text(case, assessment),
        "IMPRESSION": impression_text(case, assessment),
        "TO SETTLE BEFORE SIGNING": open_questions(case, assessment),
    }
    return "\n".join("\n".join([heading, *lines, ""]) for heading, lines in parts.items() if any(lines))


def describe_exam(case: Case) -> str:
    if not (scan := case.scan):
        return ""
    series = f", series {scan.series_number}" if scan.series_number else ""
    earlier = {
        (then.days, then.slice_thickness_mm) for finding in case.findings if (then := finding.facts.earlier)
    }
    compared = (
        f" Compared with a CT from {days} days before" + (f", with slices of {mm:g} mm." if mm else ".")
        for days, mm in sorted(earlier, key=lambda exam: exam[0])
    )
    return f"CT of the chest{series}, with slices of {scan.slice_thickness_mm:g} mm.{''.join(compared)}"


def findings_text(case: Case, assessment: Assessment) -> list[str]:
    pairs = zip(case.findings, assessment.nodules, strict=True)
    return [f"{title(finding)}: {_describe(finding, nodule, case)}" for finding, nodule in pairs] or [
        describe_no_findings(case)
    ]


def impression_text(case: Case, assessment: Assessment) -> list[str]:
    advice, lines = recommend(case, assessment), []
    if (leading := advice.leading) and leading.size:
        nodule = assessment.nodules[[finding is leading for finding in case.findings].index(True)]
        assert nodule
        has_grown = nodule.growth and nodule.growth.verdict is Verdict.GROWN
        lines.append(
            f"The {'only' if sum(map(bool, assessment.nodules)) == 1 else 'most important'} finding is "
            f"'{title(leading)}', {_kind(leading, nodule)} of "
            f"{_at_least(leading)}{leading.size.mean_diameter_mm:.1f} mm{_where(leading)}"
            + (", which has grown." if has_grown else ".")
        )
    lines += [" ".join(_changes(case, assessment))]
    if assessment.exam and assessment.exam.result:
        lines.append(f"{TITLES[LUNG_RADS]} category: {short_advice(assessment.exam)}.")
    guideline = TITLES.get(case.patient.guideline or "")
    if advice.step:
        source = f" ({guideline})" if guideline and not assessment.exam else ""
        lines.append(
            f"{'Provisional recommendation' if advice.provisional else 'Recommendation'}{source}: "
            f"{advice.step}."
        )
    elif guideline:
        lines.append("No recommendation can be given yet.")
    else:
        lines.append("No guideline was chosen, so there is no recommendation.")
    lines.append(f"Caution: {advice.caution}." if advice.caution else "")
    return list(filter(None, lines))


def _describe(finding: Finding, nodule: NoduleAssessment | None, case: Case) -> str:
    earlier, size = finding.facts.earlier, finding.size
    if not (size and nodule):
        was = (
            f"It measured {earlier.mean_diameter_mm:.1f} mm{_where(finding)} on the earlier CT. "
            if earlier
            else ""
        )
        return was + finding.message
    if finding.same_as:
        return f"This is the same nodule as '{finding.same_as}'."
    image = describe_image(finding, case.scan)
    core = (
        f", with a solid core of {nodule.core_mm:.1f} mm"
        if nodule.core_mm and not finding.is_in_doubt
        else ""
    )
    parts = [
        f"{_kind(finding, nodule)}{_where(finding)}{f' ({image})' if image else ''} measures "
        f"{_at_least(finding)}"
        f"{size.long_axis_mm:.1f} x {size.short_axis_mm:.1f} mm (mean {size.mean_diameter_mm:.1f} mm, "
        f"{size.volume_mm3:.0f} mm³){core}",
        "it is spiculated" if finding.facts.spiculated else "",
        "it has fat or a benign pattern of calcification" if finding.facts.benign_pattern else "",
        "it looks like a lymph node" if finding.facts.lymph_node else "",
        "it has further suspicious signs" if finding.facts.suspicious else "",
        _change(finding, nodule),
    ]
    if case.patient.guideline == LUNG_RADS and nodule.guideline and nodule.guideline.result:
        parts.append(f"Lung-RADS {short_advice(nodule.guideline)}")
    return " ".join(map(sentence, filter(None, parts)))


def _kind(finding: Finding, nodule: NoduleAssessment) -> str:
    if finding.is_in_doubt:
        return "a structure that may be no nodule"
    noun = "mass" if finding.size and finding.size.is_mass else "nodule"
    if not nodule.type:
        return f"a {noun}"
    return f"a {nodule.type} {noun}" + (
        " (type predicted)" if nodule.sources["type"].source is Source.MODEL else ""
    )


def _where(finding: Finding) -> str:
    return f" in the {place}" if (place := describe_place(finding)) else ""


def _at_least(finding: Finding) -> str:
    return "at least " if finding.size and finding.size.lower_bound else ""


def _is_new(finding: Finding) -> bool:
    return finding.match is Match.NEW if finding.facts.new is None else finding.facts.new


def _change(finding: Finding, nodule: NoduleAssessment) -> str:
    earlier, growth = finding.facts.earlier, nodule.growth
    if not (earlier and growth):
        return "it is new" if _is_new(finding) else ""
    was = (
        f"{earlier.mean_diameter_mm:.1f} mm{'' if earlier.was_marked else ' (in retrospect)'} "
        f"on the earlier CT"
    )
    return {
        Verdict.GROWN: f"it has grown from {was}: its volume is up {growth.volume_change:.0%}, "
        f"with {describe_doubling(growth)}",
        Verdict.SMALLER: f"it has shrunk from {was}",
        Verdict.NO_CHANGE: f"it measured {was}, which is no change beyond measurement error",
        Verdict.NOT_COMPARABLE: f"it is not comparable with the {was}: {growth.rule}",
    }[growth.verdict]


def _changes(case: Case, assessment: Assessment) -> list[str]:
    verdicts = [nodule and nodule.growth and nodule.growth.verdict for nodule in assessment.nodules]
    groups = {
        "Grown": [verdict is Verdict.GROWN for verdict in verdicts],
        "New": list(map(_is_new, case.findings)),
        "Not comparable": [verdict is Verdict.NOT_COMPARABLE for verdict in verdicts],
        "Unchanged": [verdict is Verdict.NO_CHANGE for verdict in verdicts],
        "Smaller": [verdict is Verdict.SMALLER for verdict in verdicts],
        "No longer seen": [finding.status is Status.GONE for finding in case.findings],
    }
    named = {
        heading: ", ".join(map(title, compress(case.findings, members)))
        for heading, members in groups.items()
    }
    return [f"{heading}: {names}." for heading, names in named.items() if names]
