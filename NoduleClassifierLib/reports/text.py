"""Findings in words."""

from NoduleClassifierLib.core.finding import Case, Finding
from NoduleClassifierLib.core.measurements import Measurements

NO_SLICE_SCORES = "This model scores the whole nodule, and gives no probability for single slices."


def percent(probability: float) -> str:
    """Whole percent, and never the certainty of 0% or 100%."""
    rounded = round(probability * 100)
    return "<1%" if rounded < 1 else ">99%" if rounded > 99 else f"{rounded}%"


def describe_size(size: Measurements) -> str:
    return f"{size.long_axis_mm:.1f} x {size.short_axis_mm:.1f} mm ({size.plane}), {size.volume_mm3:.0f} mm³"


def describe_classes(finding: Finding) -> str:
    """Empty for a model of two classes."""
    return ", ".join(f"{name} {percent(chance)}" for name, chance in finding.class_probabilities.items())


def describe_details(finding: Finding) -> list[str]:
    """The lines that go under a nodule's probability, or in its place."""
    if finding.measurements is None:
        return [finding.message]
    lines = [
        describe_classes(finding),
        describe_size(finding.measurements),
        finding.message,
        "" if finding.slices else NO_SLICE_SCORES,
    ]
    return [line for line in lines if line]


def describe_case(case: Case) -> str:
    footer = f"Model: {case.model.name}. {case.model.notice}"
    return "\n\n".join([*map(_describe_finding, case.findings), footer])


def _describe_finding(finding: Finding) -> str:
    if finding.probability is None:
        return f"{finding.name}: no result. {finding.message}"
    slices = [f"z = {one.position_mm:8.2f} mm  {percent(one.probability):>4}" for one in finding.slices]
    head = f"{finding.name}: malignancy probability {percent(finding.probability)}"
    return "\n  ".join([head, *describe_details(finding), *slices])
