"""How another scanner, dose or reader would have shown a patch. Tensors are [example, plane, row, column]."""

import torch
from torch import Tensor
from torch.nn import functional

from NoduleClassifierLib.training.augmentation import on_device_of, uniform

_OFFSET_HU = 12.0
_SHARPEST, _SMOOTHEST = -1.5, 1.0  # how far a patch moves towards its blurred self
_LOUDEST_NOISE_HU = 95.0


def blur(planes: Tensor) -> Tensor:
    """A binomial 3 x 3 filter on the last two axes."""
    rows = functional.pad(planes, (1, 1, 1, 1), "replicate")
    rows = rows[..., :-2, :] + 2 * rows[..., 1:-1, :] + rows[..., 2:, :]
    return (rows[..., :-2] + 2 * rows[..., 1:-1] + rows[..., 2:]) / 16


def sometimes(probability: float, low: float, high: float, patches: Tensor) -> Tensor:
    """For each example a strength in this range, or else zero."""
    shape = (len(patches), 1, 1, 1)
    return on_device_of(patches, uniform(low, high, *shape) * (torch.rand(shape) < probability))


def other_scanner(hu: Tensor, noise_share: float = 1.0) -> Tensor:
    """Another calibration, reconstruction kernel or pixel size, and dose. Large voxels keep less noise."""
    hu = torch.lerp(hu, blur(hu), sometimes(0.4, _SHARPEST, _SMOOTHEST, hu))
    noise = torch.randn_like(hu)
    noise = torch.lerp(noise, 2.7 * blur(noise), sometimes(1, 0, 1, hu))  # white, or with a grain
    loudness = noise_share * _LOUDEST_NOISE_HU * sometimes(0.4, 0, 1, hu) ** 1.5
    return hu + loudness * noise + sometimes(1, -_OFFSET_HU, _OFFSET_HU, hu)


def other_outline(masks: Tensor) -> Tensor:
    """Smoother, and up to half a pixel wider or narrower. The segmenter's differ so from readers'."""
    redrawn = (0.5 + 3 * (blur(masks) - 0.5 + sometimes(1, -0.15, 0.15, masks))).clamp(0, 1)
    return torch.lerp(masks, redrawn, sometimes(0.5, 1, 1, masks))
