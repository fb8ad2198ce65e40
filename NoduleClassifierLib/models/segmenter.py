"""A small 3D U-Net that outlines the nodule under a click."""

import torch
from torch import Tensor, nn

_WIDTHS = (16, 32, 48, 64)
_STRIDES = ((1, 2, 2), (2, 2, 2), (2, 2, 2))
# Lung, ground glass, and soft tissue to tell a nodule from the wall.
_WINDOWS_HU = ((-1000.0, 400.0), (-950.0, -450.0), (-160.0, 240.0))
_PROMPT_CHANNELS = 3
_PRIOR_LOGIT = -4.0  # about 2% of a patch is nodule


def _convolution(inputs: int, outputs: int, *, depth: int = 3, stride: tuple[int, int, int]) -> nn.Module:
    return nn.Sequential(
        nn.Conv3d(inputs, outputs, (depth, 3, 3), stride, (depth // 2, 1, 1), bias=False),
        nn.BatchNorm3d(outputs),
        nn.ReLU(inplace=True),
    )


class ClickUNet(nn.Module):
    """Takes `ClickPatch.cut`. Most fine layers work slice by slice, since slices are thicker than pixels."""

    def __init__(self) -> None:
        super().__init__()
        same = (1, 1, 1)
        self.stem = _convolution(len(_WINDOWS_HU) + _PROMPT_CHANNELS, _WIDTHS[0], depth=1, stride=same)
        self.down, self.up, self.merge = nn.ModuleList(), nn.ModuleList(), nn.ModuleList()
        for fine, coarse, stride in zip(_WIDTHS[:-1], _WIDTHS[1:], _STRIDES, strict=True):
            shrink = _convolution(fine, coarse, depth=1 if stride[0] == 1 else 3, stride=stride)
            self.down.append(nn.Sequential(shrink, _convolution(coarse, coarse, stride=same)))
            self.up.insert(0, nn.ConvTranspose3d(coarse, fine, stride, stride))
            self.merge.insert(
                0, _convolution(fine, fine, depth=3 if coarse == _WIDTHS[-1] else 1, stride=same)
            )
        self.head = nn.Conv3d(_WIDTHS[0], 1, 1)
        assert self.head.bias is not None
        nn.init.constant_(self.head.bias, _PRIOR_LOGIT)

    def forward(self, patch: Tensor) -> dict[str, Tensor]:
        hu, prompt = patch[:, :1], patch[:, 1:]
        windows = [((hu - low) / (high - low)).clamp(0, 1) * 2 - 1 for low, high in _WINDOWS_HU]
        x = self.stem(torch.cat([*windows, prompt], dim=1))
        skips = []
        for down in self.down:
            skips.append(x)
            x = down(x)
        for up, merge in zip(self.up, self.merge, strict=True):
            x = merge(up(x) + skips.pop())
        return {"logits": self.head(x)}
