"""Out-of-fold figures, and calibration."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from NoduleClassifierLib.core.volume import Array
from NoduleClassifierLib.datasets.prepared import Record
from NoduleClassifierLib.inference.model_card import Calibration

_MANY_READERS = 3
_FEWEST_FOR_CALIBRATION = 20  # nodules of each class


def classification_figures(records: Sequence[Record], probabilities: Array) -> dict[str, Any]:
    """AUC beside that of diameter alone, for all labelled nodules and for those with several readers."""
    labels = np.array([-1 if record.truth.label is None else record.truth.label for record in records])
    diameters = np.array([record.diameter_mm for record in records])
    readers = np.array([len(record.truth.ratings) for record in records])
    groups = {"all": labels >= 0, "three_or_more_readers": (labels >= 0) & (readers >= _MANY_READERS)}
    return {
        name: {
            "benign": int((labels[chosen] == 0).sum()),
            "malignant": int((labels[chosen] == 1).sum()),
            "auc": round(float(roc_auc_score(labels[chosen], probabilities[chosen])), 6),
            "diameter_auc": round(float(roc_auc_score(labels[chosen], diameters[chosen])), 6),
        }
        for name, chosen in groups.items()
        if len(set(labels[chosen])) == 2
    }


def fit_calibration(logits: Array, labels: Sequence[int | None]) -> Calibration | None:
    """Platt scaling of out-of-fold logits, where there are enough of them and they predict the label."""
    known = [i for i, label in enumerate(labels) if label is not None]
    if min(labels.count(0), labels.count(1)) < _FEWEST_FOR_CALIBRATION:
        return None
    margins = logits[known, 1:] - logits[known, :1]
    line = LogisticRegression().fit(margins, [labels[i] for i in known])
    scale, bias = float(line.coef_[0, 0]), float(line.intercept_[0])
    return Calibration(round(scale, 6), [0.0, round(bias, 6)]) if scale > 0 else None
