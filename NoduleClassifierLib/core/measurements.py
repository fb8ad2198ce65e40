"""A nodule's size, measured on its sub-pixel boundary. The mask says roughly where, and the CT exactly."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

from NoduleClassifierLib.core.nodule import Nodule
from NoduleClassifierLib.core.volume import Array, Position, Volume, as_position

MASS_ABOVE_MM = 30.0
_PLANES = ("axial", "coronal", "sagittal")
_ANGLES = np.radians(np.arange(0, 180, 2))
_DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_SECTIONS_TRIED, _COARSE_STEP = 5, 3  # they are ranked on every third direction
_CLEARLY_LONGER = 0.08
_CHORDS, _CHORD_SAMPLES = 41, 321
_PROFILE_MM = np.linspace(-3.0, 2.5, 23)  # across the mask's edge, outwards
_FARTHEST_MOVE = 0.65  # of a voxel, so that the boundary stays that of the mask
_LEAST_CONTRAST_HU = 150.0
_SOLID_FROM_HU = -300.0
_CORE_LEVELS_HU, _CORE_STEPS = (-850.0, 250.0), 7


AxisEnds = tuple[Position, Position]


@dataclass(frozen=True)
class Measurements:
    long_axis_mm: float
    short_axis_mm: float
    volume_mm3: float
    plane: str
    mean_hu: float
    axes: tuple[AxisEnds, AxisEnds]  # the ends of the long and of the short one, in LPS
    lower_bound: bool = False  # the nodule may go on beyond the scan

    def __post_init__(self) -> None:
        if not all(0 <= size < np.inf for size in (self.long_axis_mm, self.short_axis_mm, self.volume_mm3)):
            raise ValueError("a size is negative or no number")

    @property
    def mean_diameter_mm(self) -> float:
        """Of the axes as they are shown, to 0.1 mm. A half rounds up."""
        tenths = round(10 * round(self.long_axis_mm, 1)) + round(10 * round(self.short_axis_mm, 1))
        return (tenths + 1) // 2 / 10

    @property
    def ball_diameter_mm(self) -> float:
        return ball_diameter_mm(self.volume_mm3)

    @property
    def is_mass(self) -> bool:
        return round(self.long_axis_mm, 1) > MASS_ABOVE_MM


def ball_diameter_mm(volume_mm3: float) -> float:
    return float(np.cbrt(volume_mm3 * 6 / np.pi))


def as_axes(ends: Any) -> tuple[AxisEnds, AxisEnds]:
    long, short = ((as_position(start), as_position(end)) for start, end in ends)
    return long, short


def dice(mask: Array, other: Array) -> float:
    """The overlap of two boolean masks on one grid, from 0 to 1."""
    return float(2 * (mask & other).sum() / (mask.sum() + other.sum()))


class _Cut(NamedTuple):
    """A section of the mask alone."""

    width: float
    number: int
    boundary: Array


@dataclass(frozen=True)
class _Section:
    """Points are millimetres along its rows and columns."""

    axis: int
    number: int
    mask: Array
    hu: Array
    pixel: Array

    def at(self, image: Array, points: Array) -> Array:
        return ndimage.map_coordinates(
            image, np.moveaxis(points / self.pixel, -1, 0), order=1, mode="nearest"
        )

    def onto_edge(self, points: Array, outwards: Array) -> Array:
        """Each point moved towards where the CT is halfway from nodule to lung, if such an edge is near."""
        profiles = self.at(self.hu, points[:, None] + _PROFILE_MM[:, None] * outwards[:, None])
        inner, outer = profiles[:, _PROFILE_MM <= 0].max(1), profiles[:, _PROFILE_MM >= 0].min(1)
        above = profiles - (inner + outer)[:, None] / 2
        falls = (above[:, :-1] >= 0) & (above[:, 1:] < 0) & (inner - outer > _LEAST_CONTRAST_HU)[:, None]
        shares = above[:, :-1] / np.where(falls, -np.diff(above), 1)
        shifts = np.where(falls, _PROFILE_MM[:-1] + shares * np.diff(_PROFILE_MM), np.inf)
        nearest = shifts[np.arange(len(points)), np.abs(shifts).argmin(1)]
        farthest = _FARTHEST_MOVE * np.linalg.norm(outwards * self.pixel, axis=1)
        shift = np.where(nearest > 1.5 * farthest, 0, nearest.clip(-farthest, farthest))
        return points + shift[:, None] * outwards

    def long_axis(self, boundary: Array) -> Array:
        smooth = ndimage.gaussian_filter(self.mask, 1.5, mode="constant")
        slopes = np.stack([self.at(slope, boundary) for slope in np.gradient(smooth, *self.pixel)], axis=1)
        points = self.onto_edge(boundary, -slopes / (np.linalg.norm(slopes, axis=1, keepdims=True) + 1e-9))
        reach = points @ _DIRECTIONS
        along = reach[:, np.ptp(reach, axis=0).round(6).argmax()]
        return points[[along.argmin(), along.argmax()]]

    def short_axis(self, long_axis: Array) -> Array:
        """The longest chord at right angles to the long axis."""
        along = long_axis[1] - long_axis[0]
        across = np.array([-along[1], along[0]])
        feet = long_axis[0] + np.linspace(0, 1, _CHORDS)[:, None] * along
        offsets = np.linspace(-1, 1, _CHORD_SAMPLES)
        inside = self.at(self.mask, feet[:, None] + offsets[:, None] * across) >= 0.5
        if not inside.any():  # both ends lie on the corners of single voxels
            return long_axis.mean(0) + np.outer([-0.5, 0.5], across * self.pixel.min() / _length(long_axis))
        feet, inside = feet[inside.any(1)], inside[inside.any(1)]
        ends = []
        for side, first in ((-1, inside.argmax(1)), (1, inside[:, ::-1].argmax(1))):
            on_mask = feet - side * (offsets[first, None] - 1 / (_CHORD_SAMPLES - 1)) * across
            ends.append(self.onto_edge(on_mask, np.tile(side * across / _length(long_axis), (len(feet), 1))))
        chord = np.stack(ends)[:, np.linalg.norm(ends[1] - ends[0], axis=1).round(6).argmax()]
        return chord.mean(0) + (chord - chord.mean(0)) * min(1, _length(long_axis) / _length(chord))


def measure(nodule: Nodule) -> Measurements:
    """In the plane that shows the nodule longest."""
    outline = nodule.outline
    grid = outline.grid
    margin = np.ceil(-_PROFILE_MM[0] / grid.spacing).astype(int)
    mask = outline.padded(tuple(margin.tolist()))
    first = np.rint(nodule.grid.to_index(mask.affine[:3, 3])).astype(int)
    spans = (range(start, start + n) for start, n in zip(first, mask.voxels.shape, strict=True))
    hu = nodule.hu[np.ix_(*(np.clip(span, 0, n - 1) for span, n in zip(spans, nodule.hu.shape, strict=True)))]
    section, long_axis = _longest(mask, hu.astype(np.float32))
    short_axis = section.short_axis(long_axis)
    indices = np.insert(
        np.array([long_axis, short_axis]) / section.pixel, section.axis, section.number, axis=2
    )
    return Measurements(
        long_axis_mm=round(_length(long_axis), 2),
        short_axis_mm=round(_length(short_axis), 2),
        volume_mm3=round(float(outline.voxels.sum() * grid.voxel_mm3), 2),
        plane=_PLANES[section.axis],
        mean_hu=round(float(hu[mask.voxels].mean(dtype=float)), 1),
        axes=as_axes(mask.grid.to_lps(indices).round(3)),
    )


def measure_core(nodule: Nodule) -> float | None:
    """The mean diameter of the largest solid part. It means something only in a part-solid nodule."""
    core = _part_from(nodule, _SOLID_FROM_HU)
    return measure(core).mean_diameter_mm if core else None


def core_outline(nodule: Nodule, core_mm: float) -> Volume | None:
    """The nodule's densest part that comes closest to this mean diameter, as the reader may have set it."""
    (low, high), level, tried = _CORE_LEVELS_HU, _SOLID_FROM_HU, []
    for _ in range(_CORE_STEPS):
        core = _part_from(nodule, level)
        size = measure(core).mean_diameter_mm if core else 0
        tried += [(abs(size - core_mm), core.outline)] if core else []
        if size == core_mm:
            break
        low, high = (level, high) if size > core_mm else (low, level)
        level = (low + high) / 2
    return min(tried, key=lambda pair: pair[0])[1] if tried else None


