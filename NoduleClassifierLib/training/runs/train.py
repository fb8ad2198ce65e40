"""`train`: cross-validate by patient, fit on everything, and write a model folder."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from torch import nn

from NoduleClassifierLib.core.version import VERSION
from NoduleClassifierLib.datasets.prepared import PreparedSet
from NoduleClassifierLib.datasets.recognition import KnownPatients
from NoduleClassifierLib.evaluation.froc import Froc, SearchOutcome
from NoduleClassifierLib.evaluation.metrics import headline_figures
from NoduleClassifierLib.evaluation.predictions import Prediction
from NoduleClassifierLib.evaluation.run_record import OUT_OF_FOLD_FILE, SEARCHES_FILE, RunRecord, fold_folder
from NoduleClassifierLib.inference.model_card import NETWORK_FILE, ModelCard, NetworkCard
from NoduleClassifierLib.preprocessing.settings import Role, role_of
from NoduleClassifierLib.reports.csv_file import csv_writer
from NoduleClassifierLib.storage.atomic import replacing, write_json
from NoduleClassifierLib.training.cluster import Cluster, join_cluster
from NoduleClassifierLib.training.model_folder import require_room_for_a_model, retire_model
from NoduleClassifierLib.training.runs.cross_validation import (
    CHECKPOINTS,
    CrossValidation,
    OnProgress,
    Outcome,
)
from NoduleClassifierLib.training.runs.fold_decisions import FoldDecisions
from NoduleClassifierLib.training.runs.options import Options
from NoduleClassifierLib.training.runs.plan import RunPlan
from NoduleClassifierLib.training.task import Task

_MEANINGS = {
    Role.SEGMENTER: "Outlines the nodule under a click.",
    Role.FINDER: "Suggests where a scan has nodules.",
}
Predict = Callable[[Outcome], list[Prediction]]


def train(
    set_folder: Path,
    architecture: str | None,
    out: Path,
    options: Options,
    on_progress: OnProgress = lambda progress: None,
) -> ModelCard:
    """Make `out` a model folder. The same call resumes a run that was interrupted."""
    with join_cluster(options.device) as cluster, cluster.sole_writer(out):
        plan = RunPlan.choose(PreparedSet.open(set_folder), architecture, options)
        if not options.overwrite:
            cluster.on_first(
                lambda: require_room_for_a_model(out, is_resumed=(out / CHECKPOINTS / plan.identity).exists())
            )
        validation = CrossValidation(plan, cluster, out, on_progress)
        network, outcomes = validation.fit_last()
        return cluster.on_first(lambda: _write_models(plan, validation, cluster, network, outcomes, out))


def cross_validate(
    plan: RunPlan,
    cluster: Cluster,
    out: Path,
    on_progress: OnProgress,
    task: Task | None = None,
    predict: Predict | None = None,
) -> RunRecord:
    """Only the folds of a classifier. `out` gets their record, and no model."""
    validation = CrossValidation(plan, cluster, out, on_progress, task)
    outcomes = validation.cross_validate()
    record = cluster.on_first(lambda: _write_record(plan, validation, cluster, outcomes, out, predict))
    cluster.on_first(validation.remove_checkpoints)
    return record


def _write_models(
    plan: RunPlan,
    validation: CrossValidation,
    cluster: Cluster,
    network: nn.Module,
    outcomes: list[Outcome],
    out: Path,
) -> ModelCard:
    """The kept folds' folders, and then the model's, whose card marks the run as finished."""
    retire_model(out)
    tested = [outcome for outcome in outcomes if outcome.held_out]
    decisions, figures = FoldDecisions(plan, validation.members, outcomes), None
    if plan.rule:
        figures = headline_figures(_write_record(plan, validation, cluster, outcomes, out).predictions)
    elif tested and role_of(plan.architecture.preprocessing) is Role.FINDER:
        figures = _write_searches(tested, out)
    elif tested:
        figures = _write_dice(plan, tested, out)
    for outcome in outcomes[:-1] if plan.options.keep_folds else ():
        folder = fold_folder(out, outcome.split.name)
        with replacing(folder / NETWORK_FILE) as partial:
            shutil.copyfile(validation.kept_network(outcome.split), partial)
        _write_card(decisions, validation, cluster, outcome, None, folder)
    validation.export(network, out / NETWORK_FILE)
    folds = {"folds": len({outcome.split.fold for outcome in tested}), "repeats": plan.options.repeats}
    card = _write_card(
        decisions, validation, cluster, outcomes[-1], folds | figures if figures else None, out
    )
    validation.remove_checkpoints()
    return card


def _write_card(
    decisions: FoldDecisions,
    validation: CrossValidation,
    cluster: Cluster,
    outcome: Outcome,
    figures: dict[str, Any] | None,
    folder: Path,
) -> ModelCard:
    plan = decisions.plan
    records = [plan.data.records[i] for i in outcome.split.learning + outcome.split.validation]
    ids, keys = zip(*((record.patient_id, record.keys) for record in records), strict=True)
    (plan.seen_patients | KnownPatients(frozenset(ids), frozenset().union(*keys))).write(folder)
    calibration, decision = decisions.decide(outcome) if plan.rule else (None, None)
    card = ModelCard(
        architecture=plan.name,
        networks=[
            NetworkCard(
                plan.name, NETWORK_FILE, plan.name, plan.architecture.preprocessing, list(validation.members)
            )
        ],
        classes=list(plan.classes),
        limits=plan.architecture.limits,
        label_meaning=plan.rule.meaning if plan.rule else _MEANINGS[role_of(plan.architecture.preprocessing)],
        calibration=calibration,
        decision=decision,
        agreements=decisions.agreements() if plan.rule else {},
        training={
            "nodules": len(records),
            "patients": len({record.patient_id for record in records}),
            "kept_epoch": outcome.history.kept_epoch,
            "parameters": validation.parameters,
            **_describe(plan, cluster),
        },
        cross_validation=figures,
    )
    card.write(folder)
    return card


def _write_record(
    plan: RunPlan,
    validation: CrossValidation,
    cluster: Cluster,
    outcomes: Sequence[Outcome],
    out: Path,
    predict: Predict | None = None,
) -> RunRecord:
    assert plan.rule
    predict = predict or FoldDecisions(plan, validation.members, outcomes).predictions
    record = RunRecord(
        plan.name,
        list(plan.rule.classes),
        validation.parameters,
        _describe(plan, cluster),
        {outcome.split.name: outcome.history for outcome in outcomes},
        [made for outcome in outcomes if outcome.held_out for made in predict(outcome)],
    )

    record.write(out)
    return record


def _write_dice(plan: RunPlan, outcomes: Sequence[Outcome], out: Path) -> dict[str, Any]:
    with csv_writer(out / OUT_OF_FOLD_FILE, ["nodule_id", "patient_id", "repeat", "fold", "dice"]) as write:
        for outcome in outcomes:
            split = outcome.split
            for i, dice in zip(split.held_out, outcome.held_out, strict=True):
                record = plan.data.records[i]
                write([record.nodule_id, record.patient_id, split.repeat, split.fold, round(dice, 4)])
    return {"mean_dice": round(fmean(dice for outcome in outcomes for dice in outcome.held_out), 4)}


def _write_searches(outcomes: Sequence[Outcome], out: Path) -> dict[str, Any] | None:
    searches = [search for outcome in outcomes for search in outcome.held_out]
    write_json(out / SEARCHES_FILE, {"format_version": 1, "searches": searches})
    froc = Froc([SearchOutcome(**search) for search in searches])
    return {"mean_sensitivity": round(froc.mean_sensitivity, 4)} if froc.is_defined else None


def _describe(plan: RunPlan, cluster: Cluster) -> dict[str, Any]:
    options = plan.options
    return {
        "data": options.data_credit,
        "command": options.command,
        "labels": plan.rule and asdict(plan.rule),
        "excluded_patients": sorted(options.excluded.ids),
        "started_from": plan.parent and plan.parent.name,
        "started_at_random": [name for name, file in plan.pretrained.items() if file is None],
        "recipe": asdict(plan.recipe),
        "size": plan.architecture.preprocessing.size,
        "validation_nodules": len(plan.splits[0].validation),
        "seed": options.seed,
        "device": cluster.device.type,
        "processes": cluster.size,
        "versions": {"nodule-classifier": VERSION, "torch": str(torch.__version__)},
    }
