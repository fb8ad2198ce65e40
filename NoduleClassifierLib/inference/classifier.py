"""From an outlined nodule to probabilities."""

from dataclasses import dataclass

from NoduleClassifierLib.core.finding import ModelInfo, SliceScore
from NoduleClassifierLib.core.nodule import Nodule
from NoduleClassifierLib.core.volume import Array
from NoduleClassifierLib.inference.model_card import Calibration
from NoduleClassifierLib.inference.network import Network
from NoduleClassifierLib.inference.scores import class_probabilities, malignancy, nodule_logits
from NoduleClassifierLib.preprocessing.settings import ClassifierInput

_DIGITS = 6


@dataclass(frozen=True)
class Scores:
    """See `Finding` for the fields."""

    probability: float
    class_probabilities: dict[str, float]
    slices: tuple[SliceScore, ...]


@dataclass(frozen=True)
class Classifier:
    info: ModelInfo
    preprocessing: ClassifierInput
    network: Network
    calibration: Calibration | None
    classes: list[str]

    def score(self, nodule: Nodule) -> Scores:
        logits = self.network.logits(self.preprocessing.cut(nodule))
        chances = class_probabilities(nodule_logits(logits), self.calibration)
        by_class = dict(zip(self.classes, chances.round(_DIGITS).tolist(), strict=True))
        return Scores(
            probability=round(1 - float(chances[0]), _DIGITS),
            class_probabilities=by_class if len(by_class) > 2 else {},
            slices=self._slice_scores(nodule, logits) if self.preprocessing.per_slice else (),
        )

    def _slice_scores(self, nodule: Nodule, logits: Array) -> tuple[SliceScore, ...]:
        positions = nodule.grid.to_lps([(k, 0, 0) for k in nodule.slice_indices])[:, 2]
        chances = malignancy(logits, self.calibration)
        return tuple(map(SliceScore, positions.round(3).tolist(), chances.round(_DIGITS).tolist()))
