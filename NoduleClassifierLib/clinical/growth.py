"""Change since an earlier CT (British Thoracic Society, 2015)."""

import math
from dataclasses import dataclass
from enum import StrEnum

from NoduleClassifierLib.clinical.measurement_error import diameter_error_mm, volume_error
from NoduleClassifierLib.clinical.rule_inputs import RuleInputs
from NoduleClassifierLib.core.facts import NON_SOLID, PART_SOLID, SOLID, Earlier
from NoduleClassifierLib.core.finding import Match

GROWTH_MM = 1.5  # a diameter must gain more than this, in both guidelines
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
    volume_error: float = 0.0  # the largest increase, as a share, that measuring alone explains
    doubling_range_days: tuple[int, int] | None = None  # with that error added and taken away


def growth(nodule: RuleInputs, earlier: Earlier) -> Growth:
    """Like is compared with like: what unlike scans add to the difference has been taken out."""
    change, likeness = math.log(nodule.volume_mm3 / earlier.like_volume_mm3), earlier.likeness
    thicknesses = earlier.slice_thickness_mm or 0, earlier.present_thickness_mm or 0
    is_subsolid = {nodule.type, earlier.type} <= {PART_SOLID, NON_SOLID}
    error = volume_error(earlier.like_volume_mm3, max(thicknesses), likeness, is_subsolid=is_subsolid)
    doubling, diameter_change = None, round(nodule.mean_diameter_mm - earlier.like_diameter_mm, 1)
    if nodule.match is Match.DOUBTFUL:
        verdict, rule = Verdict.NOT_COMPARABLE, "it may be another nodule, so confirm or change the pair"
    elif nodule.lower_bound or earlier.lower_bound:
        verdict, rule = Verdict.NOT_COMPARABLE, "an outline is cut off, so the change cannot be judged"
    elif abs(change) <= error and likeness.unlike_slices:
        verdict = Verdict.NOT_COMPARABLE
        rule = "slices of {:g} and {:g} mm give unlike sizes, so the change cannot be judged".format(
            *thicknesses
        )
    elif abs(change) <= error:
        verdict = Verdict.NO_CHANGE
        rule = f"within the measurement error of {math.expm1(-error):+.0%} to {math.expm1(error):+.0%}"
    elif change > 0 and diameter_change < -diameter_error_mm(nodule.mean_diameter_mm):
        verdict, rule = (
            Verdict.NOT_COMPARABLE,
            "its volume is up and its diameter down, so check both outlines",
        )
    elif change < 0:
        verdict, rule = Verdict.SMALLER, "the nodule has shrunk"
    else:
        doubling = [round(earlier.days * math.log(2) / max(change + off, 1e-3)) for off in (0, error, -error)]
        verdict, rule = Verdict.GROWN, _by_doubling_time(doubling[0], nodule)
    if likeness.volume_factor != 1:
        rule += "; both were measured alike for this comparison"
    if earlier.days_by_headers not in (None, earlier.days):
        rule += f"; the scans' own dates lie {earlier.days_by_headers} days apart"
    return Growth(
        earlier.days,
        diameter_change,
        round(math.expm1(change), 4),
        doubling[0] if doubling else None,
        rule,
        verdict,
        round(math.expm1(error), 4),
        (doubling[1], doubling[2]) if doubling else None,
    )


def _by_doubling_time(days: int, nodule: RuleInputs) -> str:
    """The bands are for solid nodules only."""
    subsolid = "in a subsolid nodule, growth favours resection however slow it is"
    if nodule.type not in (SOLID, None):
        return subsolid
    if days < _WORK_UP_BELOW_DAYS:
        return (
            f"doubling in under {_WORK_UP_BELOW_DAYS} days calls for work-up with PET/CT, biopsy or resection"
        )
    if nodule.type is None or nodule.other_types:
        return f"slow growth; give the type, since {subsolid}"
    if days <= _SURVEILLANCE_UP_TO_DAYS:
        return f"doubling in {_WORK_UP_BELOW_DAYS} to {_SURVEILLANCE_UP_TO_DAYS} days: surveillance or biopsy"
    return f"a solid nodule doubling in over {_SURVEILLANCE_UP_TO_DAYS} days: consider discharge"


def wider_without_growth(change: Growth) -> str:
    """A caution, if the diameter alone would pass for growth."""
    if change.verdict is Verdict.GROWN or change.diameter_change_mm <= GROWTH_MM:
        return ""
    return (
        f"it measures {change.diameter_change_mm:g} mm more, although its volume shows no growth beyond error"
    )


def solid_part_mm(kind: str | None, mean_diameter_mm: float, core_mm: float | None) -> float:
    """Zero in a non-solid nodule."""
    return {SOLID: mean_diameter_mm, PART_SOLID: core_mm or 0.0}.get(kind or "", 0.0)


def earlier_solid_part_mm(earlier: Earlier) -> float:
    core_mm = earlier.core_mm and earlier.core_mm + earlier.likeness.core_mm
    return solid_part_mm(earlier.type, earlier.like_diameter_mm, core_mm)
