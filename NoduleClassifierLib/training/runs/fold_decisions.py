"""From the networks' scores to predictions. What a fold decides, it decides on its training patients."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from NoduleClassifierLib.core.characteristics import Agreement
from NoduleClassifierLib.core.volume import Array
from NoduleClassifierLib.evaluation.agreement import beating_a_constant
from NoduleClassifierLib.evaluation.calibration import choose_decision, fit_calibration, probability_threshold
from NoduleClassifierLib.evaluation.predictions import Answer, Prediction, Subject
from NoduleClassifierLib.inference.model_card import Calibration, Decision
from NoduleClassifierLib.inference.probabilities import class_probabilities
from NoduleClassifierLib.training.runs.cross_validation import Outcome
from NoduleClassifierLib.training.runs.plan import RunPlan


@dataclass(frozen=True)
class FoldDecisions:
    plan: RunPlan
    members: Sequence[str]
    outcomes: Sequence[Outcome]

    def decide(self, outcome: Outcome, voter: int = 0) -> tuple[Calibration | None, Decision]:
        """For the outcome's network, or for other of its members."""
        labels = np.array(self.plan.labels, float)
        diameters = np.array([record.diameter_mm for record in self.plan.data.records])
        nodules, scores = self._evidence(outcome)
        logits, truth = _labelled(np.array([score["logits"][voter] for score in scores]), labels[nodules])
        calibration = fit_calibration(logits, truth)
        threshold = probability_threshold(logits, truth, calibration)
        training = outcome.split.learning + outcome.split.validation
        return calibration, choose_decision(threshold, *_labelled(diameters[training], labels[training]))

    def agreements(self) -> dict[str, Agreement]:
        """Each nodule counts once, however often the folds were repeated."""
        scores = dict(zip(*self._evidence(self.outcomes[-1]), strict=True))
        records = self.plan.data.records
        return beating_a_constant(
            [(Subject.of(records[i], None), score["ratings"]) for i, score in scores.items()]
        )

    def _evidence(self, outcome: Outcome) -> tuple[list[int], list[Any]]:
        """The nodules that decide for a network: its validation part, or else those that folds held out."""
        split = outcome.split
        if split.validation:
            return split.validation, outcome.validation
        folds = [other for other in self.outcomes if other is not outcome]
        if split.held_out:
            decide = self.plan.recipe.folds_decide_for_each_other
            folds = [other for other in folds if decide and other.split.repeat == split.repeat]
        return [i for other in folds for i in other.split.held_out], [
            s for other in folds for s in other.held_out
        ]

    def predictions(self, outcome: Outcome) -> list[Prediction]:
        split, records, labels = outcome.split, self.plan.data.records, self.plan.labels
        logits, voters = np.array([score["logits"] for score in outcome.held_out]), []
        for voter in range(1 + len(self.members)):
            calibration, decision = self.decide(outcome, voter)
            voters.append((class_probabilities(logits[:, voter], calibration), decision))
        (chances, decision), *members = voters
        return [
            Prediction.of(
                Subject.of(records[i], labels[i]),
                chances[n],
                decision,
                repeat=split.repeat,
                fold=split.fold,
                ratings=outcome.held_out[n]["ratings"],
                members={
                    name: Answer.of(of_member[n], rule)
                    for name, (of_member, rule) in zip(self.members, members, strict=True)
                },
            )
            for n, i in enumerate(split.held_out)
        ]


def _labelled(values: Array, labels: Array) -> tuple[Array, Array]:
    known = ~np.isnan(labels)
    return values[known], labels[known].astype(int)
