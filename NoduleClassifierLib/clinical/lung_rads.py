"""Lung-RADS v2022, without its rules for cysts and airway nodules."""

from bisect import bisect_right
from collections.abc import Sequence

from NoduleClassifierLib.clinical.rule_inputs import Advice, RuleInputs, ask_for
from NoduleClassifierLib.core.facts import CATEGORIES, NON_SOLID, PART_SOLID, SOLID, Earlier, PatientFacts

NEXT_STEPS = {
    "0": "complete the exam, or CT in 1 to 3 months",
    "1": "CT at 12 months",
    "2": "CT at 12 months",
    "3": "CT at 6 months",
    "4A": "CT at 3 months",
    "4B": "work-up",
    "4X": "work-up",
}
_GROWTH_MM, _YEAR_DAYS = 1.5, 365
_STEP_DOWN = {"3": ("2", 6), "4A": ("3", 3)}  # to what, after how many stable months
_MONTH_DAYS, _EARLY_DAYS = 30, 15  # a follow-up may come this early


def lung_rads(nodule: RuleInputs, patient: PatientFacts) -> Advice:
    if nodule.benign_pattern:
        return Advice("1", "fat or a benign pattern of calcification")
    facts = nodule.facts
    needed: dict[str, object] = {"type": nodule.type, "benign_pattern": nodule.benign_pattern}
    if not (facts.earlier or facts.new or patient.baseline):
        needed["baseline" if patient.baseline is None else "earlier" if facts.new is False else "new"] = None
    if nodule.type == PART_SOLID and (nodule.mean_diameter_mm >= 6 or facts.earlier):
        needed["core_mm"] = nodule.core_mm
    if question := ask_for(**needed):
        return question
    advice = _by_history(nodule, is_new=bool(facts.new) and not patient.baseline)
    if facts.suspicious and advice.result in ("3", "4A", "4B"):
        return Advice("4X", f"{advice.result} ({advice.rule}) with further suspicious signs")
    return advice


def exam_category(nodules: Sequence[Advice], patient: PatientFacts) -> Advice:
    modifier = "S" if patient.other_finding else ""
    if patient.incomplete:
        return Advice("0" + modifier, "incomplete, or likely infection")
    if not nodules or not all(one.result for one in nodules):
        missing = tuple(dict.fromkeys(name for one in nodules for name in one.missing))
        return Advice(rule=next((one.rule for one in nodules if not one.result), ""), missing=missing)
    return Advice(max((one.result for one in nodules), key=CATEGORIES.index) + modifier, "the worst nodule")


def _by_history(nodule: RuleInputs, is_new: bool) -> Advice:
    size, earlier = nodule.mean_diameter_mm, nodule.facts.earlier
    if earlier and (earlier.lower_bound or nodule.lower_bound):
        return Advice(rule="a scan ends within the nodule, so its growth cannot be judged")
    growing = bool(earlier and _grows(size, earlier.mean_diameter_mm, earlier.days))
    if nodule.type == SOLID and growing:
        return _table("solid, growing", size, (8,), ("4A", "4B"))
    if nodule.type == SOLID and nodule.facts.lymph_node and size < 10:
        return Advice("2", "juxtapleural and of benign shape, under 10 mm")
    if earlier:
        return _since(earlier, nodule, growing)
    if is_new and nodule.type == SOLID:
        return _table("solid, new", size, (4, 6, 8), ("2", "3", "4A", "4B"))
    if is_new and nodule.type == PART_SOLID:
        return (
            Advice("3", "part-solid, new, under 6 mm")
            if size < 6
            else _by_active_core(nodule.core_mm or 0, "new")
        )
    return _by_size(nodule.type, size, nodule.core_mm)


def _since(earlier: Earlier, nodule: RuleInputs, growing: bool) -> Advice:
    """For a nodule that was there before, unless it is solid and growing."""
    if earlier.type is None or (earlier.type == PART_SOLID and not earlier.core_mm):
        return Advice(rule="the earlier nodule lacks its type or its core; give that on its own CT")
    core = nodule.mean_diameter_mm if nodule.type == SOLID else nodule.core_mm
    earlier_core = earlier.mean_diameter_mm if earlier.type == SOLID else earlier.core_mm
    if core and not earlier_core:
        return _by_active_core(core, "new")
    if core and earlier_core and _grows(core, earlier_core, earlier.days):
        return _by_active_core(core, "growing")
    now = _by_size(nodule.type, nodule.mean_diameter_mm, nodule.core_mm)
    then = _by_size(earlier.type, earlier.mean_diameter_mm, earlier_core)
    crossed = CATEGORIES.index(now.result) > CATEGORIES.index(then.result)
    if nodule.type == NON_SOLID:
        is_quiet = now.result == "3" and not (growing or crossed)
        return Advice("2", "non-solid, 30 mm or more, stable or slowly growing") if is_quiet else now
    category = nodule.facts.earlier_category or earlier.category
    if category is None:
        return Advice(missing=("earlier_category",))
    if category == "1":  # its benign pattern no longer holds
        return now
    slow = round(nodule.mean_diameter_mm - earlier.mean_diameter_mm, 1) > _GROWTH_MM
    if crossed or slow:
        reason = "crossed a size threshold" if crossed else "larger"
        reason += "; slow growth over several exams may be 4B" if slow else ""
        return Advice(
            max(now.result, category, key=CATEGORIES.index), f"{now.rule}, was {category}, {reason}"
        )
    lower, months = _STEP_DOWN.get(category, (category, 0))
    if lower != category and earlier.days >= months * _MONTH_DAYS - _EARLY_DAYS:
        return Advice(lower, f"a {category} that is stable or smaller at {months} months")
    return Advice(category, f"stable or smaller after {earlier.days} days, and stays {category}")


def _grows(mm: float, earlier_mm: float, days: int) -> bool:
    """More than 1.5 mm within 12 months. Over a longer time, the same pace."""
    return round(mm - earlier_mm, 1) > _GROWTH_MM * max(1, days / _YEAR_DAYS)


def _by_size(kind: str | None, size: float, core_mm: float | None) -> Advice:
    if kind == SOLID:
        return _table("solid", size, (6, 8, 15), ("2", "3", "4A", "4B"))
    if kind == NON_SOLID:
        return _table("non-solid", size, (30,), ("2", "3"))
    if size < 6:
        return Advice("2", "part-solid, under 6 mm")
    return _table("part-solid, 6 mm or more, with a core", core_mm or 0, (6, 8), ("3", "4A", "4B"))


def _by_active_core(core_mm: float, how: str) -> Advice:
    return _table(f"{how} solid core", core_mm, (4,), ("4A", "4B"))


def _table(row: str, size: float, limits: Sequence[int], categories: Sequence[str]) -> Advice:
    place = bisect_right(limits, size)
    ends = [f"{limit}" for limit in limits[:place][-1:]] + [f"under {limit}" for limit in limits[place:][:1]]
    band = " to ".join(ends) + (" mm or more" if place == len(limits) else " mm")
    return Advice(categories[place], f"{row}: {size:.1f} mm is {band}")
