"""A small network on a nodule's measured features."""

from torch import Tensor, nn

from NoduleClassifierLib.core.characteristics import MOST_LEVELS, SCALES
from NoduleClassifierLib.models.blueprint import Blueprint

_WIDTH = 128


class FeatureNetwork(nn.Module):
    """Takes `Features.cut`, and learns the readers' other ratings too, as "rating_logits"."""

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        self._classes = blueprint.classes
        self.layers = nn.Sequential(
            nn.BatchNorm1d(blueprint.size),
            nn.Linear(blueprint.size, _WIDTH),
            nn.SiLU(),
            nn.Dropout(blueprint.dropout),
            nn.Linear(_WIDTH, _WIDTH),
            nn.SiLU(),
            nn.Dropout(blueprint.dropout),
            nn.Linear(_WIDTH, blueprint.classes + len(SCALES) * MOST_LEVELS),
        )

    def forward(self, features: Tensor) -> dict[str, Tensor]:
        answers = self.layers(features)
        ratings = answers[:, self._classes :].unflatten(1, (len(SCALES), MOST_LEVELS, 1))
        return {"logits": answers[:, : self._classes], "rating_logits": ratings}
