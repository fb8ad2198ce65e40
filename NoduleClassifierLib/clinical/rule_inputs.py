"""What the rules work on, and what they give."""

from dataclasses import dataclass, field
from typing import Self

from NoduleClassifierLib.core.facts import PART_SOLID, NoduleFacts
from NoduleClassifierLib.core.finding import Finding


@dataclass(frozen=True)
class RuleInputs:
    """A nodule as the reader accepts it: predictions and measurements, with the corrections applied."""

    long_axis_mm: float
    mean_diameter_mm: float
    volume_mm3: float
    type: str | None = None
    spiculated: bool | None = None
    core_mm: float | None = None
    benign_pattern: bool | None = False
    lower_bound: bool = False
    facts: NoduleFacts = field(default_factory=NoduleFacts)

    @classmethod
    def of(cls, finding: Finding) -> Self:
        size, facts = finding.size, finding.facts
        assert size
        predicted = {name: own.value for name, own in finding.characteristics.items()}
        spiculated = predicted["spiculation"] == "spiculated" if "spiculation" in predicted else None
        # The pattern of a calcification is the reader's to judge.
        unless_told = False if predicted.get("calcification") == "not calcified" else None
        return cls(
            long_axis_mm=round(size.long_axis_mm, 1),
            mean_diameter_mm=size.mean_diameter_mm,
            volume_mm3=size.volume_mm3,
            type=finding.type,
            spiculated=spiculated if facts.spiculated is None else facts.spiculated,
            core_mm=(facts.core_mm or finding.dense_part_mm) if finding.type == PART_SOLID else None,
            benign_pattern=unless_told if facts.benign_pattern is None else facts.benign_pattern,
            lower_bound=size.lower_bound,
            facts=facts,
        )


@dataclass(frozen=True)
class Advice:
    """A result with the rule that gave it. Without one, `missing` names the facts that it needs."""

    result: str = ""
    rule: str = ""
    missing: tuple[str, ...] = ()


def ask_for(**facts: object) -> Advice | None:
    """Nothing if all these facts are known."""
    missing = tuple(name for name, value in facts.items() if value is None)
    return Advice(missing=missing) if missing else None
