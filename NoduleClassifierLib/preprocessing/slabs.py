"""What the default model sees: axial slabs of one thickness, in a fixed field and zoomed to the nodule."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from NoduleClassifierLib.core.nodule import Nodule
from NoduleClassifierLib.core.volume import Array
from NoduleClassifierLib.preprocessing.pooling import Pooling
from NoduleClassifierLib.preprocessing.squares import cut_square, window


@dataclass(frozen=True)
class Slabs:
    """Places and zoom follow the mask's moments, which a few voxels more or less hardly move."""

    kind: ClassVar[str] = "slabs"
    per_slice: ClassVar[bool] = True

    size: int = 48
    field_mm: float = 40.0
    border_mm: float = 3.0  # around the nodule, within the middle `close_up_share` of the zoomed view
    slab_mm: float = 2.0
    most_slabs: int = 12
    window_hu: tuple[float, float] = (-1000.0, 1000.0)
    close_up_share: float = 2 / 3  # of a patch's side
    native_slice_slack: float = 1.15  # slices up to this much thinner than a slab are used as they are
    diameter_per_deviation: float = 4.5  # of a ball
    area_power: float = 1.5  # readers judge a nodule by its large slices
    widest_shown_mm: float | None = (
        26.0  # a wider one is shown from farther away, so that its edge stays in view
    )

    def cut(self, nodule: Nodule, margin: int = 0) -> Array:
        """[slab, image/mask/zoomed image/zoomed mask, row, column]"""
        slices, pixel = nodule.slice_indices, nodule.grid.spacing[1:]
        mask = nodule.mask[slices]
        inside = np.argwhere(mask)[:, 1:]
        deviation_mm = np.sqrt(np.linalg.eigvalsh(np.cov(inside * pixel, rowvar=False, bias=True))[-1])
        width_mm = self.diameter_per_deviation * deviation_mm
        farther = max(1.0, width_mm / self.widest_shown_mm) if self.widest_shown_mm else 1.0
        zoomed_mm = (width_mm + 2 * self.border_mm * farther) / self.close_up_share
        _, shares = self._slabs(nodule)
        image = window(np.tensordot(shares, nodule.hu[slices], 1), self.window_hu)
        planes = np.stack([image, np.tensordot(shares, mask, 1)], axis=1)
        sides = (self.field_mm * farther / pixel, zoomed_mm / pixel)
        return np.hstack([cut_square(planes, inside.mean(0), side, self.size, margin) for side in sides])

    def pooling(self, nodule: Nodule) -> Pooling:
        """A slice between two slabs' centres is interpolated."""
        centers, _ = self._slabs(nodule)
        weights = nodule.slice_areas**self.area_power
        places = np.arange(len(weights))
        to_slices = np.transpose([np.interp(places, centers, slab) for slab in np.eye(len(centers))])
        return Pooling(to_slices, weights, draws=weights @ to_slices)

    def _slabs(self, nodule: Nodule) -> tuple[Array, Array]:
        """Their centres among the nodule's slices, and [slab, slice]: each slice's share in them."""
        areas, width = nodule.slice_areas, self.slab_mm / nodule.grid.spacing[0]
        places = np.arange(len(areas))
        middle = np.average(places, weights=areas)
        if native := width < self.native_slice_slack:
            middle, width = np.rint(middle), 1
        step = max(width, len(areas) / self.most_slabs)
        centers = middle + step * np.arange(-self.most_slabs, self.most_slabs + 1)
        centers = centers[np.abs(centers - places.mean()).round(3) < len(areas) / 2]
        centers = np.rint(centers) if native else centers
        overlap = np.clip((width + 1) / 2 - np.abs(places - centers[:, None]), 0, 1)
        return centers, (overlap / overlap.sum(axis=1, keepdims=True)).astype(np.float32)
