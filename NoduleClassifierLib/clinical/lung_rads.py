"""Lung-RADS v2022, without its rules for cysts and airway nodules."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace

from NoduleClassifierLib.clinical.growth import (
    GROWTH_MM,
    Growth,
    Verdict,
    earlier_solid_part_mm,
    growth,
    solid_part_mm,
    wider_without_growth,
)
from NoduleClassifierLib.clinical.rule_inputs import Advice, RuleInputs, ask_for
from NoduleClassifierLib.core.facts import (
    CATEGORIES,
    NON_SOLID,
    PART_SOLID,
    SOLID,
    TYPES,
    Earlier,
    PatientFacts,
)

_WORK_UP = "work-up with diagnostic CT, PET/CT, biopsy or referral"
NEXT_STEPS = {
    "0": "complete the exam, or CT in 1 to 3 months",
    "1": "CT at 12 months",
    "2": "CT at 12 months",
    "3": "CT at 6 months",
    "4A": "CT at 3 months",
    "4B": _WORK_UP,
    "4X": _WORK_UP,
}
_YEAR_DAYS, _LATE_YEAR_DAYS = 365, 456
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
    is_new = bool(facts.new) and not patient.baseline
    advice = _since(facts.earlier, nodule) if facts.earlier else _first_seen(nodule, is_new)
    if facts.suspicious and advice.result in ("3", "4A", "4B"):
        return replace(
            advice, result="4X", rule=f"{advice.result} ({advice.rule}) with further suspicious signs"
        )
    return advice


def exam_category(nodules: Sequence[tuple[str, Advice]], patient: PatientFacts) -> Advice:
    """From each nodule's name and advice. One that is still open hides no other that calls for action."""
    modifier = "S" if patient.other_finding else ""
    least = [min(advice.alternatives.values(), key=_rank, default=advice.result) for _, advice in nodules]
    worst = max(filter(None, least), key=_rank, default="")
    cautions = [f"'{name}': {advice.caution}" for name, advice in nodules if advice.caution]
    if patient.incomplete:
        cautions += [f"a nodule is {worst}"] if _rank(worst) >= _rank("4A") else []
        return Advice("0" + modifier, "incomplete, or likely infection", caution="; ".join(cautions))
    if not nodules and patient.no_nodules:
        return Advice("1" + modifier, "the reader found no nodule")
    unsettled = [
        (name, advice)
        for name, advice in nodules
        if (advice.provisional or not advice.result)
        and not (advice.alternatives and max(map(_rank, advice.alternatives.values())) <= _rank(worst))
    ]
    if nodules and not unsettled:
        return Advice(worst + modifier, "the worst nodule", caution="; ".join(cautions))
    missing = tuple(dict.fromkeys(fact for _, advice in unsettled for fact in advice.missing))
    rule = "; ".join(
        f"'{name}' is open" + (f": {advice.rule}" if advice.rule else "") for name, advice in unsettled
    )
    result = worst + modifier if _rank(worst) >= _rank("3") else ""
    return Advice(result, rule, missing, caution="; ".join(cautions), provisional=bool(result))


def _rank(category: str) -> int:
    return CATEGORIES.index(category) if category in CATEGORIES else -1


def _first_seen(nodule: RuleInputs, is_new: bool) -> Advice:
    size = nodule.mean_diameter_mm
    if nodule.type == SOLID and nodule.facts.lymph_node and size < 10:
        return Advice("2", "juxtapleural and of benign shape, under 10 mm")
    if is_new and nodule.type == SOLID:
        return _table("solid, new", size, (4, 6, 8), ("2", "3", "4A", "4B"))
    if is_new and nodule.type == PART_SOLID:
        return (
            Advice("3", "part-solid, new, under 6 mm")
            if size < 6
            else _by_active_core(nodule.core_mm or 0, "new")
        )
    return _by_size(nodule.type, size, nodule.core_mm)


