"""Findings in words."""

from NoduleClassifierLib.clinical.assessment import NoduleAssessment, assess
from NoduleClassifierLib.clinical.rule_inputs import RuleInputs
from NoduleClassifierLib.core.case import Case, ScanRecord
from NoduleClassifierLib.core.errors import Status
from NoduleClassifierLib.core.facts import LUNG_RADS, UPPER
from NoduleClassifierLib.core.finding import Finding, Match, ModelInfo
from NoduleClassifierLib.core.measurements import Measurements
from NoduleClassifierLib.reports.advice import (
    BROCK_NOTICE,
    TITLES,
    advice_lines,
    describe_advice,
    patient_facts_by_source,
)

NO_SLICE_SCORES = "This model scores the whole nodule, and gives no probability for single slices."
UNCONFIRMED = "Unconfirmed: this is the finder's suggestion, and no reader has accepted it as a nodule."
_UNPAIRED = {
    Match.NEW: "New: its place was clear on the earlier CT.",
    Match.DOUBTFUL: "It is unclear whether it was on the earlier CT. Look there.",
    Match.NOT_COVERED: "The earlier CT did not cover its place.",
}
_MEMBERS = {
    "oa": "appearance (OA)",
    "hvv": "voxel values (HVV)",
    "hs": "shape (HS)",
    "wide": "wide view",
    "close": "close view",
    "zoomed": "zoomed view",
    "features": "measured features",
}


def percent(probability: float) -> str:
    """Whole percent, and never the certainty of 0% or 100%."""
    rounded = round(probability * 100)
    return "<1%" if rounded < 1 else ">99%" if rounded > 99 else f"{rounded}%"


def describe_probability(finding: Finding) -> str:
    if finding.probability is None:
        return "no probability"
    ends = dict.fromkeys(map(percent, finding.probability_range or ()))
    return percent(finding.probability) + (f" (range {' to '.join(ends)})" if len(ends) > 1 else "")


def describe_size(size: Measurements) -> str:
    sizes = f"{size.long_axis_mm:.1f} x {size.short_axis_mm:.1f} mm ({size.plane}), {size.volume_mm3:.0f} mm³"
    return f"At least {sizes}" if size.lower_bound else sizes


def sentence(words: str) -> str:
    return f"{words[:1].upper()}{words[1:]}."


def describe_place(finding: Finding) -> str:
    lobe = finding.facts.lobe or (UPPER if finding.facts.upper_lobe else "")
    return (
        f"{finding.side or ''} {f'{lobe} lobe' if lobe else 'lung'}".strip() if lobe or finding.side else ""
    )


def describe_image(finding: Finding, scan: ScanRecord | None) -> str:
    if finding.image_number is None:
        return ""
    return (
        f"series {scan.series_number}, " if scan and scan.series_number else ""
    ) + f"image {finding.image_number}"


def describe_match(finding: Finding) -> str:
    """Nothing for a finding without measurements, whose message says it."""
    earlier = finding.facts.earlier
    if not (finding.match and finding.size):
        return ""
    if earlier and finding.match is Match.DOUBTFUL:
        return (
            f"Doubtful match: it may not be the earlier '{earlier.name}'. Look at both, and confirm or "
            "change the pair."
        )
    if earlier:
        return (
            f"Found again: it is the earlier '{earlier.name}'."
            if earlier.was_marked
            else "It was on the earlier CT too, but was not marked there."
        )
    return _UNPAIRED.get(finding.match, "")


def describe_classes(finding: Finding) -> str:
    """Empty for a model of two classes."""
    return ", ".join(f"{name} {percent(chance)}" for name, chance in finding.class_probabilities.items())


def describe_votes(finding: Finding) -> str:
    votes = (f"{_MEMBERS.get(name, name)} {percent(vote)}" for name, vote in finding.votes.items())
    return f"Votes: {', '.join(votes)}" if finding.votes else ""


def describe_characteristics(finding: Finding) -> str:
    words = (f"{look.value} ({percent(look.probability)})" for look in finding.characteristics.values())
    return (
        f"Looks (predicted, with the chance that a reader says so): {', '.join(words)}"
        if finding.characteristics
        else ""
    )


def describe_comparisons(finding: Finding, model: ModelInfo) -> str:
    """A model that estimates something else says so."""
    others = (
        f"{other.model.name} {'does not apply' if other.probability is None else percent(other.probability)}"
        + ("" if other.model.notice == model.notice else f" ({other.model.notice})")
        for other in finding.comparisons
    )
    return f"Other models: {', '.join(others)}" if finding.comparisons else ""


