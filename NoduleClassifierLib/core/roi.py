"""The three ways to mark a nodule, and the part of a CT that each needs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from NoduleClassifierLib.core.errors import InputError, Status
from NoduleClassifierLib.core.volume import LUNG_BELOW_HU, Array, Grid, Volume

Position = tuple[float, float, float]

NO_NODULE = "There is no nodule here. Click inside the nodule, draw a box around it, or outline it."
MAX_ROI_MM = 120.0
_POINT_REACH_MM = 45.0  # holds a 60 mm mass that was clicked off centre
CONTEXT_MM = 30.0  # the widest view of any model, with its margin for augmentation
_PADDING_BELOW_HU = -1500.0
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


Roi = Point | Box | Mask


def as_position(values: object) -> Position:
    x, y, z = np.asarray(values, dtype=float).tolist()
    return x, y, z


def named(rois: Sequence[Roi]) -> list[Roi]:
    """The same marks with names of one printable line. One without a name is called after its place."""
    names = ("".join(c if c.isprintable() else " " for c in roi.name).strip() for roi in rois)
    return [
        replace(roi, name=name or f"Nodule {n}")
        for n, (roi, name) in enumerate(zip(rois, names, strict=True), 1)
    ]


def cut_block(ct: Volume, roi: Roi) -> Volume:
    """The part of the CT that a result depends on. Cutting a block again changes nothing."""
    block = ct.crop(_region(ct, roi))
    if not _holds_air(block.voxels):
        if not isinstance(roi, Mask) and any(map(_holds_air, ct.voxels)):
            raise InputError(NO_NODULE, Status.NO_NODULE)
        raise InputError(
            f"Nothing around the mark is as dark as lung ({LUNG_BELOW_HU:.0f} HU). Either the mark is far "
            "from the lungs or the image is not in HU: mark a lung nodule on the original CT."
        )
    return block


def _holds_air(hu: Array) -> bool:
    return bool(((hu < LUNG_BELOW_HU) & (hu > _PADDING_BELOW_HU)).any())


def _region(ct: Volume, roi: Roi) -> tuple[slice, ...]:
    if isinstance(roi, Point):
        _require_inside(ct, roi.position, "The point")
        return ct.grid.region(roi.position, _POINT_REACH_MM)
    if isinstance(roi, Box):
        _require_inside(ct, roi.center, "The box's centre")
        if not all(side > 0 for side in roi.size):
            raise InputError("The box has no size. Draw it around the nodule.")
        what, corners, longest = "box", roi.corners(), max(roi.size)
    else:
        if not roi.volume.voxels.size:
            raise InputError("The mask is empty. Mark the nodule's voxels in it.", Status.EMPTY_MASK)
        grid = roi.volume.grid
        _require_inside(ct, as_position(grid.corners().mean(0)), "The mask's centre")
        what, corners, longest = "mask", grid.corners(), max(grid.spacing * grid.shape)
    if longest > MAX_ROI_MM:
        raise InputError(
            f"The {what} spans {longest:.0f} mm, over the limit of {MAX_ROI_MM:.0f} mm. Mark one nodule.",
            Status.TOO_LARGE,
        )
    return ct.grid.region(corners, CONTEXT_MM)


def _require_inside(ct: Volume, position: Position, what: str) -> None:
    grid = ct.grid
    if grid.contains(position):
        return
    x, y, z = position
    corners = grid.corners()
    spans = zip("xyz", corners.min(0), corners.max(0), strict=True)
    extent = ", ".join(f"{axis} {low:.0f} to {high:.0f}" for axis, low, high in spans)
    fix = "It would fit as RAS: negate x and y." if grid.contains((-x, -y, z)) else "Mark it on this scan."
    raise InputError(
        f"{what} ({x:g}, {y:g}, {z:g}) is outside the scan, which spans {extent} (LPS mm). {fix}",
        Status.OUTSIDE_SCAN,
    )
