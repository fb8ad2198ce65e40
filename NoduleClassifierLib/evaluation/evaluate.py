"""`evaluate`: a run's out-of-fold predictions, or a model on a new manifest."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.marks import Mark
from NoduleClassifierLib.core.volume import Scan
from NoduleClassifierLib.datasets.labels import LabelRule, LabelSource, Ties, Truth
from NoduleClassifierLib.datasets.manifest import MarkSource, Row
from NoduleClassifierLib.datasets.prepared import Skipped
from NoduleClassifierLib.datasets.row_runner import require_marks, run_rows
from NoduleClassifierLib.evaluation.metrics import labelled
from NoduleClassifierLib.evaluation.predictions import Prediction, Subject
from NoduleClassifierLib.evaluation.run_record import RUN_FILE, RunRecord
from NoduleClassifierLib.evaluation.summary import Evaluation
from NoduleClassifierLib.inference.bundled import find_model
from NoduleClassifierLib.inference.loading import load_classifier
from NoduleClassifierLib.inference.model_card import read_patients, reading
from NoduleClassifierLib.pipeline import analyse


def evaluate_run(folder: Path) -> Evaluation:
    record = RunRecord.read(folder)
    if not labelled(record.predictions):
        raise InputError(f"{folder} has no labelled nodule held out. Give a manifest of new nodules too.")
    method = f"fold {record.predictions[0].fold}"
    if len(record.folds) > 1:
        method = f"out of fold, {record.repeats} x {len(record.folds)} folds"
    return Evaluation(
        f"{record.architecture}, {method} by patient; labels: {record.rule}",
        record.rule.meaning,
        record.classes,
        record.predictions,
        record.parameters,
        record.histories,
    )


def evaluate_model(
    model: str | Path,
    rows: Sequence[Row],
    *,
    source: MarkSource | None = None,
    labels: LabelSource | None = None,
    ties: Ties | None = None,
    min_readers: int = 0,
    include_seen: bool = False,
    workers: int | None = None,
    on_row: Callable[[], None] = lambda: None,
) -> Evaluation:
    """Score the rows as `batch` does, with the model's own thresholds. Its training patients are left out."""
    require_marks(rows, source)
    card, (folder, name) = load_classifier(model).card, find_model(model)
    with reading(folder):
        learned = read_patients(folder)
        trained, parameters = LabelRule(**card.training["labels"]), card.training["parameters"]
    seen = {row.line for row in rows if row.text("patient_id").casefold() in learned}
    skipped = []
    if not include_seen:
        skipped = [
            Skipped(row.nodule_id, "The model has learned from its patient.")
            for row in rows
            if row.line in seen
        ]
        if not (rows := [row for row in rows if row.line not in seen]):
            raise InputError(
                f"'{name}' has learned from all these patients, so they cannot test it. "
                "Give other patients, or --include-seen for figures that flatter it."
            )
    rule = _choose_rule(rows, trained, labels)
    rule = replace(rule, ties=ties or rule.ties, min_readers=min_readers)
    predictions, seconds = {}, 0.0
    for row, result in run_rows(rows, source, partial(_predict, model, rule), workers):
        if isinstance(result, InputError):
            skipped.append(Skipped(row.nodule_id, str(result)))
        else:
            predictions[row.line], seconds = result[0], seconds + result[1]
        on_row()
    ordered = [prediction for _, prediction in sorted(predictions.items())]
    if not labelled(ordered):
        reason = f"'{skipped[-1].name}' says: {skipped[-1].reason}" if skipped else "Check --min-readers."
        raise InputError(f"No labelled nodule could be scored. {reason}")
    caveat = "" if learned else ", which may hold training patients (the model has no list of them)"
    if flattering := seen & predictions.keys():
        caveat = f", {len(flattering)} nodules NOT INDEPENDENT of its training"
    return Evaluation(
        title=f"{name} on {rows[0].manifest.name}{caveat}; labels: {rule}",
        label_meaning=card.label_meaning,
        classes=rule.classes,
        predictions=ordered,
        parameters=parameters,
        histories=RunRecord.read(folder).histories if (folder / RUN_FILE).exists() else {},
        seconds_a_nodule=seconds / len(ordered),
        skipped=skipped,
    )


def _choose_rule(rows: Sequence[Row], trained: LabelRule, asked: LabelSource | None) -> LabelRule:
    """The manifest's own labels if it has any, else the rule that the model learned, else what there is."""
    truths = [_truth(row) for row in rows]
    available = LabelSource.default_for(truths)
    own_first = available == LabelSource.OWN and len(trained.classes) == 2
    for source in [asked] if asked else [available] if own_first else [trained.source, available]:
        rule = LabelRule(source, trained.ties)
        if len(rule.classes) > len(trained.classes):
            raise InputError("The model knows two classes. Give --labels diagnosis.")
        if any(rule.label(truth) is not None for truth in truths):
            return rule
    raise InputError(
        f"{rows[0].manifest} labels no nodule. "
        "Add a 'label', 'malignancy' or 'diagnosis' column that suits --labels."
    )


def _truth(row: Row) -> Truth:
    try:
        return row.truth()
    except InputError:  # the row is listed when its turn comes
        return Truth()


def _predict(model: str | Path, rule: LabelRule, row: Row, ct: Scan, mark: Mark) -> tuple[Prediction, float]:
    """And the seconds that it took."""
    classifier, start = load_classifier(model), time.perf_counter()
    finding, decision = analyse(ct, mark, classifier), classifier.card.decision
    seconds = time.perf_counter() - start
    if finding.probability is None or finding.measurements is None:
        raise InputError(finding.message)
    assert decision
    truth, patient = row.truth(), row.required("patient_id")
    diameter = row.diameter_mm() or finding.measurements.long_axis_mm
    subject = Subject(row.nodule_id, patient, rule.label(truth), len(truth.ratings), diameter)
    if len(rule.classes) > 2:
        return Prediction.of(subject, np.array(list(finding.class_probabilities.values())), decision), seconds
    chances = np.array([1 - finding.probability, finding.probability])
    return Prediction.of(subject, chances, replace(decision, class_of_large=1)), seconds
