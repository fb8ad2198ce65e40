"""Choosing a calibration and thresholds. Labels are class indices, and 0 is benign."""

import numpy as np
from scipy import optimize, special

from NoduleClassifierLib.core.volume import Array
from NoduleClassifierLib.inference.model_card import Calibration, Decision
from NoduleClassifierLib.inference.probabilities import malignancy

_FEWEST_FOR_CALIBRATION = 3  # nodules of each class
_FEWEST_FOR_THRESHOLD = 20


def fit_calibration(logits: Array, labels: Array) -> Calibration | None:
    """Platt scaling for any number of classes. A standard normal prior keeps a few nodules from ruling it."""
    if not len(labels) or np.bincount(labels, minlength=logits.shape[1]).min() < _FEWEST_FOR_CALIBRATION:
        return None

    def cost(log_scale_and_bias: Array) -> float:
        scaled = np.exp(log_scale_and_bias[0]) * logits + log_scale_and_bias[1:]
        likelihood = special.log_softmax(scaled, axis=1)[np.arange(len(labels)), labels].sum()
        return float(np.square(log_scale_and_bias).sum() / 2 - likelihood)

    best = optimize.minimize(cost, np.zeros(1 + logits.shape[1]), method="L-BFGS-B").x
    return Calibration(round(float(np.exp(best[0])), 6), (best[1:] - best[1]).round(6).tolist())


def probability_threshold(logits: Array, labels: Array, calibration: Calibration | None) -> float:
    """A few nodules would place it worse than calibration has placed 50%."""
    if np.bincount(labels > 0, minlength=2).min() < _FEWEST_FOR_THRESHOLD:
        return 0.5
    return choose_threshold(malignancy(logits, calibration), labels > 0, 0.5)


def choose_threshold(scores: Array, malignant: Array, usual: float) -> float:
    """The most accurate threshold; of equally accurate ones, that nearest to `usual`."""
    values = np.unique(scores)
    candidates = np.array(
        [usual, values[0], np.nextafter(values[-1], np.inf), *(values[1:] + values[:-1]) / 2]
    )
    missed = np.searchsorted(np.sort(scores[malignant]), candidates)
    cleared = np.searchsorted(np.sort(scores[~malignant]), candidates)
    best = candidates[cleared - missed == (cleared - missed).max()]
    return float(best[np.abs(best - usual).argmin()])


def choose_decision(threshold: float, diameters: Array, labels: Array) -> Decision:
    """Diameter alone gets its threshold by the same criterion as the model."""
    diameter = choose_threshold(diameters, labels > 0, float(np.median(diameters)))
    return Decision(threshold, diameter, int(np.bincount(labels[labels > 0]).argmax()))
