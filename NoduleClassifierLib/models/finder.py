"""A small 3D U-Net that marks the cores of nodules anywhere in a lung."""

import torch
from torch import Tensor, nn

from NoduleClassifierLib.models.blueprint import Blueprint
from NoduleClassifierLib.models.segmenter import convolution

_WIDTHS = (16, 32, 64)  # at a half, a quarter and an eighth of the input's size
_WINDOWS_HU = ((-1000.0, 400.0), (-950.0, -450.0))
_PRIOR_LOGIT = -4.0


class FinderUNet(nn.Module):
    """Takes `SearchGrid.channels` whose sides are multiples of 8, and gives "logits" at half that size."""

    takes_any_size = True

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        half, quarter, eighth = _WIDTHS
        self.stem = nn.Sequential(convolution(len(_WINDOWS_HU) + 1, half, stride=2), convolution(half, half))
        self.middle = nn.Sequential(convolution(half, quarter, stride=2), convolution(quarter, quarter))
        self.coarse = nn.Sequential(
            convolution(quarter, eighth, stride=2),
            convolution(eighth, eighth),
            nn.ConvTranspose3d(eighth, quarter, 2, 2),
        )
        self.merge = nn.Sequential(convolution(quarter, quarter), nn.ConvTranspose3d(quarter, half, 2, 2))
        self.head = nn.Sequential(nn.ReLU(), nn.Conv3d(half, 1, 1))
        nn.init.constant_(self.get_parameter("head.1.bias"), _PRIOR_LOGIT)

    def forward(self, tile: Tensor) -> dict[str, Tensor]:
        windows = [((tile[:, :1] - low) / (high - low)).clamp(0, 1) for low, high in _WINDOWS_HU]
        inputs = torch.cat([*windows, tile[:, 1:]], dim=1)
        fine = self.stem(inputs.contiguous(memory_format=torch.channels_last_3d) if self.training else inputs)
        middle = self.middle(fine)
        return {"logits": self.head(fine + self.merge(middle + self.coarse(middle)))}
