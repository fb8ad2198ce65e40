"""Teaching a classifier the readers' other ratings too, which its network gives as `rating_logits`."""

import numpy as np
import torch
from torch import Tensor

from NoduleClassifierLib.core.characteristics import MOST_LEVELS, SCALES
from NoduleClassifierLib.datasets.labels import LabelRule, Truth
from NoduleClassifierLib.training.augmentation import on_device_of, warp
from NoduleClassifierLib.training.classifier.task import Classification
from NoduleClassifierLib.training.scanner_simulation import other_outline, other_scanner, sometimes

_RATINGS = len(SCALES) * MOST_LEVELS
# For benign and for malignant, by rating. A 3 says little, and would pull every answer to the middle.
_VOTES = 1.3 * np.array([[1, 0], [0.9, 0.1], [0.1, 0.1], [0.1, 0.9], [0, 1]])
_THICK_SLICE_CHANCE = 0.2
_FEATURE_NOISE = 0.2  # of a feature's spread; another outline or scanner would move it so


class RatingsClassification(Classification):
    """A target is the classes' weights, followed by the readers' share for each other rating."""

    def loss(self, outputs: dict[str, Tensor], targets: Tensor) -> Tensor:
        shares = targets[:, -_RATINGS:].view(-1, len(SCALES), MOST_LEVELS, 1)
        rating_loss = -(shares * outputs["rating_logits"].log_softmax(2)).sum(2).mean()
        return super().loss(outputs, targets[:, :-_RATINGS]) + rating_loss

    def _target(self, truth: Truth, rule: LabelRule) -> list[float]:
        """Several readers' mean is the surer target, and weighs more."""
        shares = np.zeros((len(SCALES), MOST_LEVELS))
        for row, name in zip(shares, SCALES, strict=True):
            if ratings := truth.characteristics.get(name):
                row += np.bincount(ratings, minlength=MOST_LEVELS + 1)[1:] / len(ratings)
        weight, classes = 1.0, np.array(super()._target(truth, rule))
        if self._recipe.soft_targets and rule.averages_ratings:
            weight, classes = np.sqrt(len(truth.ratings) / 2.5), _VOTES[np.subtract(truth.ratings, 1)].mean(0)
        return (weight * np.append(classes, shares)).tolist()


class SlabClassification(RatingsClassification):
    """On `Slabs`, as any scanner and any reader might have shown them."""

    def _inputs(self, patches: Tensor, maps: Tensor) -> Tensor:
        slabs = self._patches[patches].float()
        thicker = sometimes(_THICK_SLICE_CHANCE, 0.3, 0.7, slabs)
        slabs = torch.lerp(slabs, self._neighbours(patches), thicker)
        slabs = warp(slabs, maps, self._size)
        low, high = self._setup.preprocessing.window_hu
        slabs[:, ::2] = ((other_scanner(low + (high - low) * slabs[:, ::2]) - low) / (high - low)).clamp(0, 1)
        slabs[:, 1::2] = other_outline(slabs[:, 1::2])
        return slabs

    def _neighbours(self, patches: Tensor) -> Tensor:
        """The mean of the slabs above and below, as far as the nodule has them."""
        owners = on_device_of(patches, self._owners)
        beside = (patches + on_device_of(patches, torch.tensor([[-1], [1]]))).clamp(0, len(owners) - 1)
        return self._patches[beside.where(owners[beside] == owners[patches], patches)].float().mean(0)


class FeatureClassification(RatingsClassification):
    """On `Features`, which cannot be turned or cropped."""

    def _inputs(self, patches: Tensor, maps: Tensor) -> Tensor:
        features = self._patches[patches].float()
        return features + _FEATURE_NOISE * features.std(0, correction=0) * torch.randn_like(features)

    def _without_margin(self) -> Tensor:
        return self._patches
