"""Which of the readers' other ratings a model predicts better than a constant guess."""

from collections.abc import Sequence
from statistics import mode

import numpy as np
from scipy import stats

from NoduleClassifierLib.core.characteristics import SCALES, Agreement
from NoduleClassifierLib.evaluation.predictions import Subject

_SIGNIFICANCE = 0.05


def beating_a_constant(
    nodules: Sequence[tuple[Subject, Sequence[Sequence[float]] | None]],
) -> dict[str, Agreement]:
    """Each comes with the chances, as [scale, rating], from a network that did not learn from it."""
    agreements = {}
    for place, (name, scale) in enumerate(SCALES.items()):
        words = [
            (subject.characteristics[name], scale.median_word(chances[place]))
            for subject, chances in nodules
            if chances and name in subject.characteristics
        ]
        if not words:
            continue
        said, predicted = np.transpose(words)
        model, constant = said == predicted, said == mode(said)
        wins, differences = int((model & ~constant).sum()), int((model != constant).sum())
        if wins and stats.binomtest(wins, differences, alternative="greater").pvalue < _SIGNIFICANCE:
            agreements[name] = Agreement(round(float(model.mean()), 4), round(float(constant.mean()), 4))
    return agreements
