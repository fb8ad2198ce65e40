"""Which of the readers' other ratings a model predicts better than a constant guess."""

from collections.abc import Sequence
from statistics import mode

import numpy as np
from scipy import stats

from NoduleClassifierLib.core.characteristics import SCALES, Agreement
from NoduleClassifierLib.core.volume import Array
from NoduleClassifierLib.datasets.labels import Truth

_SIGNIFICANCE = 0.05


def beating_a_constant(truths: Sequence[Truth], chances: Array) -> dict[str, Agreement]:
    """`chances` is [nodule, scale, rating], from networks that did not learn from these nodules."""
    agreements = {}
    for place, (name, scale) in enumerate(SCALES.items()):
        rated = [i for i, truth in enumerate(truths) if name in truth.characteristics]
        if not rated:
            continue
        said = np.array([scale.word_of(truths[i].characteristics[name]) for i in rated])
        model, constant = said == [scale.median_word(chances[i, place])[0] for i in rated], said == mode(said)
        wins, differences = int((model & ~constant).sum()), int((model != constant).sum())
        if wins and stats.binomtest(wins, differences, alternative="greater").pvalue < _SIGNIFICANCE:
            agreements[name] = Agreement(round(float(model.mean()), 4), round(float(constant.mean()), 4))
    return agreements
