"""Change since an earlier CT (British Thoracic Society, 2015)."""

import math
from dataclasses import dataclass

from NoduleClassifierLib.clinical.rule_inputs import RuleInputs
from NoduleClassifierLib.core.facts import Earlier

_MEASUREMENT_ERROR = 0.25


@dataclass(frozen=True)
class Growth:
    days: int
    diameter_change_mm: float
    volume_change: float  # as a share of the earlier volume
    doubling_days: int | None  # only for growth beyond measurement error
    rule: str


def growth(nodule: RuleInputs, earlier: Earlier) -> Growth:
    ratio, doubling = nodule.volume_mm3 / earlier.volume_mm3, None
    change = round(ratio - 1, 4)
    if nodule.lower_bound or earlier.lower_bound:
        rule = "a scan ends within the nodule, so the change cannot be judged"
    elif abs(change) < _MEASUREMENT_ERROR:
        rule = "a change in volume under 25% is within measurement error"
    elif change < 0:
        rule = "the nodule has shrunk"
    else:
        doubling = round(earlier.days * math.log(2) / math.log(ratio))
        rule = "doubling in over 600 days: consider discharge"
        if doubling < 400:
            rule = "doubling in under 400 days calls for work-up"
        elif doubling <= 600:
            rule = "doubling in 400 to 600 days: surveillance or biopsy"
    return Growth(
        earlier.days, round(nodule.mean_diameter_mm - earlier.mean_diameter_mm, 1), change, doubling, rule
    )