def describe_measurements(finding: Finding) -> list[str]:
    if (size := finding.size) is None:
        return []
    core = RuleInputs.of(finding).core_mm
    return [
        describe_size(size) + (", axes corrected by the reader" if size != finding.measurements else ""),
        f"Mean diameter {size.mean_diameter_mm:.1f} mm, mean {size.mean_hu:.0f} HU"
        + (f", solid core {core:.1f} mm" if core and not finding.is_in_doubt else ""),
    ]


def describe_details(finding: Finding, case: Case) -> list[str]:
    """The lines that go under a nodule's probability, or in its place."""
    place = ", ".join(filter(None, (describe_place(finding), describe_image(finding, case.scan))))
    lines = [
        UNCONFIRMED if finding.is_unconfirmed else "",
        place[:1].upper() + place[1:],
        *describe_measurements(finding),
        finding.message,
        describe_match(finding),
        describe_characteristics(finding),
    ]
    return [line for line in lines if line]


def describe_workings(finding: Finding, model: ModelInfo) -> list[str]:
    """What lies behind the probability."""
    lines = [
        describe_classes(finding),
        describe_votes(finding),
        describe_comparisons(finding, model),
        "" if finding.slices or finding.probability is None else NO_SLICE_SCORES,
    ]
    return [line for line in lines if line]


def describe_type(finding: Finding) -> str:
    if finding.is_in_doubt:
        return "vessel?" if finding.status is Status.VESSEL else "no nodule?"
    return (
        f"{finding.type} (predicted)" if RuleInputs.of(finding).is_predicted("type") else finding.type or ""
    )


def short_change(finding: Finding, nodule: NoduleAssessment | None) -> str:
    """For a table's cell."""
    if finding.match is Match.DOUBTFUL or not (nodule and nodule.growth):
        return "new" if finding.facts.new else finding.match or ""
    return nodule.growth.verdict


def summary_cells(finding: Finding) -> tuple[str, str, str, str]:
    """Mean diameter, volume, type and probability, for a table."""
    if (size := finding.size) is None:
        return "", "", "", "gone" if finding.status is Status.GONE else "no result"
    least = "\N{GREATER-THAN OR EQUAL TO}" if size.lower_bound else ""
    chance = "none" if finding.probability is None else percent(finding.probability)
    return (
        f"{least}{size.mean_diameter_mm:.1f} mm",
        f"{least}{size.volume_mm3:.0f} mm³",
        describe_type(finding),
        chance,
    )


def describe_case(case: Case) -> str:
    assessment = assess(case)
    parts = [_describe_finding(case, *pair) for pair in zip(case.findings, assessment.nodules, strict=True)]
    parts = parts or [describe_no_findings(case)]
    if assessment.exam:
        parts.append(f"{TITLES[LUNG_RADS]} of the exam: {describe_advice(assessment.exam)}")
    if case.asks_for_rules and case.patient_sources:
        parts.append(
            "\n".join(f"{source}: {facts}" for source, facts in patient_facts_by_source(case).items())
        )
    has_brock = any(nodule and nodule.brock.result for nodule in assessment.nodules)
    footer = f"Model: {case.model.name}. {case.model.notice}" + (f"\n{BROCK_NOTICE}" if has_brock else "")
    return "\n\n".join([*parts, footer])


def describe_no_findings(case: Case) -> str:
    if case.patient.no_nodules:
        return "The reader found no nodule."
    return (
        "No nodule is marked or suggested. That does not show that the scan is clear: "
        "a search can miss nodules."
    )


def title(finding: Finding) -> str:
    return f"{finding.name} (unconfirmed)" if finding.is_unconfirmed else finding.name


def headline(finding: Finding, model: ModelInfo) -> str:
    return ("" if finding.probability is None else f"{model.label.lower()} ") + describe_probability(finding)


def _describe_finding(case: Case, finding: Finding, nodule: NoduleAssessment | None) -> str:
    if nodule is None:
        return f"{finding.name}: {summary_cells(finding)[-1]}. {finding.message}"
    advice = [f"{rule}: {line}" for rule, line in advice_lines(nodule, case).items()]
    slices = [f"z = {score.position_mm:8.2f} mm  {percent(score.probability):>4}" for score in finding.slices]
    details = describe_details(finding, case) + describe_workings(finding, case.model)
    return "\n  ".join([f"{title(finding)}: {headline(finding, case.model)}", *details, *advice, *slices])
