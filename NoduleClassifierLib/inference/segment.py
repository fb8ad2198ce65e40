"""From a click or a box to an outline, by looking again at the zoom that suits the nodule."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage, special

from NoduleClassifierLib.core.errors import InputError, Status
from NoduleClassifierLib.core.roi import Box, Point, as_position
from NoduleClassifierLib.core.volume import LUNG_BELOW_HU, Array, Grid, Volume
from NoduleClassifierLib.preprocessing.click_patch import ClickPatch

_OTHER_GUESSES_MM = (8.0, 45.0)
_CLICK_TOLERANCE_MM = 2.5
_EDGE = 0.5
_RING_MM = 2.0
_LEAST_LUNG_IN_RING = 0.3  # 99.5% of the training nodules sampled have this much
_MOST_CLOSER_LOOKS = 3
_ZOOM_OUT = 1.4
_AS_IS: tuple[tuple[int, ...], ...] = ((),)
_MIRRORED = ((), (1, 2, 3))  # axes of [channel, slice, row, column]


@dataclass(frozen=True)
class _Sighting:
    evidence: Volume  # the chance of nodule, in and just around the clicked part
    center: Array
    extent_mm: Array
    cut_off: bool


@dataclass(frozen=True)
class Segmenter:
    """`predict` maps a batch of `ClickPatch.cut` to logits, with ONNX Runtime or with torch."""

    patch: ClickPatch
    predict: Callable[[Array], Array]

    def outline(self, ct: Volume, roi: Point | Box) -> Array:
        """The nodule's mask on the CT's axial grid."""
        mask = np.zeros(ct.voxels.shape, bool)
        if isinstance(roi, Box):
            roi = _at_least_one_voxel(roi, ct.grid)
        if sighting := self._search(ct, roi):
            mask = sighting.evidence.mask_on(ct.grid, level=_EDGE).voxels
        if isinstance(roi, Box):
            mask[mask] = roi.contains(ct.grid.to_lps(np.argwhere(mask)))
        if not mask.any() or not _borders_on_lung(Volume(mask, ct.affine), ct):
            raise InputError(
                "No nodule was found there. Click inside the nodule, or outline it as a segment.",
                Status.NO_NODULE,
            )
        return mask

    def _search(self, ct: Volume, roi: Point | Box) -> _Sighting | None:
        first = np.ptp(roi.corners(), axis=0)[::-1] if isinstance(roi, Box) else self.patch.first_guess_mm
        looks = (self._look(ct, roi, _click(roi), guess, _AS_IS) for guess in (first, *_OTHER_GUESSES_MM))
        sighting = next(filter(None, looks), None)
        for closer_looks in range(_MOST_CLOSER_LOOKS):
            if sighting is None or (closer_looks and not sighting.cut_off):
                break
            extent = sighting.extent_mm * (_ZOOM_OUT if sighting.cut_off else 1)
            sighting = self._look(ct, roi, sighting.center, extent, _MIRRORED)
        return sighting

    def _look(
        self,
        ct: Volume,
        roi: Point | Box,
        center: Array,
        extent_mm: Array | float,
        flips: tuple[tuple[int, ...], ...],
    ) -> _Sighting | None:
        grid = self.patch.grid(ct.grid, ct.grid.to_index(center), extent_mm)
        patch = self.patch.cut(ct, grid, _click(roi))
        logits = self.predict(np.stack([np.flip(patch, axes) for axes in flips]))
        views = [np.flip(view, axes)[0] for view, axes in zip(special.expit(logits), flips, strict=True)]
        return _clicked_part(Volume(np.mean(views, axis=0), grid.affine), roi)


def _click(roi: Point | Box) -> Array:
    return np.array(roi.center if isinstance(roi, Box) else roi.position)


def _borders_on_lung(mask: Volume, ct: Volume) -> bool:
    """The network has seen few clicks on the chest wall or mediastinum, and may outline something there."""
    region = ct.grid.region(mask.trimmed().grid.corners(), _RING_MM)
    inside, (rows, columns) = mask.voxels[region], np.ceil(_RING_MM / ct.grid.spacing[1:]).astype(int)
    ring = ndimage.maximum_filter(inside, (1, 2 * rows + 1, 2 * columns + 1)) & ~inside
    return bool((ct.voxels[region][ring] < LUNG_BELOW_HU).sum() >= _LEAST_LUNG_IN_RING * ring.sum())


def _at_least_one_voxel(box: Box, grid: Grid) -> Box:
    voxel = np.abs(box.axes) @ grid.spacing[::-1]
    return replace(box, size=as_position(np.maximum(box.size, voxel)))


def _clicked_part(chances: Volume, roi: Point | Box) -> _Sighting | None:
    """The connected part of the network's answer that lies at the click."""
    grid = chances.grid
    distance = np.linalg.norm(grid.positions() - _click(roi), axis=-1)
    tolerance = min(roi.size) / 2 if isinstance(roi, Box) else _CLICK_TOLERANCE_MM
    parts, _ = ndimage.label(chances.voxels >= _EDGE)
    to_nodule = np.where(parts > 0, distance, np.inf)
    if to_nodule.min() > distance.min() + tolerance:
        return None
    part = parts == parts.flat[to_nodule.argmin()]
    rim = ndimage.maximum_filter(part, 3) & (parts == 0)
    evidence = Volume(np.where(part | rim, chances.voxels, 0), chances.affine).trimmed()
    inside = np.argwhere(part)
    low, high = inside.min(0), inside.max(0)
    return _Sighting(
        evidence=evidence,
        center=grid.to_lps((low + high) / 2),
        extent_mm=(high - low + 1) * grid.spacing,
        cut_off=bool((low == 0).any() or (high + 1 == grid.shape).any()),
    )
