"""The 3D multi-view networks (Kang et al., PLoS ONE 2017). The text gives no widths, so they are ours."""

import math

import torch
from torch import Tensor, nn

from NoduleClassifierLib.models.blueprint import Blueprint
from NoduleClassifierLib.preprocessing.multiview import MultiViewVolume

_DEPTH, _VIEWS = MultiViewVolume.depth, len(MultiViewVolume.views)
_CHAIN_CHANNELS = (16, 32, 64)
_DENSE_UNITS = 128
_CHANNELS_BY_KERNEL = {1: 8, 3: 16, 5: 8}
_HEAD_CHANNELS_BY_CLASSES = {2: 32, 3: 64}
_POOL = (2, 3, 3)
# The paper's search over the head runs from global average pooling to the setting that it chose.
GRID_CHANNELS, GRID_POOLS = (2, 32, 64), (_POOL, (3, 10, 10), (6, 50, 50))
_RESIDUAL_SCALE = 0.1
_LUNG_MEAN, _LUNG_STD = 0.2, 0.2


def head_name(channels: int, pool: tuple[int, ...]) -> str:
    return f"mvcnn-inception1-{channels}-{'x'.join(map(str, pool))}"


def _standardised(volume: Tensor) -> Tensor:
    return (volume - _LUNG_MEAN) / _LUNG_STD


class Chain(nn.Module):
    """Softmax (no blocks), and CNN1 to CNN3: blocks of convolution and max pooling, then a dense layer."""

    def __init__(self, blueprint: Blueprint, blocks: int, views: int) -> None:
        super().__init__()
        self.layers = nn.Sequential()
        channels, shape = views, [_DEPTH, blueprint.size, blueprint.size]
        for width in _CHAIN_CHANNELS[:blocks]:
            # ReLU and max pooling commute, and this order is cheaper.
            block = nn.Conv3d(channels, width, 3, padding=1), nn.MaxPool3d(2, ceil_mode=True), nn.ReLU()
            self.layers.extend([*block, nn.Dropout3d(blueprint.dropout)])
            channels, shape = width, [math.ceil(side / 2) for side in shape]
        self.layers.append(nn.Flatten())
        features = channels * math.prod(shape)
        if blocks:
            self.layers.extend([nn.Linear(features, _DENSE_UNITS), nn.ReLU(), nn.Dropout(blueprint.dropout)])
        self.layers.append(nn.Linear(_DENSE_UNITS if blocks else features, blueprint.classes))

    def forward(self, volume: Tensor) -> dict[str, Tensor]:
        return {"logits": self.layers(_standardised(volume))}


class Inception1(nn.Module):
    """One Inception module, a 1x1x1 convolution, average pooling and a softmax layer."""

    def __init__(
        self,
        blueprint: Blueprint,
        views: int = _VIEWS,
        width: float = 1.0,
        head_channels: int = 0,
        pool: tuple[int, int, int] = _POOL,
    ) -> None:
        super().__init__()
        channels = {kernel: round(width * count) for kernel, count in _CHANNELS_BY_KERNEL.items()}
        self.paths = nn.ModuleList(self._path(views, count, kernel) for kernel, count in channels.items())
        head_channels = head_channels or int(width * _HEAD_CHANNELS_BY_CLASSES[blueprint.classes])
        pooled = (_DEPTH // pool[0]) * (blueprint.size // pool[1]) * (blueprint.size // pool[2])
        self.head = nn.Sequential(
            nn.Conv3d(sum(channels.values()), head_channels, 1),
            nn.ReLU(inplace=True),
            nn.AvgPool3d(pool),
            nn.Dropout3d(blueprint.dropout),
            nn.Flatten(),
            nn.Linear(head_channels * pooled, blueprint.classes),
        )

    def forward(self, volume: Tensor) -> dict[str, Tensor]:
        return {"logits": self.head(self._module(_standardised(volume)))}

    def _path(self, inputs: int, outputs: int, kernel: int) -> nn.Module:
        return nn.Conv3d(inputs, outputs, kernel, padding=kernel // 2)

    def _module(self, x: Tensor) -> Tensor:
        return torch.cat([path(x) for path in self.paths], dim=1).relu_()


class Inception2(Inception1):
    """Each kernel is split into three one-dimensional ones."""

    def _path(self, inputs: int, outputs: int, kernel: int) -> nn.Module:
        return nn.Sequential(
            nn.Conv3d(inputs, outputs, (1, 1, kernel), padding="same"),
            nn.ReLU(inplace=True),
            nn.Conv3d(outputs, outputs, (1, kernel, 1), padding="same"),
            nn.ReLU(inplace=True),
            nn.Conv3d(outputs, outputs, (kernel, 1, 1), padding="same"),
        )


class InceptionResNet(Inception1):
    """The module's output is a scaled residual. A 1x1x1 convolution widens the views to match it."""

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self.shortcut = nn.Conv3d(_VIEWS, sum(_CHANNELS_BY_KERNEL.values()), 1)

    def _module(self, x: Tensor) -> Tensor:
        return self.shortcut(x).add(super()._module(x), alpha=_RESIDUAL_SCALE).relu_()


class OneViewOneNetwork(nn.Module):
    """An Inception1 for each view. Adding their logits is one softmax layer over all their features."""

    def __init__(self, blueprint: Blueprint, width: float) -> None:
        super().__init__()
        self.networks = nn.ModuleList(Inception1(blueprint, views=1, width=width) for _ in range(_VIEWS))

    def forward(self, volume: Tensor) -> dict[str, Tensor]:
        votes = [network(volume[:, i : i + 1])["logits"] for i, network in enumerate(self.networks)]
        return {"logits": torch.stack(votes).sum(dim=0)}
