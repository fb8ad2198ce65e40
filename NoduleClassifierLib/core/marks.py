"""The three ways to mark a nodule. Each knows the part of the scan that it needs, and gets its outline."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count, product
from typing import ClassVar, Protocol, Self

import numpy as np

from NoduleClassifierLib.core.contrast import brightest_part, stands_out
from NoduleClassifierLib.core.errors import InputError, Status, one_line
from NoduleClassifierLib.core.limits import MAX_MARK_MM
from NoduleClassifierLib.core.mask_parts import WIDEST_GAP_MM, MaskedNodule, nodules_in
from NoduleClassifierLib.core.nodule import Doubt, Nodule
from NoduleClassifierLib.core.volume import LUNG_BELOW_HU, Array, Grid, Position, Volume, as_position

NO_NODULE = "There is no nodule here. Click inside the nodule, draw a box around it, or outline it."
CONTEXT_MM = 30.0  # around an outline: the widest view of any classifier, with its margin for augmentation
_POINT_REACH_MM = 45.0
_LPS_AXES = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))
_CROWDED_SHARE = 0.65  # of the voxels around a click that are not lung
_BOX_SLACK_MM = 1.5
_LEAST_SHARE_CUT = 0.05  # of an outline, for a box to count as cutting its nodule
_BY_THRESHOLD = Doubt(
    Status.NO_NODULE,
    "The segmenter found no nodule in the box, so a threshold drew this outline and no probability is given. "
    "Check the outline, or draw it as a segment.",
)
_NOTHING_UNDER_MASK = Doubt(
    Status.NO_NODULE,
    "Nothing under the mask stands out from the lung around it, so no probability is given. "
    "Check that the mask belongs to this scan and is not mirrored. If it is right, `confirm` the nodule.",
)


@dataclass(frozen=True)
class Prompt:
    """What a segmenter is asked to outline."""

    position: Position
    box_mm: Position | None = None  # the extent along x, y and z, if the reader drew a box
    include: tuple[Position, ...] = ()
    exclude: tuple[Position, ...] = ()
    tightness: float = 0.0
    confirmed: bool = False


class Segmenter(Protocol):
    def outline(self, ct: Volume, prompt: Prompt) -> Nodule | None:
        """The nodule on the CT's grid, which is axial. None if there is nothing to outline."""


class Mark(ABC):
    """Where the reader says that a nodule is. A `confirmed` mark is scored whatever it looks like."""

    is_outline: ClassVar[bool] = False
    takes_corrections: ClassVar[bool] = False
    name: str
    confirmed: bool

    @abstractmethod
    def region(self, grid: Grid) -> tuple[slice, ...]:
        """The part of a scan that the result depends on. Raises `InputError` if the mark does not fit it."""

    @abstractmethod
    def anchors(self) -> Array:
        """The positions that span it."""

    @abstractmethod
    def outline(self, ct: Volume, segmenter: Segmenter) -> Nodule:
        """The nodule on the CT's grid, which is axial."""

    def place(self) -> Position | None:
        """Its middle. A mask of no nodule, or of several, has none."""
        return as_position(self.anchors().reshape(-1, 3).mean(0).round(2))

    def digest_parts(self) -> tuple[list[Volume], list[Array]]:
        """The voxels and the numbers that a result depends on."""
        return [], [self.anchors(), *([np.ones(1)] * self.confirmed)]

    def covers(self, position: Position) -> bool:
        """Whether it outlines that place. Only a mask can say so."""
        return False

    def may_lie_in_a_mass(self, ct: Volume) -> bool:
        """Whether the lesion may be too large for `region`. Only a point does not say how large it is."""
        return False

    def is_too_far_from_the_end_of(self, nodule: Nodule) -> bool:
        """Whether `region` has turned out too small for it."""
        return False

    def nothing_there(self) -> InputError:
        return InputError(NO_NODULE, Status.NO_NODULE)

    def changed(self, **changes: object) -> Self:
        return replace(self, **changes)  # type: ignore[type-var]