def _part_from(nodule: Nodule, level_hu: float) -> Nodule | None:
    region = nodule.grid.region(nodule.outline.grid.corners(), -_PROFILE_MM[0])
    ct = Volume(nodule.hu, nodule.affine).crop(region)
    smooth = ndimage.gaussian_filter(ct.voxels, (0, 0.7, 0.7), output=np.float32)
    # Opening takes away the vessels that run through ground glass.
    parts, count = ndimage.label(
        ndimage.binary_opening((smooth >= level_hu) & nodule.mask[region], np.ones((1, 3, 3)))
    )
    return (
        Nodule(ct.voxels, parts == 1 + np.bincount(parts.ravel())[1:].argmax(), ct.affine) if count else None
    )


def _length(ends: Array) -> float:
    return max(float(np.linalg.norm(ends[1] - ends[0])), 1e-6)


def _longest(mask: Volume, hu: Array) -> tuple[_Section, Array]:
    """Lengths across slices are less sure, so they have to win clearly."""
    spacing, planes = mask.grid.spacing, [_widest_sections(mask, axis) for axis in range(3)]
    axial_width = planes[0][0].width
    handicap, found = max(spacing[0], _CLEARLY_LONGER * axial_width), []
    for axis, widest in enumerate(planes):
        for width, number, boundary in widest:
            if not axis or width > axial_width + handicap / 2:
                inside = mask.voxels.take(number, axis).astype(np.float32)
                section = _Section(axis, number, inside, hu.take(number, axis), np.delete(spacing, axis))
                found.append((section, section.long_axis(boundary)))
    return max(found, key=lambda pair: round(_length(pair[1]) - handicap * bool(pair[0].axis), 6))


