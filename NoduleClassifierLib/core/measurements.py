"""A nodule's size."""

from dataclasses import dataclass, replace
from typing import Any, Self

from NoduleClassifierLib.core.roi import Position, as_position
from NoduleClassifierLib.core.volume import Array

Line = tuple[Position, Position]


@dataclass(frozen=True)
class Measurements:
    long_axis_mm: float
    short_axis_mm: float
    volume_mm3: float
    plane: str
    mean_hu: float
    axes: tuple[Line, Line]  # the ends of the long and of the short one, in LPS
    lower_bound: bool = False  # the nodule may go on beyond the scan

    @property
    def mean_diameter_mm(self) -> float:
        """Of the axes as they are shown, to 0.1 mm. A half rounds up."""
        tenths = round(10 * round(self.long_axis_mm, 1)) + round(10 * round(self.short_axis_mm, 1))
        return (tenths + 1) // 2 / 10

    @classmethod
    def from_json(cls, document: dict[str, Any]) -> Self:
        read = cls(**{name: document[name] for name in cls.__annotations__})
        return replace(read, axes=as_axes(read.axes))


def as_axes(ends: Any) -> tuple[Line, Line]:
    long, short = ((as_position(start), as_position(end)) for start, end in ends)
    return long, short


def dice(mask: Array, other: Array) -> float:
    """The overlap of two boolean masks on one grid, from 0 to 1."""
    return float(2 * (mask & other).sum() / (mask.sum() + other.sum()))
