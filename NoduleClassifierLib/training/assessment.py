"""From the networks' scores to predictions. What a fold decides, it decides inside its training part."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from NoduleClassifierLib.core.volume import Array
from NoduleClassifierLib.evaluation.decisions import choose_decision, fit_calibration, probability_threshold
from NoduleClassifierLib.evaluation.predictions import Answer, Prediction, Subject
from NoduleClassifierLib.inference.model_card import Calibration, Decision
from NoduleClassifierLib.inference.scores import class_probabilities
from NoduleClassifierLib.training.schedule import Outcome
from NoduleClassifierLib.training.setup import Setup


@dataclass(frozen=True)
class Assessor:
    setup: Setup
    members: Sequence[str]

    def predictions(self, outcome: Outcome) -> list[Prediction]:
        split, records, labels = outcome.split, self.setup.data.records, self.setup.labels
        voters = []
        for voter in range(1 + len(self.members)):
            logits = [scores[voter] for scores in outcome.validation]
            calibration, decision = self._decide(split.validation, logits, split.learning + split.validation)
            chances = class_probabilities(np.array(outcome.held_out)[:, voter], calibration)
            voters.append((chances, decision))
        (chances, decision), *members = voters
        return [
            Prediction.of(
                Subject.of(records[i], labels[i]),
                chances[n],
                decision,
                repeat=split.repeat,
                fold=split.fold,
                members={
                    name: Answer.of(own[n], rule)
                    for name, (own, rule) in zip(self.members, members, strict=True)
                },
            )
            for n, i in enumerate(split.held_out)
        ]

    def decide_for_model(self, outcomes: Sequence[Outcome]) -> tuple[Calibration | None, Decision]:
        """The last network decides on its validation part or, if it learned from all, on the folds."""
        *folds, last = outcomes
        nodules = [i for one in folds for i in one.split.held_out] or last.split.validation
        scores = [own for one in folds for own in one.held_out] or last.validation
        return self._decide(nodules, [own[0] for own in scores], last.split.learning + last.split.validation)

    def _decide(
        self, nodules: Sequence[int], logits: Sequence[Any], training: Sequence[int]
    ) -> tuple[Calibration | None, Decision]:
        labels = np.array(self.setup.labels, float)
        diameters = np.array([record.diameter_mm for record in self.setup.data.records])
        scores, truth = _labelled(np.array(logits), labels[list(nodules)])
        calibration = fit_calibration(scores, truth)
        threshold = probability_threshold(scores, truth, calibration)
        return calibration, choose_decision(
            threshold, *_labelled(diameters[list(training)], labels[list(training)])
        )


def _labelled(values: Array, labels: Array) -> tuple[Array, Array]:
    known = ~np.isnan(labels)
    return values[known], labels[known].astype(int)
