"""Made-up slices above and below a nodule, for blocks that end where their nodule does.

Any single way of making them would be a shortcut to the nodule's end, so several are mixed: the
block's own slices mirrored and drifting, another patient's lung beyond the end or throughout, and
another patient's vessels running on through the nodule. A faint trace of the nodule reaches past
its end, as it does in a real scan.
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from NoduleClassifierLib.core.nodule import Nodule
from NoduleClassifierLib.core.volume import AIR_HU, Array
from NoduleClassifierLib.training.augmentation import chance, uniform
from NoduleClassifierLib.training.scanner_simulation import blur
from NoduleClassifierLib.training.segmenter.hard_cases import (
    as_ground_glass,
    halo,
    with_cavity,
    with_neighbour,
)

_CLEAR_LUNG_BELOW_HU = -550.0
_TYPICAL_LUNG_HU = -830.0
_GROUND_GLASS_BELOW_HU, _SOLID_ABOVE_HU = -480.0, -300.0  # a nodule's median
_LARGE_RADIUS_PX = 8.0
_HALO_PX = 2.5
_DRIFT = 0.35  # millimetres sideways for each millimetre past the end
_LONGEST_DRIFT_MM = 5.0
_DONOR_SHIFT_PX = 22.0
_ALL_LAYERS, _CLEARED = slice(3), slice(1, 2)


@dataclass(frozen=True)
class Block:
    """A training nodule. `layers` is [slice, HU / HU without the nodule / mask, row, column]."""

    layers: Tensor
    spacing: Array
    free_standing: bool
    median_hu: float
    center: Tensor  # an index
    radius_px: float

    @property
    def faint(self) -> bool:
        return self.median_hu < _GROUND_GLASS_BELOW_HU

    @property
    def large(self) -> bool:
        return self.radius_px > _LARGE_RADIUS_PX

    @classmethod
    def of(cls, nodule: Nodule) -> "Block":
        nearby = ndimage.maximum_filter1d(nodule.mask, 3, axis=0)
        cleared = np.stack(
            [_paint_out(*planes) for planes in zip(nodule.hu, nodule.mask, nearby, strict=True)]
        )
        grown = [ndimage.maximum_filter(nodule.mask, (1, size, size)) for size in (5, 7)]
        ring = nodule.hu[grown[1] & ~grown[0]]
        layers = torch.from_numpy(np.stack([nodule.hu, cleared, nodule.mask], axis=1).astype(np.int16))
        return cls(
            layers,
            nodule.grid.spacing,
            free_standing=bool((ring > _CLEAR_LUNG_BELOW_HU).sum() < 0.15 * ring.size),
            median_hu=float(np.median(nodule.hu[nodule.mask])),
            center=torch.from_numpy(np.argwhere(nodule.mask).mean(0)).float(),
            radius_px=float(np.sqrt(nodule.mask.sum(axis=(1, 2)).max() / np.pi)),
        )

    def sample(self, slices: Tensor, pixels: Tensor, layers: slice = _ALL_LAYERS) -> Tensor:
        """The layers at `pixels` [slice, row, column, 2], mirrored where they lie beyond the block."""
        last = len(self.layers) - 1
        mirrored = last - (slices % max(2 * last, 1) - last).abs()
        unit = (2 * pixels + 1) / torch.tensor(self.layers.shape[2:]) - 1
        planes = self.layers[:, layers].index_select(0, mirrored).float()
        return functional.grid_sample(planes, unit.flip(-1), "bilinear", "reflection", align_corners=False)


def continued(block: Block, donor: Block | None, slices: Tensor, pixels: Tensor) -> tuple[Tensor, Tensor]:
    """HU and mask of consecutive `slices`, which may lie beyond the block, at `pixels` [row, column, 2].

    Without a donor, all that lies around the nodule runs on.
    """
    past = (slices - slices.clamp(0, len(block.layers) - 1)).view(-1, 1, 1)
    real = past == 0
    hu, cleared, mask = block.sample(slices, pixels + _drift(block, past, pixels.shape[:2])).unbind(1)
    mask = mask * real
    if block.median_hu > _SOLID_ABOVE_HU and chance(0.22 if block.large else 0.06):
        hu = as_ground_glass(hu, cleared, mask)
    elif block.large and chance(0.12):
        hu = with_cavity(hu, mask)
    trace = _trace(hu - cleared, mask, past.flatten(), block.spacing[0])
    hu = torch.where(real, hu, cleared)

    way = float(uniform(0, 1))
    if way < 0.1:  # the scan itself ends here
        return torch.where(real, hu, AIR_HU), mask
    if donor and way < 0.76:
        other = _donor_lung(donor, block, slices, pixels)
        clear_of_donor = (other * mask).sum() < -650 * mask.sum()
        if way < 0.26:
            hu = torch.where(real, hu, other)
        elif way < 0.54 and clear_of_donor and block.free_standing:
            hu = other + halo(mask) * (hu - other).relu()
        elif clear_of_donor:
            hu = torch.minimum(torch.maximum(hu, other), hu + (other - _TYPICAL_LUNG_HU - 50).relu())
    if donor and donor.free_standing and chance(0.25):
        hu = with_neighbour(hu, mask, *_donor_nodule(donor, block, slices, pixels))
    return torch.minimum(hu + trace, hu.clamp(min=0)), mask


def _paint_out(hu: Array, mask: Array, nearby: Array) -> Array:
    """Fill the nodule and its halo with the lung beside it, and leave any wall that it touches."""
    if not nearby.any() or nearby.all():
        return hu
    hole = ndimage.distance_transform_edt(~nearby) <= _HALO_PX
    lung = ~hole & (hu < _CLEAR_LUNG_BELOW_HU)
    if not lung.any():
        return np.where(mask, _TYPICAL_LUNG_HU, hu)
    outside = ndimage.distance_transform_edt(hole, return_distances=False, return_indices=True)
    edge = ndimage.distance_transform_edt(~lung, return_distances=False, return_indices=True)
    opposite = np.clip(2 * edge - np.indices(hu.shape), 0, np.array(hu.shape)[:, None, None] - 1)
    source = np.where(lung[tuple(opposite)], opposite, edge)
    return np.where(mask | (hole & lung[tuple(outside)]), hu[tuple(source)], hu)


def _drift(block: Block, past: Tensor, shape: torch.Size) -> Tensor:
    field = functional.interpolate(torch.randn(1, 2, 3, 3), shape, mode="bilinear").permute(0, 2, 3, 1)
    distance = (past * block.spacing[0]).clamp(-_LONGEST_DRIFT_MM, _LONGEST_DRIFT_MM)
    return field * distance[..., None] * (_DRIFT / block.spacing[1])


def _trace(contrast: Tensor, mask: Tensor, past: Tensor, thickness_mm: float) -> Tensor:
    """The end slices' share of the nodule, fading with distance. Thin slices keep more of it."""
    real = (past == 0).nonzero()[:, 0]
    ends = real[[0, -1]]
    shares = uniform(0, 0.6 if thickness_mm < 1.1 else 0.45 if thickness_mm < 1.9 else 0.3, 2)
    side = (past > 0).long()
    fade = shares[side] ** (past.abs() ** 1.5) * (past != 0)
    return blur(contrast[ends].relu() * halo(mask[ends]))[side] * fade[:, None, None]


