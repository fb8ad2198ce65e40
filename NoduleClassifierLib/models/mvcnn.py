"""The 3D multi-view Inception1 network (Kang et al., PLoS ONE 2017)."""

import torch
from torch import Tensor, nn

from NoduleClassifierLib.preprocessing.multiview import MultiViewVolume

_CHANNELS_BY_KERNEL = {1: 8, 3: 16, 5: 8}
_HEAD_CHANNELS = 32
_POOL = (2, 3, 3)
_LUNG_MEAN, _LUNG_STD = 0.2, 0.2


class Inception1(nn.Module):
    """One Inception module, a 1x1x1 convolution, average pooling and a softmax layer."""

    def __init__(self, views: MultiViewVolume, classes: int = 2, dropout: float = 0.1) -> None:
        super().__init__()
        self.paths = nn.ModuleList(
            nn.Conv3d(len(views.views), channels, kernel, padding=kernel // 2)
            for kernel, channels in _CHANNELS_BY_KERNEL.items()
        )
        pooled = (views.depth // _POOL[0]) * (views.size // _POOL[1]) * (views.size // _POOL[2])
        self.head = nn.Sequential(
            nn.Conv3d(sum(_CHANNELS_BY_KERNEL.values()), _HEAD_CHANNELS, 1),
            nn.ReLU(inplace=True),
            nn.AvgPool3d(_POOL),
            nn.Dropout3d(dropout),
            nn.Flatten(),
            nn.Linear(_HEAD_CHANNELS * pooled, classes),
        )

    def forward(self, volume: Tensor) -> dict[str, Tensor]:
        x = (volume - _LUNG_MEAN) / _LUNG_STD
        return {"logits": self.head(torch.cat([path(x) for path in self.paths], dim=1).relu_())}
