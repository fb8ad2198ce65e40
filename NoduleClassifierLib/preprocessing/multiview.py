"""The multi-view volume of a nodule (Kang et al., PLoS ONE 2017)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from NoduleClassifierLib.core.nodule import Nodule
from NoduleClassifierLib.core.volume import Array
from NoduleClassifierLib.preprocessing.pooling import Pooling
from NoduleClassifierLib.preprocessing.squares import cut_square, window


@dataclass(frozen=True)
class MultiViewVolume:
    """Views of several widths around the nodule's centre, as the channels of one volume."""

    kind: ClassVar[str] = "multiview"
    per_slice: ClassVar[bool] = False

    views: tuple[int, ...] = (40, 50, 60)
    size: int = 50
    depth: int = 6
    # Views count pixels of this size, LIDC's median, so that they cover the same anatomy on any scan.
    pixel_mm: float = 0.7
    window_hu: tuple[float, float] = (-1000.0, 800.0)

    def cut(self, nodule: Nodule, margin: int = 0) -> Array:
        """[1, view, slice, row, column]. A nodule with too few slices is filled up with zeros."""
        center = np.argwhere(nodule.mask).mean(0)[1:]
        scale = self.pixel_mm / nodule.grid.spacing[1:]
        total = self.size + 2 * margin
        volume = np.zeros((1, len(self.views), self.depth, total, total), np.float32)
        slices = nodule.slice_indices
        for place, k in enumerate(slices[spread_evenly(len(slices), self.depth)]):
            brightness = window(nodule.hu[k], self.window_hu)
            for channel, view in enumerate(self.views):
                volume[0, channel, place] = cut_square(brightness, center, view * scale, self.size, margin)
        return volume

    def pooling(self, nodule: Nodule) -> Pooling:
        return Pooling(np.ones((1, 1)), np.ones(1), draws=np.ones(1))


def spread_evenly(available: int, wanted: int) -> Array:
    """The first slice, the last, and those at even steps between them."""
    return np.linspace(0, available - 1, min(available, wanted)).round().astype(int)
