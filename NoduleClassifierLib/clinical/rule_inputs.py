"""What the rules work on, and what they give."""

from dataclasses import dataclass, field, replace
from typing import Self

from NoduleClassifierLib.core.facts import LENGTHS_MM, PART_SOLID, Known, NoduleFacts, Source
from NoduleClassifierLib.core.finding import Finding, Match

PLAUSIBLE_CHANCE = 0.1  # from which another type than the predicted one is tried too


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
    known: dict[str, Known] = field(default_factory=dict)  # `_SOURCED`, each with its source
    other_types: dict[str, float] = field(
        default_factory=dict
    )  # those that are plausible, with their chances
    dense_part_mm: float | None = None
    looks_calcified: bool = False
    match: Match | None = None

    @classmethod
    def of(cls, finding: Finding) -> Self:
        size, known = finding.size, _known_facts(finding)
        assert size
        chances = finding.characteristics["texture"].chances if _is_predicted(known.get("type")) else {}
        values = {name: known[name].value if name in known else None for name in _SOURCED}
        is_new = finding.match is Match.NEW and finding.facts.new is None
        return cls(
            long_axis_mm=round(size.long_axis_mm, 1),
            mean_diameter_mm=size.mean_diameter_mm,
            volume_mm3=size.volume_mm3,
            lower_bound=size.lower_bound,
            facts=replace(finding.facts, new=True) if is_new else finding.facts,
            match=finding.match,
            known=known,
            other_types={
                kind: p for kind, p in chances.items() if kind != finding.type and p >= PLAUSIBLE_CHANCE
            },
            dense_part_mm=finding.dense_part_mm,
            looks_calcified=any(look.value == "calcified" for look in finding.characteristics.values()),
            **values,
        )

    def as_type(self, kind: str) -> Self:
        """What it would be if the reader gave it this type. A core too faint to measure is a small one."""
        core = (self.core_mm or self.dense_part_mm or LENGTHS_MM[0]) if kind == PART_SOLID else None
        return replace(self, type=kind, core_mm=core)

    def is_predicted(self, fact: str) -> bool:
        return _is_predicted(self.known.get(fact))


@dataclass(frozen=True)
class Advice:
    """A result with the rule that gave it. Without one, `missing` names the facts that it needs."""

    result: str = ""
    rule: str = ""
    missing: tuple[str, ...] = ()
    alternatives: dict[str, str] = field(default_factory=dict)  # the result for each plausible type
    caution: str = ""  # where rules disagree; the exam's category repeats it
    provisional: bool = False  # it rests on a suggestion, or else is the least that it can be
    unconfirmed: bool = False  # it rests on a suggestion
    borderline: str = ""  # how a size within its error, or the volume, would change the result


def ask_for(**facts: object) -> Advice | None:
    """Nothing if all these facts are known."""
    missing = tuple(name for name, value in facts.items() if value is None)
    return Advice(missing=missing) if missing else None


_SOURCED = ("type", "spiculated", "core_mm", "benign_pattern")


def _is_predicted(fact: Known | None) -> bool:
    return fact is not None and fact.source is Source.MODEL


def _known_facts(finding: Finding) -> dict[str, Known]:
    known, looks = {}, finding.characteristics
    if texture := looks.get("texture"):
        known["type"] = Known(texture.value, Source.MODEL, texture.probability)
    if spiculation := looks.get("spiculation"):
        known["spiculated"] = Known(spiculation.value == "spiculated", Source.MODEL, spiculation.probability)
    # The pattern of a calcification is the reader's to judge.
    if (calcium := looks.get("calcification")) and calcium.value == "not calcified":
        known["benign_pattern"] = Known(False, Source.MODEL, calcium.probability)
    if finding.dense_part_mm:
        known["core_mm"] = Known(finding.dense_part_mm, Source.MEASURED)
    given = finding.facts.given() | ({"type": finding.type} if finding.facts.core_mm else {})
    known |= {name: Known(given[name], Source.READER) for name in _SOURCED if name in given}
    return {name: fact for name, fact in known.items() if name != "core_mm" or finding.type == PART_SOLID}
