"""Runs the segmenters that release 0.1.0 trained, which look at slabs.

Its constants belong to that format.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import ndimage, special

from NoduleClassifierLib.core.marks import Prompt
from NoduleClassifierLib.core.nodule import Nodule
from NoduleClassifierLib.core.volume import LUNG_BELOW_HU, Array, Volume
from NoduleClassifierLib.inference.outlines import distances_mm, honouring, with_cavities
from NoduleClassifierLib.preprocessing.click_patch import ClickPatch

_GUESSES_MM = (14.0, 28.0, 45.0)  # of the nodule's size; the last only if the others find nothing
_TALLEST = 1.4  # times its width
_CLICK_TOLERANCE_MM = 2.0
_LEVELS = (0.5, 0.85, 0.15)  # of the chance of nodule: the outline, a tight one and a loose one
_SURE = 0.5
_EXTENT_PER_DEVIATION = 4.6
_RING_MM = 2.0
_LEAST_LUNG_IN_RING = 0.35
_FAINTEST_END = 0.1  # of the contrast of the nodule
_CERTAIN = 0.98
_LEAST_CONTRAST_HU = {True: 100.0, False: 200.0}  # by whether the network is certain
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

    @property
    def weight(self) -> float:
        return float((self.evidence.voxels - _SURE).clip(0).sum() * self.evidence.grid.voxel_mm3)

    @property
    def is_certain(self) -> bool:
        return bool(self.evidence.voxels.max() > _CERTAIN)

    def distance_mm(self, position: Array) -> float:
        found = np.argwhere(self.evidence.voxels >= _LEVELS[0])
        return float(distances_mm(found, self.evidence.grid, position).min())


@dataclass(frozen=True)
class SlabSegmenter:
    """`predict` maps a batch of `ClickPatch.cut` to logits."""

    patch: ClickPatch
    predict: Callable[[Array], Array]

    def outline(self, ct: Volume, prompt: Prompt) -> Nodule | None:
        if not (sighting := self._search(ct, prompt)):
            return None
        region = ct.grid.region(sighting.evidence.grid.corners(), _RING_MM)
        part = ct.crop(region)
        chances = sighting.evidence.resampled(part.grid).voxels
        levels = (float(np.interp(prompt.tightness, (-1, 1), (_LEVELS[2], _LEVELS[1]))), *_LEVELS[1:])
        found = [with_cavities(chances >= level) for level in levels]
        if not (slices := _slices_that_stand_out(found[0], part, sighting)):
            return None
        masks = np.zeros((len(_LEVELS), *ct.voxels.shape), bool)
        for mask, voxels in zip(masks, found, strict=True):
            mask[region][slices] = voxels[slices]
        mask, *others = (honouring(mask, ct.grid, prompt) for mask in masks)
        return Nodule(ct.voxels, mask, ct.affine, tuple(others)) if mask.any() else None

    def _search(self, ct: Volume, prompt: Prompt) -> _Sighting | None:
        """Closer looks click the core of what was found, so that the user's exact place stops mattering."""
        click, box = np.array(prompt.position), prompt.box_mm
        tolerance = min(box) / 2 if box else _CLICK_TOLERANCE_MM
        guesses = [np.array(box[::-1])] if box else _GUESSES_MM[:2]
        first = [self._look(ct, click, click, guess, tolerance) for guess in guesses]
        others = (self._look(ct, click, click, guess, tolerance) for guess in _GUESSES_MM[2:])
        # Up close, a part of a large nodule can pass for a small one.
        sighting = max(filter(None, first), key=lambda found: found.weight, default=None)
        sighting = sighting or next(filter(None, others), None)
        for closer_looks in range(_MOST_CLOSER_LOOKS):
            if sighting is None or (closer_looks >= _FEWEST_CLOSER_LOOKS and not sighting.cut_off):
                break
            extent = sighting.extent_mm * (_ZOOM_OUT if sighting.cut_off else 1)
            extent[0] = min(extent[0], _TALLEST * extent[1:].max())
            flips = _MIRRORED if closer_looks else _AS_IS
            closer = self._look(ct, sighting.core, sighting.center, extent, _CLICK_TOLERANCE_MM, flips)
            if closer is None and sighting.is_certain:
                break
            if closer and closer.distance_mm(click) > max(tolerance, sighting.distance_mm(click)):
                break  # it has drifted to something else
            sighting = closer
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


def _slices_that_stand_out(mask: Array, ct: Volume, sighting: _Sighting) -> slice | None:
    """The network may outline a piece of the chest wall or a shadow in clear lung.

    It also sees thin slices as thick slabs, and so may run on past the nodule's ends.
    """
    rows, columns = np.ceil(_RING_MM / ct.grid.spacing[1:]).astype(int)
    ring = ct.voxels[ndimage.maximum_filter(mask, (1, 2 * rows + 1, 2 * columns + 1)) & ~mask]
    lung = ring[ring < LUNG_BELOW_HU]
    if len(lung) <= _LEAST_LUNG_IN_RING * len(ring):
        return None
    above_lung = ct.voxels - np.median(lung)
    contrast = np.percentile(above_lung[mask], 75)
    shown = np.flatnonzero((above_lung - _FAINTEST_END * contrast).sum(axis=(1, 2), where=mask) > 0)
    if contrast < _LEAST_CONTRAST_HU[sighting.is_certain] or not shown.size:
        return None
    return slice(shown[0], shown[-1] + 1)


def _clicked_part(chances: Volume, click: Array, tolerance_mm: float) -> _Sighting | None:
    """The connected part of the network's answer that lies at the click."""
    grid = chances.grid
    parts, _ = ndimage.label(chances.voxels >= _LEVELS[0])
    found = np.argwhere(parts)
    distances = distances_mm(found, grid, click)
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
