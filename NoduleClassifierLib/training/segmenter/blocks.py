"""A training nodule's block on the training device, and the places in it that a reader might click."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from NoduleClassifierLib.core.nodule import Nodule
from NoduleClassifierLib.core.volume import AIR_HU, LUNG_BELOW_HU, Array
from NoduleClassifierLib.inference.outlines import with_cavities
from NoduleClassifierLib.preprocessing.click_cube import ClickCube, sampling
from NoduleClassifierLib.training.augmentation import chance, on_device_of, uniform

VESSEL, LUNG, WALL = range(3)  # the kinds of miss
_MISSES_KEPT = 48  # of each kind
_MISS_CLEARANCE_MM, _BORDER_CLEARANCE_MM, _NEIGHBOURHOOD_MM = 4.0, 8.0, 15.0
_FAINT_BELOW_HU, _CLEAR_LUNG_BELOW_HU = -480.0, -550.0
_WALL_CROWDING = 0.45  # the share of tissue around a place, from which it is no vessel
_REAL_DEPTH_MM = 5.0  # above and below the nodule
_NEAREST_MIRROR_MM = 10.0
_THICK_SLICE_GAIN = 1.6  # readers outline a nodule on a slice that it fills only in part


@dataclass(frozen=True)
class Places:
    """Indices in a block, and how likely each is to be drawn."""

    indices: Array
    weights: Tensor

    def draw(self, power: float = 1.0) -> Array:
        return self.indices[int(torch.multinomial(self.weights**power, 1))].astype(float)


@dataclass(frozen=True)
class TrainingBlock:
    hu: Tensor
    mask: Tensor
    spacing: Array
    inside: Places  # weighted by their depth in the outline
    misses: tuple[Places, ...]  # by kind
    core: Array  # the nodule's voxel that is nearest to its centre
    bounds: Array  # its first and its last index
    span_mm: float
    is_faint: bool
    is_free_standing: bool
    has_surroundings: bool  # else the block ends where the nodule does

    @classmethod
    def of(cls, nodule: Nodule, others: Array | None, cube: ClickCube, device: torch.device) -> Self:
        """`others` marks the findings near it, which are neither this nodule nor a miss."""
        mask, spacing = with_cavities(nodule.mask), nodule.grid.spacing
        voxels = np.argwhere(mask)
        bounds = np.array([voxels.min(0), voxels.max(0)])
        tight = np.pad(mask[tuple(map(slice, bounds[0], bounds[1] + 1))], 1)
        depth = ndimage.distance_transform_edt(tight, spacing)[tight]
        ring = nodule.hu[ndimage.maximum_filter(mask, (1, 7, 7)) & ~ndimage.maximum_filter(mask, (1, 5, 5))]
        beyond_mm = min(bounds[0, 0], len(mask) - 1 - bounds[1, 0]) * spacing[0]
        return cls(
            torch.from_numpy(nodule.hu).to(device),
            torch.from_numpy(mask).to(device),
            spacing,
            Places(voxels.astype(np.int16), torch.from_numpy(depth).float()),
            _misses(nodule.hu, mask if others is None else mask | others, spacing),
            voxels[np.linalg.norm((voxels - voxels.mean(0)) * spacing, axis=1).argmin()].astype(float),
            bounds,
            cube.span_mm(voxels * spacing),
            is_faint=bool(np.median(nodule.hu[nodule.mask]) < _FAINT_BELOW_HU),
            is_free_standing=bool((ring > _CLEAR_LUNG_BELOW_HU).sum() < 0.15 * ring.size),
            has_surroundings=bool(beyond_mm >= _REAL_DEPTH_MM or len(mask) * spacing[0] > 45),
        )

    def sample(
        self, center: Array, voxel_mm: Array, shape: tuple[int, ...], thickness_mm: float = 0.0
    ) -> tuple[Tensor, Tensor, Tensor]:
        """HU and mask around an index, and how much of each slice the block holds.

        Beyond the block lies air, as beyond a scan, or else its mirror image. The mirrors stand at random, so
        that they do not tell where the nodule is.
        """
        is_mirrored, steps, shares = chance(0.8), voxel_mm / self.spacing, []
        for axis, (count, wanted) in enumerate(zip(self.hu.shape, shape, strict=True)):
            reach = int(steps[axis] * wanted / 2 + 2 * thickness_mm / self.spacing[axis]) + 3
            line = np.arange(int(center[axis]) - reach, int(center[axis]) + reach + 1)
            places = center[axis] - line[0] + steps[axis] * (np.arange(wanted) - (wanted - 1) / 2)
            thickness = thickness_mm / self.spacing[0] if axis == 0 else 0
            weights = through_slices(places, steps[axis], len(line), thickness)
            real = line[:, None] == np.arange(count)
            shown = real
            if is_mirrored and (axis or self.has_surroundings):
                shown = self._mirrored(line, axis, center[axis])[:, None] == np.arange(count)
            shares.append((weights @ shown.astype(np.float32), weights @ real.astype(np.float32)))
        hu = weighted(self.hu, [shown for shown, _ in shares], AIR_HU)
        mask = weighted(self.mask, [real for _, real in shares], 0.0)
        if thickness_mm > self.spacing[0]:
            mask = (mask * _THICK_SLICE_GAIN).clamp(max=1)
        return hu, mask, on_device_of(hu, shares[0][0].sum(1))[:, None, None]

    def _mirrored(self, line: Array, axis: int, center: float) -> Array:
        last = self.hu.shape[axis] - 1
        reaches = (uniform(1, 4, 2).numpy() * _NEAREST_MIRROR_MM + self.span_mm / 2) / self.spacing[axis]
        low = int(max(0, min(center - reaches[0], self.bounds[0, axis] - 4)))
        high = int(min(last, max(center + reaches[1], self.bounds[1, axis] + 4)))
        return high - np.abs((line - low) % max(2 * (high - low), 1) - (high - low))


def through_slices(places: Array, step: float, count: int, thickness: float) -> Array:
    """`sampling`, by way of slices of this many voxels if those are thicker."""
    if thickness <= 1:
        return sampling(places, step, count)
    slices = np.arange(float(uniform(0, min(thickness, count))), count, thickness)
    to_cube = sampling((places - slices[0]) / thickness, step / thickness, len(slices))
    return to_cube @ sampling(slices, thickness, count)


def weighted(voxels: Tensor, shares: list[Array], fill: float) -> Tensor:
    used = [np.flatnonzero(weights.any(0)) for weights in shares]
    spans = tuple(slice(places[0], places[-1] + 1) if places.size else slice(0, 1) for places in used)
    slices, rows, columns = (
        on_device_of(voxels, weights[:, span]) for weights, span in zip(shares, spans, strict=True)
    )
    return torch.tensordot(slices, rows @ (voxels[spans].float() - fill) @ columns.T, 1) + fill


def _misses(hu: Array, findings: Array, spacing: Array) -> tuple[Places, ...]:
    """Thick vessels are drawn most, since they look most like nodules."""

    def voxels(mm: float) -> list[int]:
        return (2 * np.rint(mm / spacing / 2).astype(int) + 1).tolist()

    clear = np.zeros(hu.shape, bool)
    borders = np.minimum(np.rint(_BORDER_CLEARANCE_MM / spacing).astype(int), (np.array(hu.shape) - 1) // 2)
    clear[tuple(slice(border, n - border) for border, n in zip(borders, hu.shape, strict=True))] = True
    clear &= ~ndimage.maximum_filter(findings, voxels(2 * _MISS_CLEARANCE_MM))
    dense = hu > LUNG_BELOW_HU
    crowding = ndimage.uniform_filter(dense.astype(np.float32), voxels(_NEIGHBOURHOOD_MM))
    smooth = ndimage.uniform_filter(hu.clip(-1000, 100).astype(np.float32), voxels(2.5))
    weights = {
        VESSEL: ((hu > _CLEAR_LUNG_BELOW_HU) & (crowding <= _WALL_CROWDING)) * (smooth + 800).clip(0) ** 2,
        LUNG: (smooth < -700) * 1.0,
        WALL: (dense & (crowding > _WALL_CROWDING)) * (1.2 - crowding),
    }
    kinds, random = [], np.random.default_rng(0)
    for weight in weights.values():
        places = np.flatnonzero(clear & (weight > 0))
        if places.size:
            chances = weight.flat[places].astype(float)
            places = random.choice(places, _MISSES_KEPT, p=chances / chances.sum())
        kinds.append(Places(np.transpose(np.unravel_index(places, hu.shape)), torch.ones(len(places))))
    return tuple(kinds)
