"""Rare kinds of nodule, made from common ones. Tensors are [slice, row, column]."""

import torch
from torch import Tensor
from torch.nn import functional

from NoduleClassifierLib.training.augmentation import uniform
from NoduleClassifierLib.training.scanner_simulation import blur

_CAVITY_HU = -900.0


def halo(mask: Tensor) -> Tensor:
    """A mask with the blur around its nodule."""
    return (3.5 * blur(blur(blur(mask)))).clamp(max=1)


def as_ground_glass(hu: Tensor, cleared: Tensor, mask: Tensor) -> Tensor:
    """Faint, patchy and with a soft edge. `cleared` is the lung without the nodule."""
    density = (uniform(0.25, 0.65) * (1 + 0.35 * _patchy(mask.shape))).clamp(0.15, 1)
    return torch.lerp(hu, cleared + density * blur(hu - cleared), halo(mask))


def with_cavity(hu: Tensor, mask: Tensor) -> Tensor:
    """Air inside an uneven wall."""
    inner = functional.avg_pool3d(mask[None], (3, 7, 7), stride=1, padding=(1, 3, 3))[0]
    cavity = (inner > uniform(0.8, 0.98)) & (_patchy(mask.shape) > uniform(-1.5, 0.3))
    return torch.lerp(hu, hu.clamp(max=_CAVITY_HU), blur(cavity.float()))


def with_neighbour(hu: Tensor, mask: Tensor, other_hu: Tensor, other_mask: Tensor) -> Tensor:
    """A second nodule, unless it would overlap the first."""
    if (mask * other_mask).max() > 0.25:
        return hu
    return hu + halo(other_mask) * (other_hu - hu).relu()


def _patchy(shape: torch.Size) -> Tensor:
    return functional.interpolate(torch.randn(1, 1, 4, 8, 8), shape, mode="trilinear")[0, 0]
