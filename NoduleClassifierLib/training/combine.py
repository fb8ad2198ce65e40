"""`combine`: several classifiers as one model, whose logits are the mean of all their networks'."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import or_
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from NoduleClassifierLib.core.characteristics import Agreement
from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.volume import Array
from NoduleClassifierLib.datasets.recognition import KnownPatients
from NoduleClassifierLib.evaluation.agreement import beating_a_constant
from NoduleClassifierLib.evaluation.calibration import choose_decision, fit_calibration, probability_threshold
from NoduleClassifierLib.evaluation.metrics import headline_figures
from NoduleClassifierLib.evaluation.predictions import MODEL, Prediction
from NoduleClassifierLib.evaluation.run_record import RUN_FILE, RunRecord, fold_folder
from NoduleClassifierLib.inference.bundled import CARD_FILE, find_model
from NoduleClassifierLib.inference.model_card import (
    Calibration,
    Decision,
    Limits,
    ModelCard,
    read_classifier_card,
)
from NoduleClassifierLib.inference.probabilities import class_probabilities
from NoduleClassifierLib.storage.atomic import replacing, sole_writer
from NoduleClassifierLib.training.model_folder import require_room_for_a_model, retire_model


def combine(models: Sequence[str | Path], out: Path, *, overwrite: bool = False) -> ModelCard:
    """Runs that held out the same folds are calibrated together, and get figures of their own."""
    folders = [find_model(model)[0] for model in models]
    cards = list(map(read_classifier_card, folders))
    if len(set(folders)) < max(2, len(folders)) or out.resolve() in folders:
        raise InputError("Give two or more different models, and another folder to write to.")
    if len({(tuple(card.classes), card.label_meaning) for card in cards}) > 1:
        raise InputError(
            "These models estimate different things. Combine models with the same kind of label."
        )
    with sole_writer(out):
        if not overwrite:
            require_room_for_a_model(out)
        retire_model(out)
        if not (runs := _on_the_same_folds(folders)):
            return _write(folders, out)
        together = _Together(runs, [len(card.networks) for card in cards])
        record = replace(
            runs[0], parameters=sum(run.parameters for run in runs), predictions=together.predictions()
        )
        record.write(out)
        for repeat, fold in sorted({(made.repeat, made.fold) for made in record.predictions}):
            name = f"repeat {repeat + 1}, fold {fold}" if record.repeats > 1 else f"fold {fold}"
            kept = [fold_folder(folder, name) for folder in folders]
            if all((folder / CARD_FILE).exists() for folder in kept):
                _write(kept, fold_folder(out, name), **together.settings((repeat, fold)))
        figures = {
            "folds": len(record.folds),
            "repeats": record.repeats,
            **headline_figures(record.predictions),
        }
        return _write(folders, out, cross_validation=figures, **together.settings())


class _Together:
    """The runs' mean answers. What a fold decides, it decides on the other folds."""

    def __init__(self, runs: Sequence[RunRecord], weights: Sequence[int]) -> None:
        self._runs, self._first = runs, runs[0].predictions
        chances = np.array([[made.probabilities for made in run.predictions] for run in runs])
        self._logits: Array = np.average(np.log(chances.clip(1e-12)), axis=0, weights=weights)
        rated = [[made.ratings for made in run.predictions] for run in runs if run.predictions[0].ratings]
        self._ratings = np.mean(np.array(rated), axis=0).tolist() if rated else [None] * len(self._first)

    def settings(self, held_out: tuple[int, int | None] | None = None) -> dict[str, Any]:
        """The fields of the card of a fold's model, given as its repeat and number, or of the final one."""
        repeat = held_out[0] if held_out else 0
        others = [
            n
            for n, made in enumerate(self._first)
            if made.repeat == repeat and (repeat, made.fold) != held_out
        ]
        known = [n for n in others if self._first[n].subject.label is not None]
        subjects = [self._first[n].subject for n in known]
        logits, labels = self._logits[known], np.array([subject.label for subject in subjects])
        calibration = fit_calibration(logits, labels)
        threshold = probability_threshold(logits, labels, calibration)
        return {
            "calibration": calibration,
            "decision": choose_decision(
                threshold, np.array([subject.diameter_mm for subject in subjects]), labels
            ),
            "agreements": beating_a_constant([(self._first[n].subject, self._ratings[n]) for n in others]),
        }

    def predictions(self) -> list[Prediction]:
        by_fold = {fold: self.settings(fold) for fold in {(made.repeat, made.fold) for made in self._first}}
        return [
            Prediction.of(
                made.subject,
                class_probabilities(self._logits[n], by_fold[made.repeat, made.fold]["calibration"]),
                by_fold[made.repeat, made.fold]["decision"],
                repeat=made.repeat,
                fold=made.fold,
                members={
                    f"{k}: {run.architecture}": run.predictions[n].answers[MODEL]
                    for k, run in enumerate(self._runs, 1)
                },
                ratings=self._ratings[n],
            )
            for n, made in enumerate(self._first)
        ]


def _on_the_same_folds(folders: Sequence[Path]) -> list[RunRecord]:
    runs = [RunRecord.read(folder) for folder in folders if (folder / RUN_FILE).exists()]
    held_out = {
        tuple((m.subject.nodule_id, m.subject.label, m.repeat, m.fold) for m in run.predictions)
        for run in runs
    }
    return runs if len(runs) == len(folders) and len(held_out) == 1 and len(runs[0].folds) > 1 else []


def _write(folders: Sequence[Path], out: Path, **settings: Any) -> ModelCard:
    cards = list(map(read_classifier_card, folders))
    parts = [
        (folder, card, network)
        for folder, card in zip(folders, cards, strict=True)
        for network in card.networks
    ]
    votes = [name for _, _, network in parts for name in network.members or [network.name]]
    networks = []
    for number, (folder, card, network) in enumerate(parts, 1):
        with replacing(out / (file := f"network-{number}.onnx")) as partial:
            partial.write_bytes(card.read_network(folder, network))
        network = replace(network, file=file, calibration=_chained(network.calibration, card.calibration))
        if len(set(votes)) < len(votes):  # as with folds, which then vote as wholes
            network = replace(network, name=f"{network.name} {number}", members=[])
        networks.append(network)
    reduce(or_, map(KnownPatients.read, folders)).write(out)
    first, decisions = cards[0], [card.decision for card in cards if card.decision]
    combined = replace(
        first,
        networks=networks,
        limits=Limits(
            max(card.limits.smallest_mm for card in cards),
            min(card.limits.largest_mm for card in cards),
            min(card.limits.thickest_slice_mm for card in cards),
        ),
        calibration=None,
        decision=Decision(
            fmean(d.threshold for d in decisions), decisions[0].diameter_mm, decisions[0].class_of_large
        ),
        agreements=_least_agreements(cards),
        training=first.training
        | {
            "parameters": sum(card.training["parameters"] for card in cards),
            "combined_with": [card.training for card in cards[1:]],
        },
        cross_validation=None,
    )
    replace(combined, **settings).write(out)
    return read_classifier_card(out)


def _chained(first: Calibration | None, then: Calibration | None) -> Calibration | None:
    if not (first and then):
        return first or then
    return Calibration(first.scale * then.scale, (then.scale * np.array(first.bias) + then.bias).tolist())


def _least_agreements(cards: Sequence[ModelCard]) -> dict[str, Agreement]:
    """Without shared folds, the mean's own agreement cannot be measured."""
    found = [pair for card in cards for pair in card.agreements.items()]
    return dict(sorted(found, key=lambda pair: -pair[1].model))
