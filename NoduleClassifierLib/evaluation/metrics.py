"""Accuracy, sensitivity, specificity and AUC, with intervals bootstrapped by patient."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from NoduleClassifierLib.core.volume import Array
from NoduleClassifierLib.datasets.recognition import plain_id
from NoduleClassifierLib.evaluation.predictions import DIAMETER, MODEL, Prediction

RESAMPLES = 2000
_RESAMPLES_AT_ONCE = 100  # bounds memory
_NAMES = ("accuracy", "error", "sensitivity", "specificity", "auc", "fold_auc")
_MANY_READERS = 3
_CALIBRATION_BINS = 10


@dataclass(frozen=True)
class Estimate:
    """A figure, as the mean over repeats, and its 95% interval."""

    value: float
    low: float
    high: float


Figures = dict[str, Estimate | None]  # None where a class is absent


def labelled(predictions: Sequence[Prediction]) -> list[Prediction]:
    return [prediction for prediction in predictions if prediction.subject.label is not None]


def groups(predictions: Sequence[Prediction]) -> dict[str, list[Prediction]]:
    """All labelled nodules, and those with several readers unless that is the same or none."""
    everything = labelled(predictions)
    several = [prediction for prediction in everything if prediction.subject.readers >= _MANY_READERS]
    return {"all": everything} | (
        {"three_or_more_readers": several} if 0 < len(several) < len(everything) else {}
    )


def class_counts(predictions: Sequence[Prediction], classes: int) -> list[int]:
    labels = [prediction.subject.label for prediction in predictions if prediction.repeat == 0]
    return [labels.count(label) for label in range(classes)]


def estimate(predictions: Sequence[Prediction], voter: str = MODEL, resamples: int = RESAMPLES) -> Figures:
    """Every voter gets the same resamples. All but accuracy and error ask only: benign or not?"""
    _, patient = np.unique(
        [plain_id(prediction.subject.patient_id) for prediction in predictions], return_inverse=True
    )
    labels = np.array([prediction.subject.label for prediction in predictions])
    scores = np.array([prediction.answers[voter].score for prediction in predictions])
    predicted = np.array([prediction.answers[voter].predicted for prediction in predictions])
    folds = np.array([prediction.fold or 0 for prediction in predictions])
    repeat = np.array([prediction.repeat for prediction in predictions])
    repeats = [repeat == number for number in np.unique(repeat)]

    def figures(patient_weights: Array) -> Array:
        weights = patient_weights[:, patient]
        return np.mean(
            [_figures(labels[r], scores[r], predicted[r], folds[r], weights[:, r]) for r in repeats], axis=0
        )

    count, random = patient.max() + 1, np.random.default_rng(0)
    resampled = [
        figures(random.multinomial(count, np.full(count, 1 / count), _RESAMPLES_AT_ONCE))
        for _ in range(0, resamples, _RESAMPLES_AT_ONCE)
    ]
    values = figures(np.ones((1, count)))
    return {
        name: None if np.isnan(value) else Estimate(value, *np.nanquantile(draws, [0.025, 0.975]).tolist())
        for name, value, draws in zip(_NAMES, values[:, 0].tolist(), np.hstack(resampled), strict=True)
    }


def headline_figures(predictions: Sequence[Prediction]) -> dict[str, Any]:
    """For `model.json`: AUC beside that of diameter alone."""
    headlines = {}
    for name, group in groups(predictions).items():
        model, diameter = (estimate(group, voter, 1)["auc"] if group else None for voter in (MODEL, DIAMETER))
        if model and diameter:
            benign, *malignant = class_counts(group, len(group[0].probabilities))
            aucs = {"auc": round(model.value, 6), "diameter_auc": round(diameter.value, 6)}
            headlines[name] = {"benign": benign, "malignant": sum(malignant), **aucs}
    return headlines


def confusion(predictions: Sequence[Prediction], classes: int) -> Array:
    """[label, predicted class], summed over repeats."""
    counts = np.zeros((classes, classes), int)
    for prediction in predictions:
        counts[prediction.subject.label, prediction.answers[MODEL].predicted] += 1
    return counts


def roc_curve(predictions: Sequence[Prediction], voter: str) -> Array:
    """The false and the true positive rates, from the highest threshold down."""
    scores, malignant = _scores_and_truth(predictions, voter)
    return np.vstack(_roc(scores, malignant, np.ones((1, len(scores)))))


def calibration_curve(predictions: Sequence[Prediction]) -> Array:
    """For each tenth of the probability that holds nodules: its mean, the share malignant, and the count."""
    scores, malignant = _scores_and_truth(predictions, MODEL)
    bins = np.minimum(scores * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    inside = [bins == number for number in np.unique(bins)]
    return np.transpose(
        [(scores[in_bin].mean(), malignant[in_bin].mean(), in_bin.sum()) for in_bin in inside]
    )


def calibration_error(predictions: Sequence[Prediction]) -> float:
    expected, observed, counts = calibration_curve(predictions)
    return float(np.average(np.abs(expected - observed), weights=counts))


def _scores_and_truth(predictions: Sequence[Prediction], voter: str) -> tuple[Array, Array]:
    scores = np.array([prediction.answers[voter].score for prediction in predictions])
    return scores, np.array([prediction.subject.label != 0 for prediction in predictions])


@np.errstate(invalid="ignore")
def _figures(labels: Array, scores: Array, predicted: Array, folds: Array, weights: Array) -> Array:
    """[figure, resample], for weights [resample, nodule]. scikit-learn would take one resample a call."""

    def share(hits: Array, among: Array) -> Array:
        return weights[:, hits & among].sum(1) / weights[:, among].sum(1)

    malignant = labels > 0
    accuracy = share(predicted == labels, np.ones_like(malignant))
    called = share(predicted > 0, malignant), share(predicted == 0, ~malignant)
    pooled = _pairs(scores, malignant, weights)
    within = np.sum(
        [_pairs(scores[folds == f], malignant[folds == f], weights[:, folds == f]) for f in set(folds)], 0
    )
    return np.array([accuracy, 1 - accuracy, *called, pooled[0] / pooled[1], within[0] / within[1]])


def _pairs(scores: Array, malignant: Array, weights: Array) -> Array:
    """How many pairs of a benign and a malignant nodule are in the right order, and how many there are."""
    false, true = _roc(scores, malignant, weights)
    count = weights[:, malignant].sum(1) * weights[:, ~malignant].sum(1)
    return np.array([np.nansum(np.diff(false) * (true[:, 1:] + true[:, :-1]) / 2, axis=1) * count, count])


@np.errstate(invalid="ignore")
def _roc(scores: Array, malignant: Array, weights: Array) -> list[Array]:
    order = np.argsort(-scores)
    last_of_ties = np.append(np.diff(scores[order]) != 0, True)
    counts = [(weights * side)[:, order].cumsum(1)[:, last_of_ties] for side in (~malignant, malignant)]
    return [np.pad(count / count[:, -1:], ((0, 0), (1, 0))) for count in counts]
