"""From an outlined nodule to probabilities."""

from dataclasses import dataclass, replace

import numpy as np

from NoduleClassifierLib.core.characteristics import SCALES, Characteristic
from NoduleClassifierLib.core.finding import Finding, ModelInfo, SliceScore
from NoduleClassifierLib.core.nodule import Nodule
from NoduleClassifierLib.core.volume import Array
from NoduleClassifierLib.inference.model_card import ModelCard
from NoduleClassifierLib.inference.network import Network
from NoduleClassifierLib.inference.probabilities import class_probabilities, malignancy, rating_chances
from NoduleClassifierLib.preprocessing.settings import ClassifierInput

_DIGITS = 6


@dataclass(frozen=True)
class Classifier:
    info: ModelInfo
    card: ModelCard
    preprocessing: ClassifierInput
    network: Network

    def score(self, nodule: Nodule, finding: Finding) -> Finding:
        """The finding, with all that the model says about its nodule."""
        pooling, patches = self.preprocessing.pooling(nodule), self.preprocessing.cut(nodule)
        # One run for all, since each has a cost of its own.
        answers_to_all = self.network.run(np.concatenate([patches, *self._with_each_outline(nodule)]))
        outputs = {name: output[: len(patches)] for name, output in answers_to_all.items()}
        by_outline = answers_to_all["logits"][len(patches) :]
        whole = {name: pooling.of_nodule(output) for name, output in outputs.items()}
        chances = class_probabilities(whole["logits"], self.card.calibration)
        by_class = dict(zip(self.card.classes, chances.round(_DIGITS).tolist(), strict=True))
        votes = self._malignancy(whole["member_logits"].T) if self.card.members else []
        (probability,) = self._malignancy(whole["logits"][None])
        answers = [
            probability,
            *votes,
            *self._malignancy(whole["logits"] + (by_outline[1:] - by_outline[:1])),
        ]
        return replace(
            finding,
            probability=probability,
            probability_range=(min(answers), max(answers)) if len(answers) > 1 else None,
            votes=dict(zip(self.card.members, votes, strict=True)),
            class_probabilities=by_class if len(by_class) > 2 else {},
            characteristics=self._characteristics(whole["rating_logits"]) if self.card.agreements else {},
            slices=self._slice_scores(nodule, pooling.of_slices(outputs["logits"])),
        )

    def _malignancy(self, logits: Array) -> list[float]:
        return malignancy(logits, self.card.calibration).round(_DIGITS).tolist()

    def _slice_scores(self, nodule: Nodule, logits: Array) -> tuple[SliceScore, ...]:
        if not self.preprocessing.per_slice:
            return ()
        positions = nodule.grid.to_lps([(k, 0, 0) for k in nodule.slice_indices])[:, 2]
        return tuple(map(SliceScore, positions.round(3).tolist(), self._malignancy(logits)))

    def _with_each_outline(self, nodule: Nodule) -> list[Array]:
        """The largest slice with its own and the other plausible outlines. It shows how they move all."""
        k = nodule.slice_indices[nodule.slice_areas.argmax()]
        masks = [mask[k, None] for mask in (nodule.mask, *nodule.other_masks) if mask[k].any()]
        if len(masks) < 2 or not self.preprocessing.per_slice:
            return []
        return [self.preprocessing.cut(Nodule(nodule.hu[k, None], mask, nodule.affine)) for mask in masks]

    def _characteristics(self, logits: Array) -> dict[str, Characteristic]:
        found = {}
        for (name, scale), chances in zip(SCALES.items(), rating_chances(logits), strict=True):
            if agreement := self.card.agreements.get(name):
                value, chance = scale.median_word(chances)
                found[name] = Characteristic(value, round(chance, _DIGITS), agreement.model)
        return found
