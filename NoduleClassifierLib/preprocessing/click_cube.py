"""What the segmenter sees: a cube of the CT, centred on a click and zoomed to the nodule."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from NoduleClassifierLib.core.volume import AIR_HU, Array, Grid, Position, Volume

HU, INCLUDED, EXCLUDED, ZOOM = range(4)  # the channels
_VALUES_AT_ONCE = 2**20


@dataclass(frozen=True)
class ClickCube:
    """Training and use both take their zooms from here. The last group of settings reads the answers."""

    kind: ClassVar[str] = "click_cube"
    size: int = 32
    search_mm: tuple[float, ...] = (1.4, 2.8, 5.0)  # a voxel's side, while the nodule's size is unknown
    close_mm: tuple[float, float] = (0.55, 7.0)  # and its limits once that is known
    nodule_voxels: float = 20.0  # that a nodule spans in a close look
    span_per_deviation: float = 4.5  # of a ball
    click_voxels: float = 1.5  # the radius of the spot that shows a correction

    least_nodule_chance: float = 0.35  # below it, the click is on a vessel or on nothing
    least_unusual_chance: float = 0.75  # the same for a mass, and where the click lies outside the outline
    click_tolerance_mm: float = 3.0  # how far beside a nodule a click may lie
    click_slack: float = 0.15  # of its span, by which a large lesion's outline may miss a click on its edge
    box_share: float = 0.85  # of a box's side, that its nodule is taken to span
    crowded_share: float = 0.6  # of tissue around a click, from which the search goes on to a wider look
    cut_off_penalty: float = 0.3  # of the chance of nodule, when the searches are ranked
    zoom_out: float = 1.4  # after a look that cuts the nodule off
    least_kept_share: float = 0.5  # of its span; a closer look that keeps less has lost the nodule
    settled_voxels: float = 1.2  # close looks go on until the nodule moves less between two of them
    level: float = 0.45  # the chance from which a voxel is in the outline
    level_reach: float = 0.25  # how far the tightest and the loosest outline move that

    def grid(self, center: ArrayLike, voxel_mm: float) -> Grid:
        corner = np.asarray(center) - voxel_mm * (self.size - 1) / 2
        return Grid.axial((self.size,) * 3, (voxel_mm,) * 3, corner)

    def span_mm(self, places_mm: Array, weights: Array | None = None) -> float:
        """A nodule's length from its voxels' moments, which a few voxels more or less hardly move."""
        spread = np.cov(places_mm, rowvar=False, bias=True, aweights=weights)
        return self.span_per_deviation * float(np.sqrt(max(np.linalg.eigvalsh(spread)[-1], 0)))

    def close_voxel_mm(self, span_mm: float) -> float:
        return float(np.clip(span_mm / self.nodule_voxels, *self.close_mm))

    def cut(self, ct: Volume, grid: Grid, include: Sequence[Position], exclude: Sequence[Position]) -> Array:
        """[channel, slice, row, column], from a CT on an axial grid. Beyond it lies air."""
        cube = np.zeros((4, *grid.shape), np.float32)
        cube[HU], cube[ZOOM] = resample(ct, grid, AIR_HU), np.log(grid.spacing[0])
        for channel, clicks in ((INCLUDED, include), (EXCLUDED, exclude)):
            for click in clicks:
                cube[channel] = np.maximum(cube[channel], self.spot(grid.to_index(click)))
        return cube

    def spot(self, index: ArrayLike) -> Array:
        offsets = (np.arange(self.size) - np.reshape(index, (3, 1))) / self.click_voxels
        z, y, x = np.exp(-0.5 * offsets**2).astype(np.float32)
        return z[:, None, None] * y[:, None] * x


def sampling(places: Array, step: float, count: int) -> Array:
    """[place, voxel]: the share of each of a line's voxels in samples `step` voxels apart.

    Fine samples are interpolated and coarse ones averaged. The shares of voxels beyond the line are left out.
    """
    width = max(step, 1.0)
    overlaps = np.clip((width + 1) / 2 - np.abs(places[:, None] - np.arange(count)), 0, 1)
    return (overlaps / width).astype(np.float32)


def resample(volume: Volume, grid: Grid, fill: float = 0.0, *, mean_of_held: bool = False) -> Array:
    """From one axial grid to another. Three matrix products are many times as fast as `ndimage`.

    A voxel that lies partly beyond the volume is mixed with `fill`, unless it is to be the `mean_of_held`.
    """
    part = volume.crop(volume.grid.region(grid.corners()))
    if not part.voxels.size:
        return np.full(grid.shape, fill, np.float32)
    firsts, steps = part.grid.to_index(grid.to_lps([0, 0, 0])), grid.spacing / part.grid.spacing
    slices, rows, columns = (
        sampling(first + step * np.arange(wanted), step, count)
        for first, step, wanted, count in zip(firsts, steps, grid.shape, part.voxels.shape, strict=True)
    )
    if mean_of_held:
        slices, rows, columns = (
            shares / shares.sum(1, keepdims=True).clip(1e-6) for shares in (slices, rows, columns)
        )
    # A few slices at a time, so that a whole scan is never held as floating-point numbers.
    step = max(1, _VALUES_AT_ONCE // part.voxels[0].size)
    slabs = (
        np.subtract(part.voxels[k : k + step], fill, dtype=np.float32)
        for k in range(0, len(part.voxels), step)
    )
    return np.tensordot(slices, np.concatenate([rows @ slab @ columns.T for slab in slabs]), 1) + np.float32(
        fill
    )
