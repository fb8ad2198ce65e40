"""`train`: cross-validate by patient, fit on everything, and write a model folder."""

import hashlib
import shutil
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.version import VERSION
from NoduleClassifierLib.core.volume import Array
from NoduleClassifierLib.datasets.prepared import PreparedSet
from NoduleClassifierLib.inference.catalog import CARD_FILE
from NoduleClassifierLib.inference.model_card import NETWORK_FILE, ModelCard
from NoduleClassifierLib.models.backbones import load_pretrained
from NoduleClassifierLib.models.registry import Architecture, find_architecture
from NoduleClassifierLib.preprocessing.click_patch import ClickPatch
from NoduleClassifierLib.reports.csv_file import csv_writer
from NoduleClassifierLib.training.classification import Classification
from NoduleClassifierLib.training.export import export_onnx
from NoduleClassifierLib.training.folds import assign_folds
from NoduleClassifierLib.training.loop import Fit
from NoduleClassifierLib.training.recipe import RECIPES, Recipe
from NoduleClassifierLib.training.segmentation import Segmentation
from NoduleClassifierLib.training.task import Assessment, Task

PREDICTIONS_FILE = "out-of-fold.csv"
_CHECKPOINTS = "checkpoints"


@dataclass(frozen=True)
class Progress:
    part: str
    loss: float
    epochs_done: int  # both counts are over all folds and the final fit
    epochs_total: int


@dataclass(frozen=True, kw_only=True)
class Options:
    """`None` stands for the architecture's recipe, the set's own folds, and CUDA where there is one."""

    epochs: int | None = None
    learning_rate: float | None = None
    folds: int | None = None
    seed: int = 0
    device: str | None = None
    pretrained: Path | None = None
    excluded_patients: Collection[str] = ()
    data_credit: str = ""
    command: str = ""


def train(
    set_folder: Path,
    architecture_name: str,
    out: Path,
    options: Options,
    on_progress: Callable[[Progress], None] = lambda progress: None,
) -> ModelCard:
    """Make `out` a model folder. The same call resumes an interrupted run from its last epoch."""
    architecture = find_architecture(architecture_name)
    if (out / CARD_FILE).exists():
        raise InputError(f"{out} already holds a model. Choose another --out, or delete that folder.")
    data = PreparedSet.open(set_folder)
    options = replace(options, excluded_patients=_as_spelled_in(data, options.excluded_patients))
    data = _usable_nodules(data, architecture, options.excluded_patients)
    folds = [] if options.folds == 0 else assign_folds(data.records, options.folds, options.seed)
    run = _Run(data, architecture_name, folds, out, options, on_progress)
    assessment = run.cross_validate() if folds else None
    network = run.fit("final")
    export_onnx(network, run.task.batch([0], [0])[0], out / NETWORK_FILE)
    card = ModelCard(
        architecture=architecture_name,
        preprocessing=architecture.preprocessing,
        classes=list(run.task.classes),
        label_meaning=run.task.label_meaning,
        calibration=assessment.calibration if assessment else None,
        training=run.describe(network),
        cross_validation={"folds": len(set(folds)), **assessment.figures} if assessment else None,
        checksums={NETWORK_FILE: hashlib.sha256((out / NETWORK_FILE).read_bytes()).hexdigest()},
    )
    card.write(out)
    shutil.rmtree(run.checkpoints)
    if not any(run.checkpoints.parent.iterdir()):
        run.checkpoints.parent.rmdir()
    return card


