"""From a network's logits to probabilities."""

import numpy as np

from NoduleClassifierLib.core.volume import Array
from NoduleClassifierLib.inference.model_card import Calibration


def nodule_logits(slice_logits: Array) -> Array:
    """TMME's sum over slices, divided by their number so that thin slices do not inflate confidence."""
    return slice_logits.mean(axis=0)


def class_probabilities(logits: Array, calibration: Calibration | None = None) -> Array:
    """Classes lie along the last axis."""
    logits = logits.astype(float)
    if calibration:
        logits = calibration.scale * logits + calibration.bias
    return np.exp(logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True))


def malignancy(logits: Array, calibration: Calibration | None = None) -> Array:
    """The probability of any class but the first, benign."""
    return 1 - class_probabilities(logits, calibration)[..., 0]
