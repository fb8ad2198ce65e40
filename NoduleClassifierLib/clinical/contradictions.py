"""Facts that cannot all be true."""

from NoduleClassifierLib.core.errors import InputError, Status
from NoduleClassifierLib.core.facts import MIDDLE, NON_SOLID, PART_SOLID, SOLID, PatientFacts
from NoduleClassifierLib.core.finding import Finding
from NoduleClassifierLib.core.sides import LEFT

_SLACK_MM = 1.0  # a reader's caliper and the outline may differ by this much


def require_consistent(finding: Finding, patient: PatientFacts) -> None:
    if problem := contradiction(finding, patient):
        raise InputError(
            f"The facts of '{finding.name}' contradict each other: {problem}. Correct one of them."
        )


def contradiction(finding: Finding, patient: PatientFacts) -> str:
    """The first one, in words."""
    facts, size = finding.facts, finding.size
    long, short, core = facts.long_axis_mm, facts.short_axis_mm, facts.core_mm
    if size and core and core > size.mean_diameter_mm + _SLACK_MM:
        return f"a core of {core:g} mm cannot lie in a nodule of {size.mean_diameter_mm:g} mm"
    checks = {
        f"a {facts.type} nodule has no solid core of its own": core and facts.type in (SOLID, NON_SOLID),
        "its short axis is longer than its long axis": long and short and short > long and not facts.axes,
        "a new nodule was not on the earlier CT": facts.new
        and (facts.earlier or facts.earlier_category or facts.earlier_type),
        "the scan is said to have no nodules": patient.no_nodules
        and not (finding.is_unconfirmed or finding.status is Status.GONE),
        "the left lung has no middle lobe, and its lingula counts as upper": facts.lobe == MIDDLE
        and finding.side == LEFT,
        f"the {facts.lobe} lobe does not fit what is said of the upper lobe": facts.upper_lobe
        not in (None, facts.is_in_upper_lobe),
        "no nodule is new on the first screening CT": facts.new and patient.baseline,
        "a benign pattern rules out further suspicious signs": facts.benign_pattern and facts.suspicious,
        "a nodule like a lymph node is solid and smooth": facts.lymph_node
        and (facts.spiculated or core or facts.type in (PART_SOLID, NON_SOLID)),
    }
    return next((problem for problem, holds in checks.items() if holds), "")
