"""A nodule's size, measured on its outline."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from NoduleClassifierLib.core.volume import Array, Volume

_PLANES = ("axial", "coronal", "sagittal")
_ANGLES = np.radians(np.arange(0, 180, 2))
_DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_CHORD_SAMPLES = 161


@dataclass(frozen=True)
class Measurements:
    long_axis_mm: float
    short_axis_mm: float
    volume_mm3: float
    plane: str
    lower_bound: bool = False  # the nodule may go on beyond the scan


class _Diameter(NamedTuple):
    length: float
    section: int
    ends: Array


def measure(outline: Volume) -> Measurements:
    """Measure a non-empty mask on a `Grid.axial`, in the plane that shows it longest."""
    mask, spacing = np.pad(outline.voxels, 1), outline.grid.spacing
    views = [(np.moveaxis(mask, axis, 0), np.delete(spacing, axis)) for axis in range(3)]
    # A nodule seldom fills its end slices, so thick slices get no more than pixels do.
    reach_mm = spacing[1:].max() / 2
    diameters = [_longest_diameter(*view, reach_mm) for view in views]
    # Rounding lets the axial plane win a tie.
    plane = int(np.argmax([round(diameter.length, 3) for diameter in diameters]))
    (sections, pixel), diameter = views[plane], diameters[plane]
    return Measurements(
        long_axis_mm=round(diameter.length, 2),
        short_axis_mm=round(_longest_chord_across(diameter, sections[diameter.section], pixel), 2),
        volume_mm3=round(float(mask.sum() * outline.grid.voxel_mm3), 2),
        plane=_PLANES[plane],
    )


def dice(mask: Array, other: Array) -> float:
    """The overlap of two boolean masks on one grid, from 0 to 1."""
    return float(2 * (mask & other).sum() / (mask.sum() + other.sum()))


def _crossings(sections: Array, axis: int, reach: float) -> Array:
    """Where the boundary lies along an axis: at most halfway from a voxel inside to one outside."""
    steps = np.diff(sections.view(np.int8), axis=axis)
    crossings = np.argwhere(steps).astype(float)
    crossings[:, axis] += 0.5 + steps[steps != 0] * max(0.5 - reach, 0)
    return crossings


def _longest_diameter(sections: Array, pixel: Array, reach_mm: float) -> _Diameter:
    boundary = np.concatenate([_crossings(sections, axis, reach_mm / pixel[axis - 1]) for axis in (1, 2)])
    boundary = boundary[np.argsort(boundary[:, 0], kind="stable")]
    numbers, starts = np.unique(boundary[:, 0], return_index=True)
    points = boundary[:, 1:] * pixel
    reach = points @ _DIRECTIONS
    widths = np.maximum.reduceat(reach, starts) - np.minimum.reduceat(reach, starts)
    section, direction = np.unravel_index(widths.round(6).argmax(), widths.shape)
    own = boundary[:, 0] == numbers[section]
    ends = points[own][[reach[own, direction].argmin(), reach[own, direction].argmax()]]
    return _Diameter(float(np.linalg.norm(ends[1] - ends[0])), int(numbers[section]), ends)


def _longest_chord_across(diameter: _Diameter, section: Array, pixel: Array) -> float:
    from scipy import ndimage  # not at import: Slicer's own process only reads results

    along = diameter.ends[1] - diameter.ends[0]
    across = np.array([-along[1], along[0]])
    steps = np.linspace(0, 1, _CHORD_SAMPLES)
    offsets = np.linspace(-1, 1, 2 * _CHORD_SAMPLES - 1)
    points = diameter.ends[0] + steps[:, None, None] * along + offsets[:, None] * across
    coordinates = np.moveaxis(points / pixel, -1, 0)
    inside = ndimage.map_coordinates(section.astype(np.float32), coordinates, order=1) >= 0.5
    inside = inside[inside.any(axis=1)]
    samples = len(offsets) - inside.argmax(axis=1) - inside[:, ::-1].argmax(axis=1)
    return float(min(samples.max() * steps[1], 1.0) * diameter.length)
