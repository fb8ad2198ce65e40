"""Random in-plane transforms of patches."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from NoduleClassifierLib.core.volume import Array

_MAX_SHEAR = 0.12
_MAX_LOG_ZOOM = 0.06  # small, since size is the strongest sign of malignancy
_MAX_SHIFT = 0.06  # of half the patch


def uniform(low: float, high: float, *shape: int) -> Tensor:
    return torch.empty(shape).uniform_(low, high)


def chance(probability: float) -> bool:
    return bool(torch.rand(()) < probability)


def on_device_of(tensor: Tensor, values: Tensor | Array) -> Tensor:
    """Without waiting for a GPU to finish its work."""
    return torch.as_tensor(values).to(tensor.device, non_blocking=True)


def turns(shares: Tensor) -> Tensor:
    """[count, 2, 3]: rotations by these shares of a full turn."""
    cos, sin, zero = (2 * math.pi * shares).cos(), (2 * math.pi * shares).sin(), torch.zeros_like(shares)
    return torch.stack([cos, -sin, zero, sin, cos, zero], dim=1).view(-1, 2, 3)


def random_linear_maps(count: int) -> Tensor:
    """[count, 2, 2]: rotation, flip, shear and zoom."""
    rotation = turns(uniform(0, 1, count))[..., :2]
    distortion = torch.diag_embed(uniform(-_MAX_LOG_ZOOM, _MAX_LOG_ZOOM, count, 2).exp())
    distortion[:, 0, 1] = uniform(-_MAX_SHEAR, _MAX_SHEAR, count)
    distortion[:, 0] *= torch.randint(2, (count, 1)) * 2 - 1
    return rotation @ distortion


def random_maps(*shape: int) -> Tensor:
    """[*shape, 2, 3]: `random_linear_maps`, and a shift."""
    count = math.prod(shape)
    shifts = uniform(-_MAX_SHIFT, _MAX_SHIFT, count, 2, 1)
    return torch.cat([random_linear_maps(count), shifts], dim=2).view(*shape, 2, 3)


def warp(patches: Tensor, maps: Tensor, size: int) -> Tensor:
    """Transform each example, alike in all its channels and slices, and drop its margin."""
    count, *channels, _, total = patches.shape
    grid = functional.affine_grid(maps * (size / total), [count, 1, size, size], align_corners=False)
    planes = patches.reshape(count, -1, total, total)
    # Bilinear sampling would smooth the noise that the network meets in use.
    warped = functional.grid_sample(planes, grid, "bicubic", "reflection", align_corners=False)
    return warped.clamp_(0, 1).view(count, *channels, size, size)