def _donor_lung(donor: Block, block: Block, slices: Tensor, pixels: Tensor) -> Tensor:
    center = torch.tensor(donor.layers.shape[2:]) / 2 + uniform(-_DONOR_SHIFT_PX, _DONOR_SHIFT_PX, 2)
    moved = (pixels - pixels.mean(dim=(0, 1)) + center).expand(len(slices), -1, -1, -1)
    own_slices = slices * _stride(donor, block) + torch.randint(len(donor.layers), ())
    return donor.sample(own_slices, moved, _CLEARED)[:, 0]


def _donor_nodule(donor: Block, block: Block, slices: Tensor, pixels: Tensor) -> tuple[Tensor, Tensor]:
    """HU and mask of the donor, placed just beside the block's nodule."""
    distance = block.radius_px + donor.radius_px + uniform(0.5, 5)
    place = block.center[1:] + distance * functional.normalize(torch.randn(2), dim=0)
    moved = (pixels - place + donor.center[1:]).expand(len(slices), -1, -1, -1)
    own_slices = ((slices - block.center[0]) * _stride(donor, block) + donor.center[0]).round().long()
    hu, _, mask = donor.sample(own_slices, moved).unbind(1)
    return hu, mask * ((own_slices >= 0) & (own_slices < len(donor.layers)))[:, None, None]


def _stride(donor: Block, block: Block) -> int:
    return max(1, round(block.spacing[0] / donor.spacing[0]))
