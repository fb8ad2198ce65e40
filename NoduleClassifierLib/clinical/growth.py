"""Change since an earlier CT (British Thoracic Society, 2015)."""

import math
from dataclasses import dataclass
from enum import StrEnum

from NoduleClassifierLib.clinical.rule_inputs import RuleInputs
from NoduleClassifierLib.core.facts import PART_SOLID, SOLID, Earlier

_MEASUREMENT_ERROR = 0.25
_WORK_UP_BELOW_DAYS, _SURVEILLANCE_UP_TO_DAYS = 400, 600


class Verdict(StrEnum):
    GROWN = "grown"
    SMALLER = "smaller"
    NO_CHANGE = "no change"
    NOT_COMPARABLE = "not comparable"


@dataclass(frozen=True)
class Growth:
    days: int
    diameter_change_mm: float
    volume_change: float  # as a share of the earlier volume
    doubling_days: int | None  # only for growth beyond measurement error
    rule: str
    verdict: Verdict


def growth(nodule: RuleInputs, earlier: Earlier) -> Growth:
    ratio, doubling = nodule.volume_mm3 / earlier.volume_mm3, None
    change = round(ratio - 1, 4)
    if nodule.lower_bound or earlier.lower_bound:
        verdict, rule = Verdict.NOT_COMPARABLE, "an outline is cut off, so the change cannot be judged"
    elif abs(change) < _MEASUREMENT_ERROR:
        verdict, rule = Verdict.NO_CHANGE, "a change in volume under 25% is within measurement error"
    elif change < 0:
        verdict, rule = Verdict.SMALLER, "the nodule has shrunk"
    else:
        doubling = round(earlier.days * math.log(2) / math.log(ratio))
        verdict, rule = Verdict.GROWN, _by_doubling_time(doubling, nodule)
    if earlier.days_by_headers not in (None, earlier.days):
        rule += f"; the scans' own dates lie {earlier.days_by_headers} days apart"
    diameter_change = round(nodule.mean_diameter_mm - earlier.mean_diameter_mm, 1)
    return Growth(earlier.days, diameter_change, change, doubling, rule, verdict)


def _by_doubling_time(days: int, nodule: RuleInputs) -> str:
    """The bands are for solid nodules only."""
    subsolid = "in a subsolid nodule, growth favours resection however slow it is"
    if nodule.type not in (SOLID, None):
        return subsolid
    if days < _WORK_UP_BELOW_DAYS:
        return f"doubling in under {_WORK_UP_BELOW_DAYS} days calls for work-up"
    if nodule.type is None or nodule.other_types:
        return f"slow growth; give the type, since {subsolid}"
    if days <= _SURVEILLANCE_UP_TO_DAYS:
        return f"doubling in {_WORK_UP_BELOW_DAYS} to {_SURVEILLANCE_UP_TO_DAYS} days: surveillance or biopsy"
    return f"a solid nodule doubling in over {_SURVEILLANCE_UP_TO_DAYS} days: consider discharge"


def solid_part_mm(kind: str | None, mean_diameter_mm: float, core_mm: float | None) -> float:
    """Zero in a non-solid nodule."""
    return {SOLID: mean_diameter_mm, PART_SOLID: core_mm or 0.0}.get(kind or "", 0.0)