@dataclass(frozen=True)
class Point(Mark):
    """A click inside the nodule, in LPS millimetres.

    `include` and `exclude` are further clicks inside and outside it, which the outline always honours.
    `tightness` runs from -1, a loose outline, to 1, a tight one.

    >>> Point((72.3, 75.5, -189.0), "left lower lobe", exclude=[(80.1, 70.2, -189.0)])
    """

    takes_corrections: ClassVar[bool] = True
    position: Position
    name: str = ""
    include: Sequence[Position] = ()
    exclude: Sequence[Position] = ()
    tightness: float = field(default=0.0, kw_only=True)
    confirmed: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        for side in ("include", "exclude"):
            clicks = np.array(getattr(self, side), float).reshape(-1, 3)
            object.__setattr__(self, side, tuple(map(as_position, clicks)))

    def region(self, grid: Grid) -> tuple[slice, ...]:
        _require_inside(grid, self.position, "The point")
        for click in (*self.include, *self.exclude):
            _require_inside(grid, click, "The correction")
            _require_span(
                float(np.linalg.norm(np.subtract(click, self.position))), "point with its corrections"
            )
        inside, outside = (
            {tuple(np.rint(grid.to_index(click))) for click in side} for side in (self.include, self.exclude)
        )
        if inside & outside:
            raise InputError("One voxel is both included and excluded. Take back one of the two corrections.")
        if not -1 <= self.tightness <= 1:
            raise InputError(f"`tightness` is {self.tightness:g}. Give a number from -1 to 1.")
        return grid.region([self.position, *self.include], _POINT_REACH_MM)

    def anchors(self) -> Array:
        return np.array(self.position)

    def outline(self, ct: Volume, segmenter: Segmenter) -> Nodule:
        clicks = tuple(self.include), tuple(self.exclude)
        prompt = Prompt(self.position, None, *clicks, self.tightness, self.confirmed)
        if (nodule := segmenter.outline(ct, prompt)) is None:
            raise self.nothing_there()
        return nodule

    def may_lie_in_a_mass(self, ct: Volume) -> bool:
        around = ct.crop(ct.grid.region(self.position, _POINT_REACH_MM / 3)).voxels
        return bool(np.mean(around > LUNG_BELOW_HU) > _CROWDED_SHARE)

    def is_too_far_from_the_end_of(self, nodule: Nodule) -> bool:
        return bool(np.abs(nodule.outline.grid.corners() - self.position).max() > CONTEXT_MM)

    def digest_parts(self) -> tuple[list[Volume], list[Array]]:
        volumes, numbers = super().digest_parts()
        if self.include or self.exclude or self.tightness:
            numbers += [
                np.array([len(self.include), self.tightness]),
                np.array([*self.include, *self.exclude]),
            ]
        return volumes, numbers


@dataclass(frozen=True)
class Box(Mark):
    """A box around the nodule. `size` is in millimetres along `axes`, three unit vectors in LPS.

    >>> Box(center=(72.3, 75.5, -189.0), size=(35, 35, 25))
    """

    center: Position
    size: Position
    axes: tuple[Position, Position, Position] = _LPS_AXES
    name: str = ""
    confirmed: bool = field(default=False, kw_only=True)

    def corners(self) -> Array:
        return self.center + (np.array(list(product((-0.5, 0.5), repeat=3))) * self.size) @ self.axes

    def region(self, grid: Grid) -> tuple[slice, ...]:
        _require_inside(grid, self.center, "The box's centre")
        if not all(side > 0 for side in self.size):
            raise InputError("The box has no size. Draw it around the nodule.")
        if not np.allclose(np.dot(self.axes, np.transpose(self.axes)), np.eye(3), atol=0.01):
            raise InputError("The box's axes are not unit vectors at right angles. Draw it again.")
        _require_span(max(self.size), "box")
        return grid.region(self.corners(), CONTEXT_MM)

    def anchors(self) -> Array:
        return self.corners()

    def outline(self, ct: Volume, segmenter: Segmenter) -> Nodule:
        """It stays inside the box. Where the nodule does not, it is marked as cut off."""
        box = replace(
            self, size=as_position(np.maximum(self.size, np.abs(self.axes) @ ct.grid.spacing[::-1]))
        )
        region = ct.grid.region(box.corners(), _BOX_SLACK_MM)
        shares = (ct.crop(region).grid.positions() - box.center) @ np.transpose(box.axes) / box.size
        distances, within = np.linalg.norm(shares, axis=-1), np.zeros(ct.voxels.shape, bool)
        within[region] = (np.abs(shares) <= 0.5).all(axis=-1) | (distances == distances.min())
        extent = as_position(np.ptp(box.corners(), axis=0))
        nodule = segmenter.outline(ct, Prompt(box.center, extent, confirmed=self.confirmed))
        if nodule is None or not (nodule.mask & within).any():
            mask = np.zeros(ct.voxels.shape, bool)
            mask[region] = brightest_part(ct.voxels[region], distances)
            nodule = Nodule(ct.voxels, mask, ct.affine, doubt=_BY_THRESHOLD)
        mask, *others = (mask & within for mask in (nodule.mask, *nodule.other_masks))
        if mask.sum() < (1 - _LEAST_SHARE_CUT) * nodule.mask.sum():
            remark = "The box cuts the nodule, which is larger than measured. Draw the box around all of it."
            nodule = replace(nodule, is_cut_off=True, remarks=(*nodule.remarks, remark))
        return replace(nodule, mask=mask, other_masks=tuple(others))


