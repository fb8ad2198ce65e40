"""`evaluate`: a run's out-of-fold predictions, or a model on a new manifest."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.volume import Scan
from NoduleClassifierLib.datasets.labels import LabelRule, LabelSource, Ties, Truth
from NoduleClassifierLib.datasets.manifest import MarkSource, Row
from NoduleClassifierLib.datasets.prepared import Skipped
from NoduleClassifierLib.datasets.recognition import KnownPatients, keys_of, series_key
from NoduleClassifierLib.datasets.row_marks import read_row_mark, require_marks
from NoduleClassifierLib.datasets.row_runner import run_rows
from NoduleClassifierLib.evaluation.metrics import labelled
from NoduleClassifierLib.evaluation.predictions import Prediction, Subject
from NoduleClassifierLib.evaluation.run_record import RUN_FILE, RunRecord
from NoduleClassifierLib.evaluation.summary import Evaluation
from NoduleClassifierLib.inference.bundled import find_model
from NoduleClassifierLib.inference.loading import ModelName, load_models
from NoduleClassifierLib.inference.model_card import reading
from NoduleClassifierLib.pipeline import analyse


class _Scored(NamedTuple):
    prediction: Prediction
    seconds: float
    keys: tuple[str, ...]  # see `recognition`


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
    segmenter: ModelName | None = None,
    labels: LabelSource | None = None,
    ties: Ties | None = None,
    min_readers: int = 0,
    include_seen: bool = False,
    workers: int | None = None,
    on_row: Callable[[], None] = lambda: None,
) -> Evaluation:
    """Score the rows as `batch` does, with the model's own thresholds. Its training patients are left out."""
    require_marks(rows, source)
    card, (folder, name) = load_models(model, segmenter).classifier.card, find_model(model)
    learned = KnownPatients.read(folder)
    with reading(folder):
        trained, parameters = LabelRule(**card.training["labels"]), card.training["parameters"]
    keys = {row.line: [series_key(row.text("series_uid"))] for row in rows}

    def seen_rows() -> set[int]:
        patients = learned.among((row.text("patient_id"), keys[row.line]) for row in rows)
        return {row.line for row in rows if row.text("patient_id") in patients}

    left_out = set() if include_seen else seen_rows()
    rule = _choose_rule(rows, trained, labels)
    rule = replace(rule, ties=ties or rule.ties, min_readers=min_readers)
    scored, skipped = dict[int, _Scored](), []
    unseen = [row for row in rows if row.line not in left_out]
    for row, result in run_rows(unseen, partial(_predict, source, model, segmenter, rule), workers):
        if isinstance(result, InputError):
            skipped.append(Skipped(row.nodule_id, str(result)))
        else:
            scored[row.line], keys[row.line] = result, [*keys[row.line], *result.keys]
        on_row()
    seen = seen_rows()  # the scans themselves may have shown more
    if not include_seen:
        if len(seen) == len(rows):
            raise InputError(
                f"'{name}' has learned from all these patients, so they cannot test it. "
                "Give other patients, or `include_seen` for figures that flatter it."
            )
        skipped += [
            Skipped(row.nodule_id, "The model has learned from its patient.")
            for row in rows
            if row.line in seen
        ]
        scored = {line: result for line, result in scored.items() if line not in seen}
    ordered = [scored[line].prediction for line in sorted(scored)]
    if not labelled(ordered):
        reason = f"'{skipped[-1].name}' says: {skipped[-1].reason}" if skipped else "Check `min_readers`."
        raise InputError(f"No labelled nodule could be scored. {reason}")
    caveat = "" if learned.ids else ", which may hold training patients (the model has no list of them)"
    if flattering := seen & scored.keys():
        caveat = f", {len(flattering)} nodules NOT INDEPENDENT of its training"
    return Evaluation(
        title=f"{name} on {rows[0].manifest.name}{caveat}; labels: {rule}",
        label_meaning=card.label_meaning,
        classes=rule.classes,
        predictions=ordered,
        parameters=parameters,
        histories=RunRecord.read(folder).histories if (folder / RUN_FILE).exists() else {},
        seconds_a_nodule=fmean(result.seconds for result in scored.values()),
        skipped=skipped,
    )


def _choose_rule(rows: Sequence[Row], trained: LabelRule, asked: LabelSource | None) -> LabelRule:
    """The manifest's own labels if it has any, else the rule that the model learned, else what there is."""
    truths = [_truth(row) for row in rows]
    available = LabelSource.default_for(truths)
    given_first = available == LabelSource.OWN and len(trained.classes) == 2
    for source in [asked] if asked else [available] if given_first else [trained.source, available]:
        rule = LabelRule(source, trained.ties)
        if len(rule.classes) > len(trained.classes):
            raise InputError("The model knows two classes. Give `labels` diagnosis.")
        if any(rule.label(truth) is not None for truth in truths):
            return rule
    raise InputError(
        f"{rows[0].manifest} labels no nodule. "
        "Add a 'label', 'malignancy' or 'diagnosis' column that suits `labels`."
    )


def _truth(row: Row) -> Truth:
    try:
        return row.truth()
    except InputError:  # the row is listed when its turn comes
        return Truth()


def _predict(
    source: MarkSource | None,
    model: ModelName,
    segmenter: ModelName | None,
    rule: LabelRule,
    row: Row,
    ct: Scan,
) -> _Scored:
    mark, models, start = read_row_mark(row, source, ct), load_models(model, segmenter), time.perf_counter()
    finding, decision = analyse(ct, mark, models), models.classifier.card.decision
    seconds = time.perf_counter() - start
    if finding.probability is None or finding.measurements is None:
        raise InputError(finding.message)
    assert decision and finding.outline
    truth, patient = row.truth(), row.required("patient_id")
    diameter = row.diameter_mm() or finding.measurements.long_axis_mm
    subject = Subject(row.nodule_id, patient, rule.label(truth), len(truth.ratings), diameter)
    chances = list(finding.class_probabilities.values())
    if len(rule.classes) == 2:
        chances, decision = (
            [1 - finding.probability, finding.probability],
            replace(decision, class_of_large=1),
        )
    return _Scored(Prediction.of(subject, np.array(chances), decision), seconds, keys_of(ct, finding.outline))
