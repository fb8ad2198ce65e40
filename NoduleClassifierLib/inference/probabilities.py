"""From a network's logits to probabilities."""

import numpy as np

from NoduleClassifierLib.core.volume import Array
from NoduleClassifierLib.inference.model_card import Calibration


def calibrated(logits: Array, calibration: Calibration | None) -> Array:
    return (
        calibration.scale * logits.astype(float) + calibration.bias if calibration else logits.astype(float)
    )


def class_probabilities(logits: Array, calibration: Calibration | None = None) -> Array:
    """Classes lie along the last axis."""
    logits = calibrated(logits, calibration)
    return np.exp(logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True))


def malignancy(logits: Array, calibration: Calibration | None = None) -> Array:
    """The probability of any class but the first, benign."""
    return 1 - class_probabilities(logits, calibration)[..., 0]


def rating_chances(logits: Array) -> Array:
    """From [scale, rating, member] to the members' mean chances, [scale, rating]."""
    return class_probabilities(logits.swapaxes(1, 2)).mean(axis=1)
