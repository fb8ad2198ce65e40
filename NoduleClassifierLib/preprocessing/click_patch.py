"""What a segmenter of release 0.1.0 sees: slabs zoomed to the nodule, with the click marked in them."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from NoduleClassifierLib.core.volume import AIR_HU, Array, Grid, Volume

_CLICK_RADIUS_PX = 1.5
_NATIVE_SLICE_SLACK = 1.3  # slices up to this much thinner than wanted are used as they are


@dataclass(frozen=True)
class ClickPatch:
    kind: ClassVar[str] = "click"

    shape: tuple[int, int, int] = (12, 32, 32)
    # The samples that the nodule should span, and the finest and coarsest spacing allowed for that.
    nodule_slices: float = 8.0
    nodule_pixels: float = 18.0
    slab_mm: tuple[float, float] = (1.0, 6.0)
    pixel_mm: tuple[float, float] = (0.6, 2.8)
    first_guess_mm: float = 20.0

    @property
    def size(self) -> int:
        return self.shape[-1]

    def grid(self, ct: Grid, center: Array, extent_mm: ArrayLike) -> Grid:
        """The patch for a nodule at an index of the CT, with an extent along its three axes."""
        extent = np.broadcast_to(np.asarray(extent_mm, dtype=float), 3)
        pixel = np.clip(extent[1:].max() / self.nodule_pixels, *self.pixel_mm)
        slab = np.clip(extent[0] / self.nodule_slices, *self.slab_mm)
        native = slab < _NATIVE_SLICE_SLACK * ct.spacing[0]
        spacing = np.array([ct.spacing[0] if native else slab, pixel, pixel])
        steps = spacing / ct.spacing
        first = center - steps * (np.array(self.shape) - 1) / 2
        if native:
            first[0] = np.floor(first[0] + 0.25)  # not at a half, where floating-point noise would decide
        return Grid(self.shape, ct.affine @ np.block([[np.diag(steps), first[:, None]], [0, 0, 0, 1]]))

    def cut(self, ct: Volume, patch: Grid, click: ArrayLike) -> Array:
        """[HU/click/pixel size/slab thickness, slice, row, column] for a click in LPS."""
        slices, weights = slab_weights(ct.grid, patch)
        inside = (slices >= 0) & (slices < len(ct.voxels))
        _, rows, columns = ct.grid.region(patch.corners())
        part = ct.crop((slice(0, len(ct.voxels)), rows, columns))
        # The slices beyond the scan are air, which is zero here.
        slabs = np.tensordot(weights[:, inside], part.voxels[slices[inside]] - np.float32(AIR_HU), 1)
        affine = part.affine.copy()
        affine[:3, 0] = patch.affine[:3, 0]
        affine[:3, 3] = part.grid.to_lps([ct.grid.to_index(patch.to_lps([0, 0, 0]))[0], 0, 0])
        hu = Volume(slabs, affine).resampled(patch).voxels + np.float32(AIR_HU)
        return np.concatenate([hu[None], self.prompt(patch.to_index(click), patch.spacing)])

    def prompt(self, click_index: Array, spacing: Array) -> Array:
        """The channels that follow HU."""
        radius = np.array([0.6, _CLICK_RADIUS_PX, _CLICK_RADIUS_PX])
        z, y, x = (
            np.exp(-0.5 * ((np.arange(n) - at) / r) ** 2)
            for n, at, r in zip(self.shape, click_index, radius, strict=True)
        )
        channels = np.empty((3, *self.shape), np.float32)
        channels[0] = z[:, None, None] * y[:, None] * x
        channels[1], channels[2] = np.log(spacing[1]), np.log(spacing[0] / 2)
        return channels


def slab_weights(ct: Grid, patch: Grid) -> tuple[Array, Array]:
    """The CT slices under a patch, beyond the scan too, and each one's share in each of its slabs."""
    step = patch.spacing[0] / ct.spacing[0]
    first = ct.to_index(patch.to_lps([0, 0, 0]))[0]
    edges = (first + step * (np.arange(patch.shape[0] + 1) - 0.5)).round(4)
    slices = np.arange(np.floor(edges[0] + 0.5), np.ceil(edges[-1] + 0.5)).astype(int)
    covered = np.clip(edges[:, None] - (slices - 0.5), 0, 1)
    return slices, (np.diff(covered, axis=0) / step).astype(np.float32)