def _widest_sections(mask: Volume, axis: int) -> list[_Cut]:
    spacing = mask.grid.spacing
    sections, pixel = np.moveaxis(mask.voxels, axis, 0), np.delete(spacing, axis)
    # A nodule seldom fills its end slices, so thick slices get no more than pixels do.
    reach_mm = spacing[1:].max() / 2
    boundary = np.concatenate([_crossings(sections, along, reach_mm / pixel[along - 1]) for along in (1, 2)])
    boundary = boundary[np.argsort(boundary[:, 0], kind="stable")]
    numbers, starts = np.unique(boundary[:, 0].astype(int), return_index=True)
    points = boundary[:, 1:] * pixel
    reach = np.einsum("pd,da->ap", points, _DIRECTIONS[:, ::_COARSE_STEP])
    widths = (np.maximum.reduceat(reach, starts, 1) - np.minimum.reduceat(reach, starts, 1)).max(0).round(6)
    return [
        _Cut(widths[n], int(numbers[n]), points[boundary[:, 0] == numbers[n]])
        for n in np.argsort(-widths, kind="stable")[:_SECTIONS_TRIED]
    ]


def _crossings(sections: Array, axis: int, reach: float) -> Array:
    """Where the mask's edge lies along an axis: at most halfway from a voxel inside to one outside."""
    steps = np.diff(sections.view(np.int8), axis=axis)
    crossings = np.argwhere(steps).astype(float)
    crossings[:, axis] += 0.5 + steps[steps != 0] * max(0.5 - reach, 0)
    return crossings
