"""From a click or a box to an outline, by looking again at the zoom that suits the nodule."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage, special

from NoduleClassifierLib.core.errors import InputError, Status
from NoduleClassifierLib.core.nodule import Nodule
from NoduleClassifierLib.core.roi import NO_NODULE, Box, Point, as_position
from NoduleClassifierLib.core.volume import LUNG_BELOW_HU, Array, Grid, Volume
from NoduleClassifierLib.preprocessing.click_patch import ClickPatch

_OTHER_GUESSES_MM = (8.0, 45.0)
_CLICK_TOLERANCE_MM = 2.0
_LEVELS = (0.5, 0.85, 0.15)  # of the chance of nodule: the outline, a tight one and a loose one
_EXTENT_PER_DEVIATION = 4.6
_RING_MM = 2.0
_LEAST_LUNG_IN_RING = 0.3  # 99.5% of the training nodules sampled have this much
_FEWEST_CLOSER_LOOKS, _MOST_CLOSER_LOOKS = 2, 4
_ZOOM_OUT = 1.4
_AS_IS: tuple[tuple[int, ...], ...] = ((),)
_MIRRORED = ((), (1, 2, 3))  # axes of [channel, slice, row, column]


@dataclass(frozen=True)
class _Sighting:
    evidence: Volume  # the chance of nodule, in and just around the clicked part
    center: Array
    extent_mm: Array
    core: Array
    cut_off: bool


@dataclass(frozen=True)
class Segmenter:
    """`predict` maps a batch of `ClickPatch.cut` to logits, with ONNX Runtime or with torch."""

    patch: ClickPatch
    predict: Callable[[Array], Array]

    def outline(self, ct: Volume, roi: Point | Box) -> Nodule:
        """The nodule on the CT's axial grid, with a tighter and a looser outline too."""
        if isinstance(roi, Box):
            roi = _at_least_one_voxel(roi, ct.grid)
        masks = np.zeros((len(_LEVELS), *ct.voxels.shape), bool)
        if sighting := self._search(ct, roi):
            region = ct.grid.region(sighting.evidence.grid.corners(), _RING_MM)
            part = ct.crop(region)
            chances = sighting.evidence.resampled(part.grid).voxels
            within = roi.contains(part.grid.positions()) if isinstance(roi, Box) else True
            for mask, level in zip(masks, _LEVELS, strict=True):
                mask[region] = with_cavities(chances >= level) & within
            if masks[0][region].any() and _borders_on_lung(masks[0][region], part):
                return Nodule(ct.voxels, masks[0], ct.affine, tuple(masks[1:]))
        raise InputError(NO_NODULE, Status.NO_NODULE)

    def _search(self, ct: Volume, roi: Point | Box) -> _Sighting | None:
        """Closer looks click the core of what was found, so that the user's exact place stops mattering."""
        click = np.array(roi.center if isinstance(roi, Box) else roi.position)
        first = np.ptp(roi.corners(), axis=0)[::-1] if isinstance(roi, Box) else self.patch.first_guess_mm
        tolerance = min(roi.size) / 2 if isinstance(roi, Box) else _CLICK_TOLERANCE_MM
        looks = (self._look(ct, click, click, guess, tolerance) for guess in (first, *_OTHER_GUESSES_MM))
        sighting = next(filter(None, looks), None)
        for closer_looks in range(_MOST_CLOSER_LOOKS):
            if sighting is None or (closer_looks >= _FEWEST_CLOSER_LOOKS and not sighting.cut_off):
                break
            extent = sighting.extent_mm * (_ZOOM_OUT if sighting.cut_off else 1)
            flips = _MIRRORED if closer_looks else _AS_IS
            sighting = self._look(ct, sighting.core, sighting.center, extent, _CLICK_TOLERANCE_MM, flips)
        return sighting

    def _look(
        self,
        ct: Volume,
        click: Array,
        center: Array,
        extent_mm: Array | float,
        tolerance_mm: float,
        flips: tuple[tuple[int, ...], ...] = _AS_IS,
    ) -> _Sighting | None:
        grid = self.patch.grid(ct.grid, ct.grid.to_index(center), extent_mm)
        patch = self.patch.cut(ct, grid, click)
        logits = self.predict(np.stack([np.flip(patch, axes) for axes in flips]))
        views = [np.flip(view, axes)[0] for view, axes in zip(special.expit(logits), flips, strict=True)]
        return _clicked_part(Volume(np.mean(views, axis=0), grid.affine), click, tolerance_mm)


def with_cavities(mask: Array) -> Array:
    """A cavity is part of its nodule. One that opens in another slice counts too."""
    return ndimage.binary_fill_holes(mask, axes=(1, 2))


def _borders_on_lung(mask: Array, ct: Volume) -> bool:
    """The network has seen little of the chest wall and mediastinum, and may outline something there."""
    rows, columns = np.ceil(_RING_MM / ct.grid.spacing[1:]).astype(int)
    ring = ndimage.maximum_filter(mask, (1, 2 * rows + 1, 2 * columns + 1)) & ~mask
    return bool((ct.voxels[ring] < LUNG_BELOW_HU).sum() >= _LEAST_LUNG_IN_RING * ring.sum())


def _at_least_one_voxel(box: Box, grid: Grid) -> Box:
    voxel = np.abs(box.axes) @ grid.spacing[::-1]
    return replace(box, size=as_position(np.maximum(box.size, voxel)))


def _clicked_part(chances: Volume, click: Array, tolerance_mm: float) -> _Sighting | None:
    """The connected part of the network's answer that lies at the click."""
    grid = chances.grid
    parts, _ = ndimage.label(chances.voxels >= _LEVELS[0])
    found = np.argwhere(parts)
    beyond_voxel = np.maximum(np.abs(found - grid.to_index(click)) - 0.5, 0)
    distances = np.linalg.norm(beyond_voxel * grid.spacing, axis=1)
    if distances.min(initial=np.inf) > tolerance_mm:
        return None
    part = parts == parts[tuple(found[distances.argmin()])]
    rim = ndimage.maximum_filter(part, 3) & (parts == 0)
    evidence = Volume(np.where(part | rim, chances.voxels, 0), chances.affine).trimmed()
    inside = np.argwhere(part)
    low, high = inside.min(0), inside.max(0)
    # Moments move smoothly with the answer, where the bounds jump by voxels.
    weights = chances.voxels[part] - _LEVELS[0] + 0.01
    middle = np.average(inside, axis=0, weights=weights)
    deviation = np.sqrt(np.average((inside - middle) ** 2, axis=0, weights=weights) + 1 / 12)
    nearest = inside[np.linalg.norm((inside - middle) * grid.spacing, axis=1).argmin()]
    core = middle if np.abs(nearest - middle).max() <= 0.5 else nearest
    return _Sighting(
        evidence=evidence,
        center=grid.to_lps(middle),
        extent_mm=_EXTENT_PER_DEVIATION * deviation * grid.spacing,
        core=grid.to_lps(core),
        cut_off=bool((low == 0).any() or (high + 1 == grid.shape).any()),
    )