def _since(earlier: Earlier, nodule: RuleInputs) -> Advice:
    """For a nodule that was there before."""
    now = _by_size(nodule.type, nodule.mean_diameter_mm, nodule.core_mm)
    category = nodule.facts.earlier_category or earlier.category
    change = growth(nodule, earlier)
    if change.verdict is Verdict.NOT_COMPARABLE:
        least = _not_below(Advice(now.result, f"{now.rule}; {change.rule}"), category or "")
        return replace(least, provisional=True)
    if active := _signs_of_growth(earlier, nodule, change):
        worst = max([*active, now], key=lambda advice: _rank(advice.result))
        return _not_below(worst, category or "")
    if earlier.type is None:
        return Advice(missing=("earlier_type",))
    if earlier.type == PART_SOLID and not earlier.core_mm and nodule.type != NON_SOLID:
        return Advice(rule="the earlier nodule lacks its core; give that on its own CT")
    then = _by_size(earlier.type, earlier.like_diameter_mm, earlier.core_mm)
    if not (category := category or (then.result if earlier.type == NON_SOLID else None)):
        return Advice(missing=("earlier_category",))
    if category == "1":  # its benign pattern no longer holds
        return now
    crossed, caution = _rank(now.result) > _rank(then.result), _disagreement(change)
    is_larger = change.diameter_change_mm > GROWTH_MM and change.verdict is Verdict.GROWN
    if is_larger and nodule.type != NON_SOLID:
        caution = (
            f"{change.diameter_change_mm:+g} mm in {earlier.days} days is slow growth, "
            "which over several exams may be 4B"
        )
    elif is_larger and not _grows(nodule.mean_diameter_mm, earlier.like_diameter_mm, earlier.days):
        is_larger = False  # a slowly growing non-solid nodule counts as stable
    if crossed or is_larger:
        rule = f"{now.rule}, {'crossed a size threshold' if crossed else 'larger'}"
        return _not_below(Advice(now.result, rule, caution=caution), category)
    if not caution and TYPES.index(nodule.type or "") > TYPES.index(earlier.type) and category != "2":
        caution = f"it now reads {nodule.type} and was {earlier.type}, which is no ground for stepping down"
    if caution:
        return Advice(category, f"stays {category}", caution=caution)
    lower, months = _STEP_DOWN.get(category, (category, 0))
    if lower != category and earlier.days >= months * _MONTH_DAYS - _EARLY_DAYS:
        return Advice(lower, f"a {category} that is stable or smaller at {months} months")
    return Advice(category, f"stable or smaller after {earlier.days} days, and stays {category}")


def _signs_of_growth(earlier: Earlier, nodule: RuleInputs, change: Growth) -> list[Advice]:
    size, signs = nodule.mean_diameter_mm, []
    if change.verdict is Verdict.GROWN and _grows(size, earlier.like_diameter_mm, earlier.days):
        if nodule.type == SOLID:
            signs.append(_table("solid, growing", size, (8,), ("4A", "4B")))
        elif nodule.type == PART_SOLID:
            signs.append(Advice("4A", "part-solid and growing"))
    core = solid_part_mm(nodule.type, size, nodule.core_mm)
    earlier_core = earlier_solid_part_mm(earlier)
    if core and earlier.type == NON_SOLID:
        signs.append(_by_active_core(core, "new"))
    elif (
        earlier_core
        and PART_SOLID in (nodule.type, earlier.type)
        and _grows(core, earlier_core, earlier.days)
    ):
        signs.append(_by_active_core(core, "growing"))
    return signs


def _disagreement(change: Growth) -> str:
    if change.verdict is not Verdict.GROWN:
        return wider_without_growth(change)
    return (
        f"its volume is up {change.volume_change:.0%}, doubling in {change.doubling_days} days, although its "
        f"diameter shows no growth that the table counts; {change.rule}"
    )


def _not_below(advice: Advice, category: str) -> Advice:
    if _rank(category) > _rank(advice.result):
        return replace(advice, result=category, rule=f"{advice.rule}; stays {category}")
    return advice


def _grows(mm: float, earlier_mm: float, days: int) -> bool:
    """More than 1.5 mm within 12 months, or at a yearly exam that came late.

    Over a longer time, the same pace.
    """
    return round(mm - earlier_mm, 1) > GROWTH_MM * (1 if days <= _LATE_YEAR_DAYS else days / _YEAR_DAYS)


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
