"""Whether a guideline's result hangs on tenths of a millimetre."""

from collections.abc import Callable
from dataclasses import replace

from NoduleClassifierLib.clinical.measurement_error import diameter_error_mm
from NoduleClassifierLib.clinical.rule_inputs import RuleInputs
from NoduleClassifierLib.core.facts import LENGTHS_MM
from NoduleClassifierLib.core.measurements import ball_diameter_mm


def borderline(result_of: Callable[[RuleInputs], str], nodule: RuleInputs, *, by_volume: bool) -> str:
    """The other results that its sizes allow, in words. `by_volume` if the limits are volumes too."""
    result, size, core, words = result_of(nodule), nodule.mean_diameter_mm, nodule.core_mm, []

    def try_out(other: RuleInputs, phrase: str) -> None:
        if (other_result := result_of(other)) not in (result, ""):
            words.append(f"{phrase} would give {other_result}")

    for sign in (1, -1):
        mm = round(size + sign * diameter_error_mm(size), 1)
        try_out(_sized(nodule, mm), f"{mm:g} mm, which is within the measurement error,")
        if core:
            mm = max(round(core + sign * diameter_error_mm(core), 1), LENGTHS_MM[0])
            try_out(
                replace(nodule, core_mm=mm), f"a core of {mm:g} mm, which is within the measurement error,"
            )
    if by_volume:
        by_ball = _sized(nodule, round(ball_diameter_mm(nodule.volume_mm3), 1))
        try_out(by_ball, f"its volume of {nodule.volume_mm3:.0f} mm³")
    return "; ".join(words)


def _sized(nodule: RuleInputs, mm: float) -> RuleInputs:
    """The earlier size moves with it, since growth has an error of its own."""
    earlier = nodule.facts.earlier
    if earlier:
        earlier = replace(earlier, mean_diameter_mm=earlier.mean_diameter_mm + mm - nodule.mean_diameter_mm)
    return replace(nodule, mean_diameter_mm=mm, facts=replace(nodule.facts, earlier=earlier))
