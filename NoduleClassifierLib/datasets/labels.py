"""What a nodule's ratings or label teach a model."""

import math
from dataclasses import dataclass
from statistics import mean, median

CLASSES = ("benign", "malignant")
_UNDECIDED_RATING = 3
_LOGIT_PER_RATING = 2.0


@dataclass(frozen=True)
class Truth:
    """The user's own label (an index into `CLASSES`), or the readers' malignancy ratings from 1 to 5."""

    given_label: int | None = None
    ratings: tuple[int, ...] = ()

    @property
    def label(self) -> int | None:
        """The class that a prediction is scored against. A median rating of exactly 3 gives none."""
        if self.given_label is not None or not self.ratings:
            return self.given_label
        middle = median(self.ratings)
        return None if middle == _UNDECIDED_RATING else int(middle > _UNDECIDED_RATING)

    @property
    def target(self) -> float | None:
        """The probability to train towards. It is soft for ratings, so undecided nodules teach too."""
        if self.given_label is not None or not self.ratings:
            return self.given_label
        return 1 / (1 + math.exp(-_LOGIT_PER_RATING * (mean(self.ratings) - _UNDECIDED_RATING)))


def label_meaning(truths: list[Truth]) -> str:
    """The sentence that stands beside every probability of a model trained on these nodules."""
    if any(truth.given_label is not None for truth in truths):
        return "Estimates the chance of the label 'malignant' in the model's training set."
    return "Estimates the chance that radiologists would rate the nodule malignant, not a diagnosis."
