"""Rare kinds of nodule, made from common ones. Tensors are [slice, row, column]."""

import torch
from torch import Tensor
from torch.nn import functional

from NoduleClassifierLib.training.augmentation import uniform
from NoduleClassifierLib.training.scanner_simulation import blur

_CAVITY_HU, _LUNG_HU = -930.0, -850.0


def halo(mask: Tensor) -> Tensor:
    """A mask with the blur around its nodule."""
    return (3 * smoothed(mask)).clamp(max=1)


def smoothed(voxels: Tensor) -> Tensor:
    """[..., slice, row, column], blurred along all three."""
    return blur(blur(voxels).transpose(-3, -2)).transpose(-3, -2)


def moved_into(lung: Tensor, hu: Tensor, mask: Tensor) -> Tensor:
    """The nodule, in other surroundings."""
    return lung + halo(mask) * (hu - lung).relu()


def as_ground_glass(lung: Tensor, hu: Tensor, mask: Tensor) -> Tensor:
    """Faint, patchy and with a soft edge. The lung's vessels run on through it."""
    density = (uniform(0.13, 0.6) * (1 + 0.35 * _patchy(mask))).clamp(0.1, 1)
    haze = density * halo(mask) * blur(hu - _LUNG_HU).relu()
    return lung + haze * (lung / _LUNG_HU).clamp(0, 1)


def with_cavity(hu: Tensor, mask: Tensor) -> Tensor:
    """Air inside an uneven wall, which may be as thin as a cyst's."""
    inner = smoothed(smoothed(mask))
    cavity = (inner > uniform(0.7, 0.99)) & (_patchy(mask) > uniform(-3, 0.3))
    return torch.lerp(hu, hu.clamp(max=_CAVITY_HU), blur(cavity.float()))


def calcified(hu: Tensor, mask: Tensor) -> Tensor:
    return hu + uniform(200, 1300) * smoothed(mask) ** uniform(1, 4)


def _patchy(like: Tensor) -> Tensor:
    noise = torch.randn(1, 1, 6, 6, 6, device=like.device)
    return functional.interpolate(noise, like.shape, mode="trilinear")[0, 0]