class _Run:
    def __init__(
        self,
        data: PreparedSet,
        architecture_name: str,
        folds: Sequence[int],
        out: Path,
        options: Options,
        on_progress: Callable[[Progress], None],
    ) -> None:
        self._records, self._folds, self._out = data.records, folds, out
        self._options, self._on_progress = options, on_progress
        self._architecture = find_architecture(architecture_name)
        preprocessing = self._architecture.preprocessing
        self._recipe = _choose_recipe(RECIPES[preprocessing.kind], options)
        self._device = _choose_device(options.device)
        self._new_network(options.seed)  # missing ImageNet weights should stop the run before any work
        self.task: Task = (
            Segmentation(data, preprocessing, self._device)
            if isinstance(preprocessing, ClickPatch)
            else Classification(data, preprocessing, self._device)
        )
        self._parts = {
            f"fold {fold}": [i for i, own in enumerate(folds) if own != fold] for fold in sorted(set(folds))
        } | {"final": list(range(len(data.records)))}
        for part, nodules in reversed(self._parts.items()):
            self.task.check(nodules, "The set" if part == "final" else f"The training part of {part}")
        # Checkpoints of other data or settings are never resumed.
        identity = (VERSION, architecture_name, self._records, folds, self._recipe, options.seed)
        digest = hashlib.sha256(repr((identity, options.pretrained)).encode()).hexdigest()
        self.checkpoints = out / _CHECKPOINTS / digest[:16]

    def fit(self, part: str) -> nn.Module:
        place, epochs = list(self._parts).index(part), self._recipe.epochs
        seed = self._options.seed * 1009 + place

        def on_epoch(epoch: int, loss: float) -> None:
            self._on_progress(Progress(part, loss, place * epochs + epoch, len(self._parts) * epochs))

        network = self._new_network(seed)
        checkpoint = self.checkpoints / f"{part}.pt"
        Fit(self.task, self._parts[part], self._recipe, seed, self._device, checkpoint).run(network, on_epoch)
        return network

    def cross_validate(self) -> Assessment:
        scores: dict[int, Array] = {}
        for fold in sorted(set(self._folds)):
            network = self.fit(f"fold {fold}")
            with torch.inference_mode():
                scores |= {i: self.task.score(network, i) for i, own in enumerate(self._folds) if own == fold}
        assessment = self.task.assess(np.stack([scores[i] for i in range(len(self._records))]))
        columns = ["nodule_id", "patient_id", "fold", *assessment.by_nodule]
        rows = zip(self._records, self._folds, *assessment.by_nodule.values(), strict=True)
        with csv_writer(self._out / PREDICTIONS_FILE, columns) as write:
            for record, *values in rows:
                write([record.nodule_id, record.patient_id, *values])
        return assessment

    def describe(self, network: nn.Module) -> dict[str, Any]:
        return {
            "data": self._options.data_credit,
            "command": self._options.command,
            "nodules": len(self._records),
            "patients": len({record.patient_id for record in self._records}),
            "excluded_patients": sorted(self._options.excluded_patients),
            "recipe": asdict(self._recipe),
            "seed": self._options.seed,
            "parameters": sum(parameter.numel() for parameter in network.parameters()),
            "device": self._device.type,
            "versions": {"nodule-classifier": VERSION, "torch": str(torch.__version__)},
        }

    def _new_network(self, seed: int) -> nn.Module:
        torch.manual_seed(seed)
        network = self._architecture.build()
        load_pretrained(network, self._options.pretrained)
        return network


def _as_spelled_in(data: PreparedSet, patients: Collection[str]) -> set[str]:
    wanted = {patient.casefold() for patient in patients}
    found = {record.patient_id for record in data.records if record.patient_id.casefold() in wanted}
    if wanted and not found:
        raise InputError(
            f"{data.folder} has none of the patients to exclude. Check how their IDs are spelled."
        )
    return found


def _usable_nodules(data: PreparedSet, architecture: Architecture, excluded: Collection[str]) -> PreparedSet:
    needs_labels = not isinstance(architecture.preprocessing, ClickPatch)
    records = [
        record
        for record in data.records
        if record.patient_id not in excluded and not (needs_labels and record.truth.target is None)
    ]
    if not records:
        raise InputError(
            f"{data.folder} has no nodule to train on. A classifier needs a 'label' or 'malignancy' "
            "column in the manifest, for patients that are not excluded."
        )
    return replace(data, records=records)


def _choose_recipe(default: Recipe, options: Options) -> Recipe:
    return replace(
        default,
        epochs=options.epochs or default.epochs,
        learning_rate=options.learning_rate or default.learning_rate,
    )


def _choose_device(name: str | None) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("PyTorch finds no CUDA device. Leave --device out to train on the CPU.")
    return torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