@dataclass(frozen=True)
class Mask(Mark):
    """The nodule's non-zero voxels, on any grid. They are used as given, apart from specks beside the nodule.

    >>> Mask(read_ct("nodule-mask.nii.gz"), "drawn by hand")
    """

    is_outline: ClassVar[bool] = True

    volume: Volume
    name: str = ""
    confirmed: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        tight = self.volume.trimmed()
        object.__setattr__(self, "volume", Volume(tight.voxels != 0, tight.affine))

    def region(self, grid: Grid) -> tuple[slice, ...]:
        if not self.volume.voxels.size:
            raise InputError("The mask is empty. Mark the nodule's voxels in it.", Status.EMPTY_MASK)
        drawn = self.volume.grid
        if _longest_side_mm(drawn) > MAX_MARK_MM:  # a far speck may be all that makes it so
            drawn = self._nodule.mask.grid
        _require_inside(grid, as_position(drawn.corners().mean(0)), "The mask's centre")
        _require_span(_longest_side_mm(drawn), "mask")
        return grid.region(drawn.corners(), CONTEXT_MM)

    def anchors(self) -> Array:
        return self._nodule.mask.grid.corners()

    def place(self) -> Position | None:
        with suppress(InputError):
            return super().place() if self.volume.voxels.size else None
        return None

    def outline(self, ct: Volume, segmenter: Segmenter) -> Nodule:
        mask = self._nodule.mask.mask_on(ct.grid).voxels
        if not mask.any():
            raise InputError("The mask covers no voxel of the CT. Draw it on this scan.", Status.EMPTY_MASK)
        remarks = []
        if specks := len(self._nodule.specks):
            voxels = "1 stray voxel" if specks == 1 else f"{specks} stray voxels"
            remarks.append(f"The mask has {voxels} apart from the nodule. Such specks are not measured.")
        if (parts := self._nodule.parts) > 1:
            remarks.append(f"The mask has {parts} separate parts, which are measured as one nodule.")
        nodule = Nodule(ct.voxels, mask, ct.affine, remarks=tuple(remarks))
        return nodule if self.confirmed or stands_out(nodule) else replace(nodule, doubt=_NOTHING_UNDER_MASK)

    def digest_parts(self) -> tuple[list[Volume], list[Array]]:
        return [self.volume], [np.ones(1)] * self.confirmed

    def covers(self, position: Position) -> bool:
        if not self.volume.voxels.size or not self.volume.grid.contains(position):
            return False
        index = np.rint(self.volume.grid.to_index(position)).astype(int)
        return bool(self.volume.voxels[tuple(index.clip(0, np.subtract(self.volume.voxels.shape, 1)))])

    def nothing_there(self) -> InputError:
        return InputError("There is no lung around the mask. Mark a lung nodule on this scan.")

    @cached_property
    def _nodule(self) -> MaskedNodule:
        if len(nodules := nodules_in(self.volume)) > 1:
            raise InputError(
                f"The mask has {len(nodules)} parts more than {WIDEST_GAP_MM:.0f} mm apart. "
                "Give each nodule a label or segment of its own."
            )
        return nodules[0]


def named(marks: Sequence[Mark]) -> list[Mark]:
    """The same marks with names of one printable line. One without a name is called after its place."""
    return [mark.changed(name=one_line(mark.name) or f"Nodule {n}") for n, mark in enumerate(marks, 1)]


def free_name(stem: str, taken: Collection[str]) -> str:
    return next(name for n in count(1) if (name := f"{stem} {n}") not in taken)


def _longest_side_mm(grid: Grid) -> float:
    return float(max(grid.spacing * grid.shape))


def _require_span(span_mm: float, what: str) -> None:
    if span_mm > MAX_MARK_MM:
        raise InputError(
            f"The {what} spans {span_mm:.0f} mm, over the limit of {MAX_MARK_MM:.0f} mm. Mark one nodule.",
            Status.TOO_LARGE,
        )


def _require_inside(grid: Grid, position: Position, what: str) -> None:
    if grid.contains(position):
        return
    x, y, z = position
    corners = grid.corners()
    spans = zip("xyz", corners.min(0), corners.max(0), strict=True)
    extent = ", ".join(f"{axis} {low:.0f} to {high:.0f}" for axis, low, high in spans)
    fix = (
        "It would fit as RAS: negate x and y, or set `coordinates` to ras."
        if grid.contains((-x, -y, z))
        else "Mark it on this scan."
    )
    raise InputError(
        f"{what} ({x:g}, {y:g}, {z:g}) is outside the scan, which spans {extent} (LPS mm). {fix}",
        Status.OUTSIDE_SCAN,
    )
