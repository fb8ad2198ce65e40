"""The readers' other ratings, on LIDC-IDRI's scales, and the words for them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from statistics import median

MOST_LEVELS = 6


@dataclass(frozen=True)
class RatingScale:
    words: tuple[str, ...]  # for each rating from 1 up

    def word_of(self, ratings: Sequence[int]) -> str:
        """That of the median. One halfway between two ratings counts as the lower."""
        return self.words[int(median(ratings)) - 1]

    def word_chances(self, chances: Iterable[float]) -> dict[str, float]:
        """From each rating's chance to each word's."""
        totals = dict.fromkeys(self.words, 0.0)
        for word, chance in zip(self.words, chances, strict=False):
            totals[word] += float(chance)
        whole = sum(totals.values())
        return {word: total / whole for word, total in totals.items()}

    def median_word(self, chances: Iterable[float]) -> str:
        """From each rating's chance. The mode would shun a middle word."""
        by_word = self.word_chances(chances)
        return next(
            word for word, up_to in zip(by_word, accumulate(by_word.values()), strict=True) if up_to >= 0.5
        )


SCALES = {
    "texture": RatingScale(("non-solid",) * 2 + ("part-solid",) + ("solid",) * 2),
    "spiculation": RatingScale(("not spiculated",) * 2 + ("spiculated",) * 3),
    "lobulation": RatingScale(("not lobulated",) * 2 + ("lobulated",) * 3),
    "margin": RatingScale(("poorly defined",) * 3 + ("well defined",) * 2),
    "calcification": RatingScale(("calcified",) * 5 + ("not calcified",)),
}


@dataclass(frozen=True)
class Agreement:
    """How often a model, and the commonest word, matched the readers of nodules held out."""

    model: float
    constant: float


@dataclass(frozen=True)
class Characteristic:
    value: str
    probability: float  # that a reader would say so
    agreement: float  # `Agreement.model`
    chances: dict[str, float] = field(default_factory=dict)  # of every word; release 0.1.0 stored none
