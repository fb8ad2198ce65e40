"""The default model: three small ImageNet networks that see a slab differently."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from NoduleClassifierLib.core.characteristics import MOST_LEVELS, SCALES
from NoduleClassifierLib.models.backbones import ShortResNet18
from NoduleClassifierLib.models.blueprint import Blueprint
from NoduleClassifierLib.preprocessing.slabs import Slabs

_LUNG_HU, _DENSE_HU = (-1000.0, 400.0), (-160.0, 500.0)


class SlabEnsemble(nn.Module):
    """Takes `Slabs.cut`. Each member learns the readers' other ratings too, as "rating_logits"."""

    members = ("wide", "close", "zoomed")

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        self._classes = blueprint.classes
        self._slabs: Slabs = blueprint.preprocessing or Slabs()
        member = replace(blueprint, classes=blueprint.classes + len(SCALES) * MOST_LEVELS, channels=3)
        self.networks = nn.ModuleList(ShortResNet18(member) for _ in self.members)
        self._rim = round(blueprint.size * (1 - self._slabs.close_up_share) / 2)

    def forward(self, patches: Tensor) -> dict[str, Tensor]:
        answers = self._answers(patches)
        votes, ratings = answers[:, : self._classes], answers[:, self._classes :]
        return {
            # Members that learn apart err apart, which is what their mean and their range rest on.
            "logits": votes.detach().mean(2),
            "member_logits": votes,
            "rating_logits": ratings.unflatten(1, (len(SCALES), MOST_LEVELS)),
        }

    def _answers(self, patches: Tensor) -> Tensor:
        """[patch, output, member]"""
        middle = patches[..., self._rim : -self._rim, self._rim : -self._rim]
        image, mask = patches[:, 0], patches[:, 1]
        close, close_mask, zoomed, zoomed_mask = middle.unbind(1)
        views = (
            (self._window(image, _LUNG_HU), self._window(image, _DENSE_HU), mask),
            (self._window(close, _LUNG_HU), self._window(close, _DENSE_HU) * close_mask, close_mask),
            (self._window(zoomed, _LUNG_HU), zoomed * zoomed_mask, zoomed_mask),
        )
        inputs = (torch.stack(view, dim=3).permute(0, 3, 1, 2) for view in views)  # channels last
        return torch.stack([network(x) for network, x in zip(self.networks, inputs, strict=True)], dim=2)

    def _window(self, image: Tensor, limits: tuple[float, float]) -> Tensor:
        (low, high), (darkest, brightest) = limits, self._slabs.window_hu
        return (image * ((brightest - darkest) / (high - low)) + (darkest - low) / (high - low)).clamp(0, 1)
