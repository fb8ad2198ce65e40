"""The three ways to mark a nodule."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from NoduleClassifierLib.core.errors import one_line
from NoduleClassifierLib.core.volume import Array, Grid, Volume

Position = tuple[float, float, float]

NO_NODULE = "There is no nodule here. Click inside the nodule, draw a box around it, or outline it."
WIDEST_GAP_MM = 10.0  # between the parts of one nodule's mask
_LPS_AXES = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))


@dataclass(frozen=True)
class Point:
    """A click inside the nodule, in LPS millimetres."""

    position: Position
    name: str = ""


@dataclass(frozen=True)
class Box:
    """A box around the nodule. `size` is in millimetres along `axes`, three unit vectors in LPS."""

    center: Position
    size: Position
    axes: tuple[Position, Position, Position] = _LPS_AXES
    name: str = ""

    def corners(self) -> Array:
        return self.center + (np.array(list(product((-0.5, 0.5), repeat=3))) * self.size) @ self.axes

    def at_least_one_voxel_of(self, grid: Grid) -> "Box":
        return replace(self, size=as_position(np.maximum(self.size, np.abs(self.axes) @ grid.spacing[::-1])))

    def contains(self, positions: Array) -> Array:
        offsets = (positions - self.center) @ np.transpose(self.axes)
        return np.all(np.abs(offsets) <= np.array(self.size) / 2, axis=-1)


@dataclass(frozen=True)
class Mask:
    """The nodule's non-zero voxels, on any grid. They are used as given."""

    volume: Volume
    name: str = ""

    def __post_init__(self) -> None:
        tight = self.volume.trimmed()
        object.__setattr__(self, "volume", Volume(tight.voxels != 0, tight.affine))


Mark = Point | Box | Mask


def as_position(values: object) -> Position:
    x, y, z = np.asarray(values, dtype=float).tolist()
    return x, y, z


def named(marks: Sequence[Mark]) -> list[Mark]:
    """The same marks with names of one printable line. One without a name is called after its place."""
    return [replace(mark, name=one_line(mark.name) or f"Nodule {n}") for n, mark in enumerate(marks, 1)]
