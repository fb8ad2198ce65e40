"""TMME's three patches of each slice (Xie et al., MICCAI 2017, section 3.1)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from NoduleClassifierLib.core.nodule import Nodule
from NoduleClassifierLib.core.volume import Array
from NoduleClassifierLib.preprocessing.pooling import Pooling
from NoduleClassifierLib.preprocessing.squares import cut_square, window


@dataclass(frozen=True)
class TmmePatches:
    """Overall appearance (OA), heterogeneity in voxel values (HVV) and in shape (HS)."""

    kind: ClassVar[str] = "tmme"
    per_slice: ClassVar[bool] = True

    size: int
    # A border that is fixed in millimetres lets the share that the nodule fills tell its size.
    border_mm: float = 4.0
    hvv_window: int = 16
    window_hu: tuple[float, float] = (-1000.0, 800.0)

    def cut(self, nodule: Nodule, margin: int = 0) -> Array:
        """[slice, OA/HVV/HS, row, column] for each of `nodule.slice_indices`."""
        pixel = nodule.grid.spacing[1:]
        return np.stack(
            [self._cut_slice(nodule.hu[k], nodule.mask[k], pixel, margin) for k in nodule.slice_indices]
        )

    def pooling(self, nodule: Nodule) -> Pooling:
        """The paper's sum over slices, divided by their number so that thin slices do not inflate it."""
        areas = nodule.slice_areas
        # The label says less about a nodule's small end slices, so they are drawn less often.
        return Pooling(np.eye(len(areas)), np.ones(len(areas)), draws=np.sqrt(areas))

    def _cut_slice(self, hu: Array, mask: Array, pixel: Array, margin: int) -> Array:
        inside = np.argwhere(mask)
        low, high = inside.min(0), inside.max(0)
        center = (low + high) / 2
        side = (max((high - low + 1) * pixel) + 2 * self.border_mm) / pixel
        hvv_center, hvv_side = center, side
        if side.max() > self.hvv_window:
            hvv_center = low + self._fullest_window(mask[low[0] : high[0] + 1, low[1] : high[1] + 1])
            hvv_side = np.full(2, self.hvv_window)
        brightness = window(hu, self.window_hu)
        return np.stack(
            [
                cut_square(brightness, center, side, self.size, margin),
                cut_square(brightness * mask, hvv_center, hvv_side, self.size, margin),
                cut_square(mask, center, side, self.size, margin),
            ]
        )

    def _fullest_window(self, tight_mask: Array) -> Array:
        """The centre of the window with most nodule pixels; of equal ones, the most central."""
        side = self.hvv_window
        counts = np.pad(tight_mask, side)
        for axis in (0, 1):
            counts = sliding_window_view(counts, side, axis=axis).sum(-1)
        centers = np.argwhere(counts == counts.max()) - side + (side - 1) / 2
        return centers[np.linalg.norm(centers - centers.mean(0), axis=1).argmin()]
