"""torchvision's ImageNet networks, for CT patches and a few classes."""

from abc import ABC, abstractmethod
from collections import OrderedDict
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision import models

from NoduleClassifierLib.models.batch_norm import fold_batch_norm
from NoduleClassifierLib.models.blueprint import Blueprint

Weights = dict[str, Tensor]

_CACHED_PIXELS = 160_000  # the activations of this many input pixels stay in a CPU's cache


class Backbone(nn.Module, ABC):
    """Runs its children in order. They keep torchvision's names, so that its weight files fit."""

    title: ClassVar[str]
    repository: ClassVar[str | None] = None  # on Hugging Face
    url: ClassVar[str] = ""  # torchvision's own download, where there is no repository
    first_filters: ClassVar[str]
    early_children: ClassVar[int] = 0  # those that find edges and textures, which need no fine-tuning
    mean_and_deviation: ClassVar[tuple[float, float]] = (0.449, 0.226)

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        layers, features = self._layers(blueprint.size)
        for name, layer in layers.items():
            self.add_module(name, layer)
        self.head = nn.Linear(features, blueprint.classes)
        self.pretrained = False
        self._frozen_children = 0
        first = self.get_submodule(self.first_filters)
        assert isinstance(first, nn.Conv2d)
        self._channels = first.in_channels = blueprint.channels
        first.weight = nn.Parameter(self._for_own_channels(first.weight))

    def forward(self, brightness: Tensor) -> Tensor:
        mean, deviation = self.mean_and_deviation
        x, layers = (brightness - mean) / deviation, list(self.children())
        if self._frozen_children and self.training and x.is_cpu:
            frozen, layers = layers[: self._frozen_children], layers[self._frozen_children :]
            x = torch.cat([_run(frozen, part) for part in x.split(max(1, _CACHED_PIXELS // x[0].numel()))])
        return _run(layers, x)

    def load_imagenet(self, weights: Weights) -> None:
        first = f"{self.first_filters}.weight"
        fitted = self._fit(weights) | {first: self._for_own_channels(weights[first])}
        ours = self.state_dict()
        self.load_state_dict({name: ours[name] if "num_batches" in name else fitted[name] for name in ours})
        self.pretrained = True

    def freeze_early_layers(self) -> None:
        """They hold the largest activations, so leaving them out of the backward pass saves most."""
        early = nn.Sequential(OrderedDict(list(self.named_children())[: self.early_children]))
        fold_batch_norm(early)
        for name, layer in early.requires_grad_(False).named_children():
            setattr(self, name, layer)
        self._frozen_children = self.early_children

    def _for_own_channels(self, filters: Tensor) -> Tensor:
        """On a grey image, a filter's three colour planes act as their sum."""
        return filters.sum(dim=1, keepdim=True) if self._channels == 1 else filters

    @abstractmethod
    def _layers(self, size: int) -> tuple[dict[str, nn.Module], int]:
        """All before the head, and the number of features that they give."""

    def _fit(self, weights: Weights) -> Weights:
        """As in the TMME paper, the head keeps the rows of a few ImageNet classes, picked at random."""
        rows = torch.randperm(len(weights["fc.bias"]))[: self.head.out_features]
        return weights | {f"head.{part}": weights[f"fc.{part}"][rows] for part in ("weight", "bias")}


def _run(layers: list[nn.Module], x: Tensor) -> Tensor:
    for layer in layers:
        x = layer(x)
    return x


class _Mean(nn.Module):
    def forward(self, maps: Tensor) -> Tensor:
        return maps.mean(dim=(2, 3))


def _up_to(network: nn.Module, last: str) -> dict[str, nn.Module]:
    children = list(network.named_children())
    return dict(children[: [name for name, _ in children].index(last) + 1])


class ShortResNet18(Backbone):
    """ResNet-18 up to the first block of its third stage: 1.6 million parameters of 11.7."""

    title, repository, first_filters = "ResNet-18", "timm/resnet18.tv_in1k", "conv1"

    def _layers(self, size: int) -> tuple[dict[str, nn.Module], int]:
        full = models.resnet18()
        return _up_to(full, "layer2") | {"layer3": full.layer3[:1], "mean": _Mean()}, 256

    def _fit(self, weights: Weights) -> Weights:
        """ImageNet's head belongs to the stage that is cut off."""
        return weights | self.head.state_dict(prefix="head.")


class ResNet50(Backbone):
    title, repository, first_filters = "ResNet-50", "timm/resnet50.tv_in1k", "conv1"
    early_children = 6  # up to layer2

    def _layers(self, size: int) -> tuple[dict[str, nn.Module], int]:
        return _up_to(models.resnet50(), "layer4") | {"mean": _Mean()}, 2048


class GoogLeNet(Backbone):
    """Without the two auxiliary heads."""

    title, url, first_filters = "GoogLeNet", models.GoogLeNet_Weights.IMAGENET1K_V1.url, "conv1.conv"
    early_children = 8  # up to the pooling after inception3b
    mean_and_deviation = (0.5, 0.5)

    def _layers(self, size: int) -> tuple[dict[str, nn.Module], int]:
        full = models.googlenet(aux_logits=False, init_weights=False)
        return _up_to(full, "inception5b") | {"mean": _Mean(), "dropout": full.dropout}, 1024


class Vgg16(Backbone):
    """torchvision pools the last maps to 7 x 7. That is linear, so the first dense layer absorbs it."""

    title, repository, first_filters = "VGG-16", "timm/vgg16.tv_in1k", "early.0"
    early_children = 1
    _EARLY_LAYERS = 17  # three blocks of five
    _DENSE_NAMES = (  # here, in torchvision's file, and in the hub's
        ("dense.1", "classifier.0", "pre_logits.fc1"),
        ("dense.4", "classifier.3", "pre_logits.fc2"),
        ("fc", "classifier.6", "head.fc"),
    )

    def _layers(self, size: int) -> tuple[dict[str, nn.Module], int]:
        features = models.vgg.make_layers(models.vgg.cfgs["D"])
        for layer in features:
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
        self._side = size // 32
        dense = nn.Sequential(nn.Flatten())
        for inputs in (512 * self._side**2, 4096):
            dense.extend([nn.Linear(inputs, 4096), nn.ReLU(inplace=True), nn.Dropout()])
        layers = {"early": features[: self._EARLY_LAYERS], "late": features[self._EARLY_LAYERS :]}
        return layers | {"dense": dense}, 4096

    def load_imagenet(self, weights: Weights) -> None:
        renamed = {
            name.replace("features", stage): tensor
            for name, tensor in weights.items()
            for stage in ("early", "late")
        }
        for ours, *others in self._DENSE_NAMES:
            theirs = others[0] if "classifier.0.bias" in weights else others[1]
            renamed[f"{ours}.weight"] = weights[f"{theirs}.weight"].flatten(1)
            renamed[f"{ours}.bias"] = weights[f"{theirs}.bias"]
        pixels = torch.eye(self._side**2).view(-1, self._side, self._side)
        pooling = functional.adaptive_avg_pool2d(pixels, 7).flatten(1)
        renamed["dense.1.weight"] = (renamed["dense.1.weight"].view(4096, 512, -1) @ pooling.T).flatten(1)
        super().load_imagenet(renamed)


BACKBONES: dict[str, type[Backbone]] = {
    "resnet50": ResNet50,
    "googlenet": GoogLeNet,
    "vgg16": Vgg16,
    "resnet18": ShortResNet18,
}


def backbones_in(network: nn.Module) -> list[Backbone]:
    return [module for module in network.modules() if isinstance(module, Backbone)]
