"""What a model, and diameter alone, said about nodules that it had not learned from."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from NoduleClassifierLib.core.characteristics import SCALES
from NoduleClassifierLib.core.volume import Array
from NoduleClassifierLib.datasets.prepared import Record
from NoduleClassifierLib.inference.model_card import Decision
from NoduleClassifierLib.reports.csv_file import class_columns, csv_writer

MODEL, DIAMETER = "model", "diameter"


@dataclass(frozen=True)
class Subject:
    nodule_id: str
    patient_id: str
    label: int | None
    readers: int
    diameter_mm: float
    characteristics: dict[str, str] = field(default_factory=dict)  # the readers' word on each scale

    @classmethod
    def of(cls, record: Record, label: int | None) -> Self:
        words = {
            name: SCALES[name].word_of(ratings) for name, ratings in record.truth.characteristics.items()
        }
        return cls(
            record.nodule_id, record.patient_id, label, len(record.truth.ratings), record.diameter_mm, words
        )


@dataclass(frozen=True)
class Answer:
    score: float  # higher is more malignant
    predicted: int

    @classmethod
    def of(cls, probabilities: Array, decision: Decision) -> Self:
        """Of more than two classes, the likeliest is called."""
        score = 1 - float(probabilities[0])
        return cls(
            score, int(probabilities.argmax() if len(probabilities) > 2 else score >= decision.threshold)
        )


@dataclass(frozen=True)
class Prediction:
    subject: Subject
    probabilities: list[float]  # of each class
    answers: dict[str, Answer]  # of `MODEL`, `DIAMETER`, and the network's members
    repeat: int = 0
    fold: int | None = None
    ratings: list[list[float]] | None = None  # chances, as [scale, rating], if the model gives them

    @classmethod
    def of(
        cls,
        subject: Subject,
        probabilities: Array,
        decision: Decision,
        *,
        repeat: int = 0,
        fold: int | None = None,
        members: dict[str, Answer] | None = None,
        ratings: ArrayLike | None = None,
    ) -> Self:
        large = subject.diameter_mm >= decision.diameter_mm
        answers = {
            MODEL: Answer.of(probabilities, decision),
            DIAMETER: Answer(subject.diameter_mm, decision.class_of_large if large else 0),
        }
        chances = None if ratings is None else np.asarray(ratings).round(4).tolist()
        return cls(subject, probabilities.tolist(), answers | (members or {}), repeat, fold, chances)


def write_predictions(path: Path, predictions: Sequence[Prediction], classes: Sequence[str]) -> None:
    extra = class_columns(classes)
    columns = ["nodule_id", "patient_id", "repeat", "fold", "label", "predicted", "probability", *extra]
    with csv_writer(path, [*columns, "diameter_mm", "predicted_by_diameter"]) as write:
        for prediction in predictions:
            subject, model = prediction.subject, prediction.answers[MODEL]
            label = "" if subject.label is None else classes[subject.label]
            chances = [round(chance, 6) for chance in (model.score, *prediction.probabilities[: len(extra)])]
            place = subject.nodule_id, subject.patient_id, prediction.repeat, prediction.fold
            by_diameter = subject.diameter_mm, classes[prediction.answers[DIAMETER].predicted]
            write([*place, label, classes[model.predicted], *chances, *by_diameter])
