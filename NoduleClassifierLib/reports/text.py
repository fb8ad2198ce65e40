"""Findings in words."""

from NoduleClassifierLib.core.finding import Case, Finding
from NoduleClassifierLib.core.measurements import Measurements

NO_SLICE_SCORES = "This model scores the whole nodule, and gives no probability for single slices."
_MEMBERS = {
    "oa": "appearance (OA)",
    "hvv": "voxel values (HVV)",
    "hs": "shape (HS)",
    "wide": "wide view",
    "close": "close view",
    "zoomed": "zoomed view",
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


def describe_classes(finding: Finding) -> str:
    """Empty for a model of two classes."""
    return ", ".join(f"{name} {percent(chance)}" for name, chance in finding.class_probabilities.items())


def describe_votes(finding: Finding) -> str:
    votes = (f"{_MEMBERS.get(name, name)} {percent(vote)}" for name, vote in finding.votes.items())
    return f"Votes: {', '.join(votes)}" if finding.votes else ""


def describe_characteristics(finding: Finding) -> str:
    words = (f"{own.value} ({own.agreement:.0%})" for own in finding.characteristics.values())
    return f"Looks (and how often readers agree): {', '.join(words)}" if finding.characteristics else ""


def describe_details(finding: Finding) -> list[str]:
    """The lines that go under a nodule's probability, or in its place."""
    lines = [
        describe_classes(finding),
        describe_size(finding.measurements) if finding.measurements else "",
        finding.message,
        describe_characteristics(finding),
        describe_votes(finding),
        "" if finding.slices or finding.probability is None else NO_SLICE_SCORES,
    ]
    return [line for line in lines if line]


def describe_case(case: Case) -> str:
    footer = f"Model: {case.model.name}. {case.model.notice}"
    return "\n\n".join([*map(_describe_finding, case.findings), footer])


def headline(finding: Finding) -> str:
    return ("" if finding.probability is None else "malignancy probability ") + describe_probability(finding)


def _describe_finding(finding: Finding) -> str:
    if finding.measurements is None:
        return f"{finding.name}: no result. {finding.message}"
    slices = [f"z = {one.position_mm:8.2f} mm  {percent(one.probability):>4}" for one in finding.slices]
    return "\n  ".join([f"{finding.name}: {headline(finding)}", *describe_details(finding), *slices])
