"""Facts about the patient and the nodules, and where each came from. `None` is one that is not given."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from enum import StrEnum
from typing import Any

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.measurements import AxisEnds
from NoduleClassifierLib.core.yes_no import ANSWERS

SOLID, PART_SOLID, NON_SOLID = TYPES = ("solid", "part-solid", "non-solid")
LUNG_RADS, FLEISCHNER = "lung-rads", "fleischner"
CATEGORIES = ("1", "2", "3", "4A", "4B", "4X")
UPPER, MIDDLE, LOWER = LOBES = ("upper", "middle", "lower")
LENGTHS_MM = (0.1, 300)
SIZE_FACTS = ("long_axis_mm", "short_axis_mm", "core_mm", "axes")  # they hold for one outline only


class Source(StrEnum):
    READER = "reader"
    HEADER = "header"  # of the DICOM files
    MODEL = "model"
    MEASURED = "measured"
    EARLIER = "earlier exam"


@dataclass(frozen=True)
class Known:
    """A fact with its source. A model's comes with the probability that it gives it."""

    value: Any
    source: Source
    probability: float | None = None


def _choice(*choices: str) -> Any:
    return field(default=None, metadata={"choices": choices})


def _yes_or_no() -> Any:
    return field(default=None, metadata={"choices": (True, False)})


def _number(kind: type, low: float, high: float) -> Any:
    return field(default=None, metadata={"kind": kind, "range": (low, high)})


@dataclass(frozen=True)
class _Facts:
    def __post_init__(self) -> None:
        for name, rule in self.askable().items():
            value = getattr(self, name)
            if value is not None and not _allows(rule, value):
                raise InputError(f"The fact '{name}' is {value!r}. Give {_wanted(rule)}.")

    @classmethod
    def askable(cls) -> dict[str, Mapping[str, Any]]:
        """Each fact's "choices", or its "kind" and "range"."""
        return {fact.name: fact.metadata for fact in fields(cls) if fact.metadata}

    @classmethod
    def parse(cls, name: str, text: str) -> Any:
        """A value as a user types it. What cannot be understood stays text, which the class refuses."""
        if name not in cls.askable():
            raise InputError(f"'{name}' is none of these facts: {', '.join(cls.askable())}.")
        rule, word = cls.askable()[name], text.strip().lower()
        if "choices" in rule:
            words = ANSWERS if True in rule["choices"] else {c.lower(): c for c in rule["choices"]}
            return words.get(word, text)
        try:
            return rule["kind"](word.replace(",", "."))
        except ValueError:
            return text

    def given(self) -> dict[str, Any]:
        return {name: value for name in self.askable() if (value := getattr(self, name)) is not None}


@dataclass(frozen=True)
class PatientFacts(_Facts):
    """What the guidelines need to know about the patient and the exam.

    >>> PatientFacts(guideline="lung-rads", baseline=True, age=65, sex="female")
    """

    guideline: str | None = _choice(LUNG_RADS, FLEISCHNER)
    age: int | None = _number(int, 1, 120)
    sex: str | None = _choice("female", "male")
    family_history: bool | None = _yes_or_no()  # of lung cancer
    emphysema: bool | None = _yes_or_no()
    nodule_count: int | None = _number(int, 1, 200)  # in the whole scan, marked or not

    baseline: bool | None = _yes_or_no()  # this is the first screening CT
    incomplete: bool | None = _yes_or_no()  # or likely infection: Lung-RADS 0
    other_finding: bool | None = _yes_or_no()  # a significant one: the S modifier

    high_risk: bool | None = _yes_or_no()
    cancer_or_immunosuppression: bool | None = _yes_or_no()
    no_nodules: bool | None = _yes_or_no()  # the reader has read the scan, and found none


@dataclass(frozen=True)
class Likeness:
    """How much of the difference between two sizes comes from the scans and the outlining, not the nodule."""

    volume_factor: float = 1.0
    diameter_mm: float = 0.0
    core_mm: float = 0.0
    unlike_slices: bool = False  # they could not be brought to one thickness
    unlike_outlines: bool = False  # only one was drawn by the present segmenter


@dataclass(frozen=True)
class Earlier:
    """The same nodule on an earlier CT. `follow_up.earlier_exam` makes one."""

    name: str
    days: int
    mean_diameter_mm: float
    volume_mm3: float
    lower_bound: bool = False
    type: str | None = None
    core_mm: float | None = None
    category: str | None = None
    other_types: tuple[str, ...] = ()  # if `type` was predicted, those that were plausible too
    days_by_headers: int | None = None  # between the two study dates, where the scans give them
    slice_thickness_mm: float | None = None
    present_thickness_mm: float | None = None
    likeness: Likeness = Likeness()
    axes: tuple[AxisEnds, AxisEnds] | None = None  # on the earlier CT
    tracking_uid: str = ""
    was_marked: bool = True  # or else it was found by looking back from the present scan
    history: tuple[tuple[int, float], ...] = ()  # the exams before it: days before the present one, and mm³

    def __post_init__(self) -> None:
        if self.days < 1:
            raise InputError(f"The earlier CT is {self.days} days older. Give 1 or more days.")

    @property
    def like_diameter_mm(self) -> float:
        """What the present scan would have measured then."""
        return round(self.mean_diameter_mm + self.likeness.diameter_mm, 1)

    @property
    def like_volume_mm3(self) -> float:
        return self.volume_mm3 * self.likeness.volume_factor


@dataclass(frozen=True)
class NoduleFacts(_Facts):
    """What the reader says of one nodule. It takes the place of what was predicted or measured.

    >>> NoduleFacts(type="part-solid", core_mm=6.5, lobe="upper")
    """

    type: str | None = _choice(*TYPES)
    spiculated: bool | None = _yes_or_no()
    upper_lobe: bool | None = _yes_or_no()
    long_axis_mm: float | None = _number(float, *LENGTHS_MM)
    short_axis_mm: float | None = _number(float, *LENGTHS_MM)
    core_mm: float | None = _number(float, *LENGTHS_MM)  # the solid core's mean diameter
    benign_pattern: bool | None = _yes_or_no()  # fat, or a benign pattern of calcification
    lymph_node: bool | None = _yes_or_no()  # juxtapleural or perifissural, smooth and of benign shape
    suspicious: bool | None = _yes_or_no()  # further signs: Lung-RADS 4X
    new: bool | None = _yes_or_no()
    earlier_category: str | None = _choice(*CATEGORIES)

    axes: tuple[AxisEnds, AxisEnds] | None = None  # where the reader dragged them
    earlier: Earlier | None = None
    earlier_type: str | None = _choice(*TYPES)
    accepted: bool | None = _yes_or_no()  # a suggestion of the finder's is a nodule
    lobe: str | None = _choice(*LOBES)  # the lingula counts as upper

    @property
    def is_in_upper_lobe(self) -> bool | None:
        return self.lobe == UPPER if self.lobe else self.upper_lobe


def _allows(rule: Mapping[str, Any], value: Any) -> bool:
    if "choices" in rule:
        return value in rule["choices"]
    low, high = rule["range"]
    return not isinstance(value, str) and low <= value <= high


def _wanted(rule: Mapping[str, Any]) -> str:
    if "choices" in rule:
        return "yes or no" if True in rule["choices"] else " or ".join(rule["choices"])
    return "a {}number from {:g} to {:g}".format("whole " * (rule["kind"] is int), *rule["range"])
