"""From an outlined nodule to probabilities."""

from dataclasses import dataclass

from NoduleClassifierLib.core.finding import ModelInfo, SliceScore
from NoduleClassifierLib.core.nodule import Nodule
from NoduleClassifierLib.inference.model_card import Calibration
from NoduleClassifierLib.inference.network import Network
from NoduleClassifierLib.inference.scores import malignancy, nodule_logits
from NoduleClassifierLib.preprocessing.settings import ClassifierInput

_DIGITS = 6


@dataclass(frozen=True)
class Classifier:
    info: ModelInfo
    preprocessing: ClassifierInput
    network: Network
    calibration: Calibration | None

    def score(self, nodule: Nodule) -> tuple[float, tuple[SliceScore, ...]]:
        """The nodule's probability, and each slice's if the model gives one."""
        logits = self.network.logits(self.preprocessing.cut(nodule))
        probability = round(float(malignancy(nodule_logits(logits), self.calibration)), _DIGITS)
        if not self.preprocessing.per_slice:
            return probability, ()
        positions = nodule.grid.to_lps([(k, 0, 0) for k in nodule.slice_indices])[:, 2]
        chances = malignancy(logits, self.calibration)
        slices = map(SliceScore, positions.round(3).tolist(), chances.round(_DIGITS).tolist())
        return probability, tuple(slices)
