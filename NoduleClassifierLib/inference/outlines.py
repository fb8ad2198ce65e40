"""What is done to any segmenter's outline: cavities are filled, and the reader's corrections are honoured."""

import numpy as np
from scipy import ndimage

from NoduleClassifierLib.core.marks import Prompt
from NoduleClassifierLib.core.volume import Array, Grid

_IN_PLANE = np.pad([ndimage.generate_binary_structure(2, 1)], ((1, 1), (0, 0), (0, 0)))
_BRUSH_MM = 1.0


def with_cavities(mask: Array) -> Array:
    """A cavity is part of its nodule. One that opens in another slice counts too."""
    # Several times as fast as `binary_fill_holes`.
    outside, _ = ndimage.label(~np.pad(mask, ((0, 0), (1, 1), (1, 1))), _IN_PLANE)
    return (outside != outside[:, :1, :1])[:, 1:-1, 1:-1]


def honouring(mask: Array, grid: Grid, prompt: Prompt) -> Array:
    """The mask with every included click in it and joined to it, and with no excluded one."""
    mask = mask.copy()
    included = list(map(grid.to_index, prompt.include))
    for index in included:
        if not mask[_voxel(index, grid)]:
            inside = np.argwhere(mask) if mask.any() else index[None]
            nearest = inside[np.linalg.norm((inside - index) * grid.spacing, axis=1).argmin()]
            for step in np.linspace(index, nearest, 2 * int(np.abs(nearest - index).max()) + 2):
                _paint(mask, grid, step, True)
    excluded = [grid.to_index(click) for click in prompt.exclude if grid.contains(click)]
    for index in excluded:
        if mask[_voxel(index, grid)]:
            _paint(mask, grid, index, False)
    for clicks, value in ((included, True), (excluded, False)):  # one's brush may have reached another
        for index in clicks:
            mask[_voxel(index, grid)] = value
    return mask


def distances_mm(voxels: Array, grid: Grid, position: Array) -> Array:
    """From a position to the nearest point of each voxel."""
    return np.linalg.norm((np.abs(voxels - grid.to_index(position)) - 0.5).clip(0) * grid.spacing, axis=1)


def _voxel(index: Array, grid: Grid) -> tuple[int, ...]:
    return tuple(np.rint(index).astype(int).clip(0, np.subtract(grid.shape, 1)))


def _paint(mask: Array, grid: Grid, index: Array, value: bool) -> None:
    center = grid.to_lps(_voxel(index, grid))
    region = grid.region(center, _BRUSH_MM)
    mask[region][np.linalg.norm(grid.cropped(region).positions() - center, axis=-1) <= _BRUSH_MM] = value
