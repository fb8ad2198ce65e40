"""The solid core of a part-solid nodule, as it is drawn."""

from NoduleClassifierLib.clinical.rule_inputs import RuleInputs
from NoduleClassifierLib.core.block import hu_around
from NoduleClassifierLib.core.facts import PART_SOLID
from NoduleClassifierLib.core.finding import Finding
from NoduleClassifierLib.core.measurements import core_outline
from NoduleClassifierLib.core.nodule import Nodule
from NoduleClassifierLib.core.volume import Scan, Volume

_MARGIN_MM = 4.0


def core_mm_of(finding: Finding) -> float | None:
    """The size that the guidelines use: the reader's, or else the measured one."""
    return (
        RuleInputs.of(finding).core_mm
        if finding.type == PART_SOLID and finding.size and not finding.is_in_doubt
        else None
    )


def solid_core(finding: Finding, ct: Scan) -> Volume | None:
    if not (finding.outline and (core_mm := core_mm_of(finding))):
        return None
    around = hu_around(ct, finding.outline.grid.corners(), _MARGIN_MM)
    return core_outline(Nodule.outlined_in(around, finding.outline), core_mm)
