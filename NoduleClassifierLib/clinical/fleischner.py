"""The Fleischner Society's 2017 guideline for incidental nodules."""

import math

from NoduleClassifierLib.clinical.growth import (
    GROWTH_MM,
    Verdict,
    earlier_solid_part_mm,
    growth,
    solid_part_mm,
    wider_without_growth,
)
from NoduleClassifierLib.clinical.rule_inputs import Advice, RuleInputs, ask_for
from NoduleClassifierLib.core.facts import NON_SOLID, PART_SOLID, SOLID, PatientFacts
from NoduleClassifierLib.core.measurements import MASS_ABOVE_MM

_NO_FOLLOW_UP = "no routine follow-up"
_WORK_UP = "PET/CT, biopsy or resection"
_GROWN = "work-up: CT at 3 months, PET/CT, biopsy or resection"
_BY_URGENCY = (
    _WORK_UP,
    _GROWN,
    "consider CT at 3",
    "CT at 3 to 6 months; a lasting",
    "CT at 3 to 6 months, then yearly",
    "CT at 3 to 6 months, then by",
    "CT at 3 to 6 months, then at",
    "CT at 3 to 6",
    "CT at 6 to 12 months, then every",
    "CT at 6 to 12 months, then at",
    "CT at 6 to 12",
    "optional",
)
_LYMPH_NODE_BELOW_MM = 10  # the guideline says "small"; this is Lung-RADS's limit


def fleischner(nodule: RuleInputs, patient: PatientFacts) -> Advice:
    if patient.cancer_or_immunosuppression or (patient.age and patient.age < 35):
        return Advice("does not apply", "it is not for patients under 35, with cancer, or immunosuppressed")
    size = _whole(nodule.mean_diameter_mm)
    benign = bool(nodule.benign_pattern)
    urgent = None if benign else _beyond_the_table(nodule)
    is_small = nodule.mean_diameter_mm < _LYMPH_NODE_BELOW_MM
    lymph_node = nodule.facts.lymph_node and nodule.type == SOLID and is_small
    needed: dict[str, object] = {} if benign or lymph_node else {"benign_pattern": nodule.benign_pattern}
    if not (benign or lymph_node or urgent):
        needed = {"nodule_count": patient.nodule_count, "type": nodule.type, **needed}
        if nodule.type == SOLID and (size <= 8 or patient.nodule_count != 1):
            needed["high_risk"] = patient.high_risk
    if question := ask_for(
        age=patient.age, cancer_or_immunosuppression=patient.cancer_or_immunosuppression, **needed
    ):
        return question
    if benign:
        return Advice(_NO_FOLLOW_UP, "fat or a benign pattern of calcification")
    if urgent:
        return urgent
    caution = wider_without_growth(growth(nodule, nodule.facts.earlier)) if nodule.facts.earlier else ""
    if lymph_node:
        return Advice(_NO_FOLLOW_UP, "a small nodule shaped like a lymph node", caution=caution)
    single, band = patient.nodule_count == 1, "under 6" if size < 6 else "6 to 8" if size <= 8 else "over 8"
    rule = f"{nodule.type}, {'single' if single else 'multiple'}, {size} mm ({band})"
    if "high_risk" in needed:
        rule += ", high risk" if patient.high_risk else ", low risk"
    rule += "" if single else "; of several nodules, the most suspicious one guides management"
    if nodule.type != SOLID:
        return Advice(_subsolid(nodule, size, single), rule, caution=caution)
    return Advice(_solid(size, single, bool(patient.high_risk)), rule, caution=caution)


def _beyond_the_table(nodule: RuleInputs) -> Advice | None:
    """The table is for a nodule that is seen for the first time, or has been stable since."""
    size, earlier = nodule.mean_diameter_mm, nodule.facts.earlier
    core = solid_part_mm(nodule.type, size, nodule.core_mm)
    if nodule.type == PART_SOLID and _whole(core) > 8:
        return Advice(_WORK_UP, f"part-solid with a core of {_whole(core)} mm, over 8 (recommendation 4)")
    if nodule.type != NON_SOLID and size > MASS_ABOVE_MM:
        return Advice(_WORK_UP, "a mass, which the table for nodules does not cover")
    if earlier is None:
        return None
    change, earlier_core = growth(nodule, earlier), earlier_solid_part_mm(earlier)
    if change.verdict is Verdict.NOT_COMPARABLE:
        return Advice(rule=change.rule)
    has_new_core = core and earlier.type == NON_SOLID
    if has_new_core or (
        PART_SOLID in (nodule.type, earlier.type) and earlier_core and core - earlier_core > GROWTH_MM
    ):
        return Advice(_WORK_UP, "a new or growing solid core (recommendation 4)")
    if change.verdict is Verdict.GROWN:
        return Advice(_GROWN, "the table is not for a nodule that has grown")
    return None


def urgency(result: str) -> int:
    """The sooner or the more that a result asks for, the higher. Of several nodules, the highest guides."""
    return next((-n for n, start in enumerate(_BY_URGENCY) if result.startswith(start)), -len(_BY_URGENCY))


def _whole(mm: float) -> int:
    return math.floor(mm + 0.5)


def _solid(size: int, single: bool, high_risk: bool) -> str:
    if size < 6:
        return "optional CT at 12 months" if high_risk else _NO_FOLLOW_UP
    if single and size > 8:
        return "consider CT at 3 months, PET/CT or biopsy"
    first = "6 to 12" if single else "3 to 6"
    return f"CT at {first} months, then {'' if high_risk else 'optionally '}at 18 to 24"


def _subsolid(nodule: RuleInputs, size: int, single: bool) -> str:
    if size >= 6 and nodule.core_mm and _whole(nodule.core_mm) >= 6:
        return "CT at 3 to 6 months; a lasting core of 6 mm or more is highly suspicious"
    if not single:
        then = "consider CT at 2 and 4 years" if size < 6 else "by the most suspicious nodule"
        return f"CT at 3 to 6 months, then {then}"
    if size < 6:
        return _NO_FOLLOW_UP
    if nodule.type == NON_SOLID:
        return "CT at 6 to 12 months, then every 2 years to 5 years"
    return "CT at 3 to 6 months, then yearly for 5 years if stable with a core under 6 mm"
