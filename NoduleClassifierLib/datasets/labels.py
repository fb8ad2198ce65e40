"""What a nodule's ratings, diagnosis or label teach a model."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from statistics import mean, median, multimode

from NoduleClassifierLib.core.errors import InputError

CLASSES = ("benign", "malignant")
DIAGNOSES = ("benign", "primary", "metastatic")
_UNDECIDED_RATING = 3
_LOGIT_PER_RATING = 2.0


@dataclass(frozen=True)
class Truth:
    given_label: int | None = None  # the user's own, as an index into `CLASSES`
    ratings: tuple[int, ...] = ()  # each reader's, from 1 to 5
    diagnosis: str | None = None  # checked only by a rule that uses it, since a manifest may hold free text
    characteristics: dict[str, tuple[int, ...]] = field(default_factory=dict)  # ratings on `SCALES`


class LabelSource(StrEnum):
    OWN = "own"
    MEDIAN = "median"
    MEAN = "mean"
    MODE = "mode"
    DIAGNOSIS = "diagnosis"
    DIAGNOSIS3 = "diagnosis3"

    @classmethod
    def default_for(cls, truths: Iterable[Truth]) -> "LabelSource":
        known = list(truths)
        if any(truth.given_label is not None for truth in known):
            return cls.OWN
        diagnoses = {truth.diagnosis for truth in known if truth.diagnosis}
        only_diagnosed = (
            diagnoses and diagnoses <= {*DIAGNOSES, *CLASSES} and not any(t.ratings for t in known)
        )
        return cls.DIAGNOSIS if only_diagnosed else cls.MEDIAN


class Ties(StrEnum):
    """What the mode is when several ratings are equally common."""

    DROP = "drop"
    LOWER = "lower"
    HIGHER = "higher"


@dataclass(frozen=True)
class LabelRule:
    source: LabelSource = LabelSource.MEDIAN
    ties: Ties = Ties.DROP
    min_readers: int = 0

    def __str__(self) -> str:
        words = [f"{self.source} rating" if self.uses_ratings else str(self.source)]
        words += [f"ties: {self.ties}"] if self.source == LabelSource.MODE else []
        return ", ".join(words + ([f"{self.min_readers} or more readers"] if self.min_readers else []))

    @property
    def classes(self) -> tuple[str, ...]:
        return DIAGNOSES if self.source == LabelSource.DIAGNOSIS3 else CLASSES

    @property
    def uses_ratings(self) -> bool:
        return self.source in (LabelSource.MEDIAN, LabelSource.MEAN, LabelSource.MODE)

    @property
    def averages_ratings(self) -> bool:
        return self.source in (LabelSource.MEDIAN, LabelSource.MEAN)

    @property
    def meaning(self) -> str:
        """The sentence that stands beside every probability of a model trained by this rule."""
        if self.uses_ratings:
            return "Estimates the chance that radiologists would rate the nodule malignant, not a diagnosis."
        if self.source == LabelSource.OWN:
            return "Estimates the chance of the label 'malignant' in the model's training set."
        return (
            "Estimates the chance of a malignant diagnosis in the model's training set, often the patient's."
        )

    def label(self, truth: Truth) -> int | None:
        """The index of the class that a prediction is scored against. A rating of exactly 3 gives none."""
        if len(truth.ratings) < self.min_readers:
            return None
        if self.uses_ratings:
            rating = self._rating(truth.ratings) if truth.ratings else _UNDECIDED_RATING
            return None if rating == _UNDECIDED_RATING else int(rating > _UNDECIDED_RATING)
        if self.source == LabelSource.OWN:
            return truth.given_label
        return self._diagnosed(truth.diagnosis) if truth.diagnosis else None

    def target(self, truth: Truth, *, soft: bool) -> list[float] | None:
        """Each class's probability to train towards. Soft ones let undecided nodules teach too."""
        if soft and self.averages_ratings and len(truth.ratings) >= max(self.min_readers, 1):
            malignant = 1 / (1 + math.exp(-_LOGIT_PER_RATING * (mean(truth.ratings) - _UNDECIDED_RATING)))
            return [1 - malignant, malignant]
        label = self.label(truth)
        return None if label is None else [float(n == label) for n in range(len(self.classes))]

    def _diagnosed(self, diagnosis: str) -> int:
        known = {
            name: min(n, len(self.classes) - 1)
            for names in (DIAGNOSES, self.classes)
            for n, name in enumerate(names)
        }
        if diagnosis not in known:
            raise InputError(
                f"The diagnosis '{diagnosis}' is none of: {', '.join(known)}, unknown. Correct the manifest."
            )
        return known[diagnosis]

    def _rating(self, ratings: tuple[int, ...]) -> float:
        if self.source != LabelSource.MODE:
            return median(ratings) if self.source == LabelSource.MEDIAN else mean(ratings)
        modes = multimode(ratings)
        if len(modes) > 1 and self.ties == Ties.DROP:
            return _UNDECIDED_RATING
        return max(modes) if self.ties == Ties.HIGHER else min(modes)
