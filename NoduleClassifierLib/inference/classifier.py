"""From an outlined nodule to probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from NoduleClassifierLib.core.characteristics import SCALES, Characteristic
from NoduleClassifierLib.core.finding import Finding, SliceScore
from NoduleClassifierLib.core.nodule import Nodule
from NoduleClassifierLib.core.volume import Array
from NoduleClassifierLib.inference.model_card import ModelCard, NetworkCard
from NoduleClassifierLib.inference.network import Network
from NoduleClassifierLib.inference.probabilities import (
    calibrated,
    class_probabilities,
    malignancy,
    rating_chances,
)
from NoduleClassifierLib.preprocessing.settings import ClassifierInput

_DIGITS = 6


@dataclass(frozen=True)
class _Answer:
    """One network's logits. Classes lie along the last axis."""

    whole: Array
    votes: dict[str, Array]
    ratings: Array | None  # chances, as [scale, rating]
    slice_shifts: Array | None  # how far each slice's lie from the whole nodule's
    slice_weights: Array
    outline_shifts: Array  # how far other plausible outlines would move them


@dataclass(frozen=True)
class Classifier:
    card: ModelCard
    networks: Sequence[Network]

    def score(self, nodule: Nodule, finding: Finding) -> Finding:
        """The finding, with all that the model says about its nodule."""
        answers = [_ask(*pair, nodule) for pair in zip(self.card.networks, self.networks, strict=True)]
        logits = np.mean([answer.whole for answer in answers], axis=0)
        chances = class_probabilities(logits, self.card.calibration)
        by_class = dict(zip(self.card.classes, chances.round(_DIGITS).tolist(), strict=True))
        probability = self._malignancy(logits)
        votes = {name: self._malignancy(vote) for answer in answers for name, vote in answer.votes.items()}
        votes = votes if len(votes) > 1 else {}
        shifted = [self._malignancy(logits + shift) for answer in answers for shift in answer.outline_shifts]
        plausible = [probability, *votes.values(), *shifted]
        return replace(
            finding,
            probability=probability,
            probability_range=(min(plausible), max(plausible)) if len(plausible) > 1 else None,
            votes=votes,
            class_probabilities=by_class if len(by_class) > 2 else {},
            characteristics=self._characteristics(answers),
            slices=self._slice_scores(nodule, logits, answers),
        )

    def _malignancy(self, logits: Array) -> float:
        return round(float(malignancy(logits, self.card.calibration)), _DIGITS)

    def _slice_scores(
        self, nodule: Nodule, logits: Array, answers: Sequence[_Answer]
    ) -> tuple[SliceScore, ...]:
        """The nodule's logits are a weighted mean of its slices', so the two cannot contradict each other."""
        if not (seeing_slices := [answer for answer in answers if answer.slice_shifts is not None]):
            return ()
        shifts = np.mean(np.array([answer.slice_shifts for answer in seeing_slices]), axis=0)
        shifts -= np.average(shifts, axis=0, weights=seeing_slices[0].slice_weights)
        positions = nodule.grid.to_lps([(k, 0, 0) for k in nodule.slice_indices])[:, 2]
        return tuple(map(SliceScore, positions.round(3).tolist(), map(self._malignancy, logits + shifts)))

    def _characteristics(self, answers: Sequence[_Answer]) -> dict[str, Characteristic]:
        found, ratings = {}, [answer.ratings for answer in answers if answer.ratings is not None]
        for (name, scale), chances in zip(
            SCALES.items(), np.mean(ratings, 0) if ratings else (), strict=False
        ):
            if agreement := self.card.agreements.get(name):
                by_word = {word: round(p, _DIGITS) for word, p in scale.word_chances(chances).items()}
                word = scale.median_word(chances)
                found[name] = Characteristic(word, by_word[word], agreement.model, by_word)
        return found


def _ask(card: NetworkCard, network: Network, nodule: Nodule) -> _Answer:
    settings: ClassifierInput = card.preprocessing
    pooling, patches = settings.pooling(nodule), settings.cut(nodule)
    # One run for all, since each has a cost of its own.
    outputs = network.run(np.concatenate([patches, *_with_each_outline(settings, nodule)]))
    pooled = {name: pooling.of_nodule(output[: len(patches)]) for name, output in outputs.items()}
    by_patch, by_outline = np.split(calibrated(outputs["logits"], card.calibration), [len(patches)])
    whole = pooling.of_nodule(by_patch)
    votes = {card.name: whole}
    if card.members:
        votes = dict(zip(card.members, calibrated(pooled["member_logits"].T, card.calibration), strict=True))
    return _Answer(
        whole,
        votes,
        rating_chances(pooled["rating_logits"]) if "rating_logits" in pooled else None,
        pooling.of_slices(by_patch) - whole if settings.per_slice else None,
        pooling.slice_weights,
        by_outline[1:] - by_outline[:1],
    )


def _with_each_outline(settings: ClassifierInput, nodule: Nodule) -> list[Array]:
    """The largest slice with its own and the other plausible outlines. It shows how they move all."""
    k = nodule.slice_indices[nodule.slice_areas.argmax()]
    masks = [mask[k, None] for mask in (nodule.mask, *nodule.other_masks) if mask[k].any()]
    if len(masks) < 2 or not settings.per_slice:
        return []
    return [settings.cut(Nodule(nodule.hu[k, None], mask, nodule.affine)) for mask in masks]
