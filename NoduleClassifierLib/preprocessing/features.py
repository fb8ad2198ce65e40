"""A nodule as some forty numbers about its size, shape, density and rim."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import ndimage

from NoduleClassifierLib.core.nodule import Nodule
from NoduleClassifierLib.core.volume import Array
from NoduleClassifierLib.preprocessing.pooling import Pooling


@dataclass(frozen=True)
class Features:
    """A network on these errs elsewhere than one on images does. Each is scaled to about 1."""

    kind: ClassVar[str] = "features"
    per_slice: ClassVar[bool] = False
    size: int = 46  # how many there are
    window_hu: tuple[float, float] = (-1000.0, 1000.0)
    percentiles: tuple[float, ...] = (5, 25, 50, 75, 95, 100)
    levels_hu: tuple[float, ...] = (-650.0, -450.0, -250.0, -50.0, 130.0, 300.0)
    rings_mm: tuple[float, ...] = (0.0, 1.5, 3.5, 6.5)
    ring_levels_hu: tuple[float, float] = (-720.0, -350.0)  # haze or spicules, and what it is attached to
    core_depth_mm: float = 1.5
    smoothing_mm: float = 0.5
    middle_slices: int = 5  # the most on which the rim and the outline are looked at
    widest_shown_mm: float = 30.0  # a wider one counts as this wide, since few masses were learned from

    def cut(self, nodule: Nodule, margin: int = 0) -> Array:
        """[1, feature]"""
        spacing, areas = nodule.grid.spacing, nodule.slice_areas
        large = nodule.slice_indices[areas >= 0.6 * areas.max()]
        middle = large[np.unique(np.linspace(0, len(large) - 1, self.middle_slices).round().astype(int))]
        _, rows, columns = nodule.grid.region(nodule.outline.grid.corners(), self.rings_mm[-1])
        hu = nodule.hu[middle, rows, columns].clip(*self.window_hu).astype(np.float32)
        smooth = ndimage.gaussian_filter(hu, (0, *(self.smoothing_mm / spacing[1:])))
        mask = nodule.mask[middle, rows, columns]
        outside_mm = np.stack([_signed_distances(plane, spacing[1:]) for plane in mask])
        whole = nodule.hu[nodule.slice_indices, rows, columns][
            nodule.mask[nodule.slice_indices, rows, columns]
        ]
        values = [
            *self._size(nodule),
            *_shape(mask, outside_mm, spacing[1:]),
            *self._density(whole.clip(*self.window_hu), smooth, outside_mm),
            *self._rim(smooth, outside_mm, spacing[1:]),
        ]
        return np.array([values], np.float32)

    def pooling(self, nodule: Nodule) -> Pooling:
        return Pooling(np.ones((1, 1)), np.ones(1), draws=np.ones(1))

    def _size(self, nodule: Nodule) -> list[float]:
        spacing, places = nodule.grid.spacing, np.argwhere(nodule.outline.voxels) * nodule.grid.spacing
        spread = np.cov(places, rowvar=False, bias=True) + np.diag(spacing**2 / 12)
        lengths = 4.5 * np.sqrt([*np.linalg.eigvalsh(spread[1:, 1:]), *np.linalg.eigvalsh(spread)])
        ball = np.cbrt(len(places) * nodule.grid.voxel_mm3 * 6 / np.pi)
        disc = np.sqrt(nodule.slice_areas.max() * spacing[1:].prod() * 4 / np.pi)
        sizes = np.array([*lengths, ball, disc]) / max(1, lengths[1] / self.widest_shown_mm)
        return [*np.log(sizes / 8), *np.log(lengths[[0, 2]] / lengths[[1, 4]]), np.log(spacing[0] / 2)]

    def _density(self, whole: Array, smooth: Array, outside_mm: Array) -> list[Any]:
        inside = smooth[outside_mm < 0]
        core = smooth[outside_mm <= max(-self.core_depth_mm, outside_mm.min())]
        hu = [*np.percentile(inside, self.percentiles), whole.mean(), whole.max(), core.mean(), core.min()]
        spreads = [inside.std(), core.std()]
        return [
            *np.divide(hu, 500),
            *np.divide(spreads, 200),
            *(np.mean(inside > level) for level in self.levels_hu),
        ]

    def _rim(self, smooth: Array, outside_mm: Array, pixel: Array) -> list[Any]:
        values: list[Any] = []
        for inner, outer in zip(self.rings_mm, self.rings_mm[1:], strict=False):
            ring = smooth[(outside_mm > inner) & (outside_mm <= outer)]
            ring = ring if ring.size else smooth.ravel()
            values += [np.median(ring) / 500, *(np.mean(ring > level) for level in self.ring_levels_hu)]
        slopes = np.hypot(*(ndimage.correlate1d(smooth, [-0.5, 0, 0.5], n + 1) / pixel[n] for n in range(2)))
        edge = slopes[np.abs(outside_mm) <= max(1.01 * pixel.max(), np.abs(outside_mm).min())]
        contrast = max(np.percentile(smooth[outside_mm < 0], 90) - np.percentile(smooth, 25), 50)
        return [
            *values,
            edge.mean() / 200,
            edge.std() / 100,
            3 * edge.mean() / contrast,
            slopes[outside_mm < 0].mean() / 200,
        ]


def _signed_distances(mask: Array, pixel: Array) -> Array:
    """From the outline, in millimetres. They are negative inside."""
    padded = np.pad(mask, 1)
    outside, inside = (ndimage.distance_transform_edt(side, pixel) for side in (~padded, padded))
    return (outside - inside)[1:-1, 1:-1]


def _shape(mask: Array, outside_mm: Array, pixel: Array) -> list[float]:
    """How far the outline is from a disc."""
    shapes = []
    for plane, distances in zip(mask, outside_mm, strict=True):
        radius = np.sqrt(plane.sum() * pixel.prod() / np.pi)
        edge = np.argwhere(plane & (distances >= -1.01 * pixel.max()))
        radii = np.linalg.norm((edge - np.argwhere(plane).mean(0)) * pixel, axis=1) / radius
        perimeter = len(edge) * pixel.mean() / (2 * np.pi * radius)
        shapes.append([3 * radii.std(), radii.max(), perimeter, -distances.min() / radius, radii.min()])
    return list(np.mean(shapes, axis=0))
