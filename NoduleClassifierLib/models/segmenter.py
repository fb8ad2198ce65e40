"""A small 3D U-Net that outlines the nodule under a click, and says whether it is one."""

import torch
from torch import Tensor, nn

from NoduleClassifierLib.models.blueprint import Blueprint

_FINE, _WIDTHS = 16, (32, 64, 96)  # channels at full size, and at a half, a quarter and an eighth
# Lung, ground glass, soft tissue to tell a nodule from the wall, and calcium.
_WINDOWS_HU = ((-1000.0, 400.0), (-950.0, -450.0), (-160.0, 240.0), (100.0, 900.0))
_INPUTS = len(_WINDOWS_HU) + 4  # with the corrections of both kinds, the zoom, and where the middle is
_MIDDLE_VOXELS = 3.0
_PRIOR_LOGIT = -3.0
_VERDICTS = 3


def convolution(inputs: int, outputs: int, *, stride: int = 1, depth: int = 3) -> nn.Module:
    return nn.Sequential(
        nn.Conv3d(inputs, outputs, (depth, 3, 3), stride, (depth // 2, 1, 1), bias=False),
        nn.BatchNorm3d(outputs),
        nn.ReLU(inplace=True),
    )


class ClickUNet(nn.Module):
    """Takes `ClickCube.cut`. It gives each voxel's "logits", and "verdict_logits" for each `Verdict`.

    At full size it only weighs each voxel's own values, since a convolution there would double its time.
    """

    middle: Tensor

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        half, quarter, eighth = _WIDTHS
        self.down = nn.ModuleList(
            nn.Sequential(convolution(inputs, width, stride=2), convolution(width, width, depth=depth))
            for inputs, width, depth in ((_INPUTS, half, 1), (half, quarter, 3), (quarter, eighth, 3))
        )
        self.up = nn.ModuleList(
            nn.ConvTranspose3d(coarse, fine, 2, 2) for coarse, fine in ((eighth, quarter), (quarter, half))
        )
        self.merge = nn.ModuleList(convolution(width, width) for width in (quarter, half))
        self.to_full_size = nn.ConvTranspose3d(half, _FINE, 2, 2)
        self.voxel = nn.Conv3d(_INPUTS, _FINE, 1)
        self.head = nn.Conv3d(_FINE, 1, 1)
        self.verdict = nn.Linear(eighth + quarter + half, _VERDICTS)
        nn.init.constant_(self.get_parameter("head.bias"), _PRIOR_LOGIT)
        line = (
            -0.5 * ((torch.arange(blueprint.size) - (blueprint.size - 1) / 2) / _MIDDLE_VOXELS) ** 2
        ).exp()
        self.register_buffer("middle", line[:, None, None] * line[:, None] * line, persistent=False)

    def forward(self, cube: Tensor) -> dict[str, Tensor]:
        hu, prompt = cube[:, :1], cube[:, 1:]
        windows = [((hu - low) / (high - low)).clamp(0, 1) * 2 - 1 for low, high in _WINDOWS_HU]
        inputs = torch.cat([*windows, prompt, self.middle.expand_as(hu)], dim=1)
        if self.training:
            inputs = inputs.contiguous(memory_format=torch.channels_last_3d)
        skips = [inputs]
        for down in self.down:
            skips.append(down(skips[-1]))
        features = skips.pop()
        at_click = [_at_middle(features)]
        for up, merge in zip(self.up, self.merge, strict=True):
            features = merge(up(features) + skips.pop())
            at_click.append(_at_middle(features))
        return {
            "logits": self.head((self.to_full_size(features) + self.voxel(inputs)).relu()),
            "verdict_logits": self.verdict(torch.cat(at_click, dim=1)),
        }


def _at_middle(features: Tensor) -> Tensor:
    middle = slice(features.shape[-1] // 2 - 1, features.shape[-1] // 2 + 1)
    return features[..., middle, middle, middle].mean((2, 3, 4))
