"""From a user's options to the data, labels, recipe and networks of a run."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import torch
from torch import nn

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.version import VERSION
from NoduleClassifierLib.datasets.labels import LabelRule, LabelSource
from NoduleClassifierLib.datasets.prepared import PreparedSet
from NoduleClassifierLib.datasets.recognition import KnownPatients
from NoduleClassifierLib.models.backbones import BACKBONES, backbones_in
from NoduleClassifierLib.models.blueprint import Blueprint
from NoduleClassifierLib.models.imagenet import load_imagenet
from NoduleClassifierLib.preprocessing.features import Features
from NoduleClassifierLib.preprocessing.search_grid import SearchGrid
from NoduleClassifierLib.preprocessing.settings import Role, SegmenterInput, role_of
from NoduleClassifierLib.training.architectures import Architecture, find_architecture
from NoduleClassifierLib.training.recipe import Recipe
from NoduleClassifierLib.training.runs.fine_tuning import StartingModel
from NoduleClassifierLib.training.runs.folds import Split, Splitter
from NoduleClassifierLib.training.runs.options import Options
from NoduleClassifierLib.training.task import TaskSetup


@dataclass(frozen=True)
class RunPlan:
    name: str
    architecture: Architecture
    recipe: Recipe
    rule: LabelRule | None  # only a classifier learns labels
    data: PreparedSet  # only the nodules that take part
    parent: StartingModel | None
    options: Options

    @classmethod
    def choose(cls, data: PreparedSet, name: str | None, options: Options) -> Self:
        if options.start_from and options.pretrained:
            raise InputError("A model to fine-tune brings its own weights. Leave `pretrained` out.")
        parent = StartingModel.open(options.start_from) if options.start_from else None
        name, architecture = _choose_architecture(name, parent, options.size)
        recipe = architecture.find_recipe(options.recipe, fine_tuning=parent is not None)
        recipe = replace(recipe, **options.changes)
        excluded = _patients_in(data, options.excluded)
        if options.excluded.ids and not excluded:
            raise InputError(
                f"{data.folder} has none of the patients to exclude. Check how their IDs are spelled."
            )
        options = replace(options, excluded=KnownPatients(frozenset(excluded)))
        records = [record for record in data.records if record.patient_id not in excluded]
        rule = None
        role = role_of(architecture.preprocessing)
        records = [record for record in records if record.findings is None or role is Role.FINDER]
        if role is Role.CLASSIFIER:
            source = options.labels or LabelSource.default_for(record.truth for record in records)
            rule = LabelRule(LabelSource(source), options.ties, options.min_readers)
            records = [record for record in records if rule.target(record.truth, soft=recipe.soft_targets)]
        if not records:
            raise InputError(
                f"{data.folder} has no nodule to train on. A classifier needs a 'label', 'malignancy' or "
                "'diagnosis' column in the manifest that suits `labels`, for patients that are not excluded."
            )
        return cls(name, architecture, recipe, rule, replace(data, records=records), parent, options)

    @cached_property
    def labels(self) -> list[int | None]:
        return [self.rule.label(record.truth) if self.rule else 0 for record in self.data.records]

    @property
    def seen_patients(self) -> KnownPatients:
        return self.parent.patients if self.parent else KnownPatients()

    @cached_property
    def pretrained(self) -> dict[str, Path | None]:
        """The choices about the backbones that this architecture has."""
        if not self.options.pretrained:
            return {}
        with torch.device("meta"):
            kinds = set(map(type, backbones_in(self._build())))
        return {
            name: file
            for name, file in sorted(self.options.pretrained.items())
            if BACKBONES.get(name) in kinds
        }

    @cached_property
    def identity(self) -> str:
        """Changes with the data and the settings, so that no checkpoint of others is resumed."""
        files = {name: file and _checksum(file) for name, file in self.pretrained.items()}
        start = self.parent.card.checksums if self.parent else files
        settings = (
            self.name,
            self.architecture.preprocessing,
            self.recipe,
            self.rule,
            self.options.seed,
            start,
        )
        return hashlib.sha256(
            ascii((VERSION, self.data.records, self.splits, settings)).encode()
        ).hexdigest()[:16]

    @cached_property
    def splits(self) -> list[Split]:
        labels = self.labels
        self._require_classes(set(labels), "The set", "Add some, or choose other `labels`.")
        splits = Splitter(
            self.data.records, labels, self.recipe, self.options, _patients_in(self.data, self.seen_patients)
        ).plan()
        for split in splits:
            present = {labels[i] for i in split.learning}
            self._require_classes(
                present, f"The training part of {split.name}", "Add some, or change the folds."
            )
        tested = {labels[i] for split in splits for i in split.held_out} - {None}
        if self.rule and any(split.held_out for split in splits) and len(tested) < 2:
            raise InputError("The held-out nodules are of one class, and test nothing. Choose other folds.")
        return splits

    def task_setup(self, device: torch.device) -> TaskSetup:
        return TaskSetup(
            self.data, self.architecture.preprocessing, self.rule, self.recipe, device, self.options.seed
        )

    def new_network(self, seed: int) -> nn.Module:
        torch.manual_seed(seed)
        network = self._build()
        if self.parent:
            self.parent.copy_into(network, len(self.classes))
        else:
            load_imagenet(network, self.options.pretrained)
        for backbone in backbones_in(network):
            if self.recipe.freeze_early_layers and (backbone.pretrained or self.parent):
                backbone.freeze_early_layers()
        return network

    @property
    def classes(self) -> tuple[str, ...]:
        return self.rule.classes if self.rule else ("background", "nodule")

    def _build(self) -> nn.Module:
        settings = self.architecture.preprocessing
        return self.architecture.build(
            Blueprint(settings.size, len(self.classes), self.recipe.dropout, preprocessing=settings)
        )

    def _require_classes(self, present: set[int | None], part: str, fix: str) -> None:
        for label, name in enumerate(self.rule.classes if self.rule else ()):
            if label not in present:
                raise InputError(f"{part} has no {name} nodule to learn from. {fix}")


def _choose_architecture(
    name: str | None, parent: StartingModel | None, size: int | None
) -> tuple[str, Architecture]:
    if parent:
        network, architecture = parent.network, find_architecture(parent.network.architecture)
        if name not in (None, network.architecture) or size not in (None, network.preprocessing.size):
            raise InputError(
                f"'{parent.name}' is a {network.architecture} with patches of its own. "
                "Leave out `model` and `size`."
            )
        if network.preprocessing.kind != architecture.preprocessing.kind:
            raise InputError(f"'{parent.name}' is of an earlier design. It can be used, but not fine-tuned.")
        return network.architecture, replace(architecture, preprocessing=network.preprocessing)
    if name is None:
        raise InputError("Name an architecture with `model`, or a model to fine-tune with `start_from`.")
    architecture = find_architecture(name)
    if size is None:
        return name, architecture
    if isinstance(architecture.preprocessing, SegmenterInput | SearchGrid | Features):
        raise InputError("This architecture's input has one size. Leave `size` out.")
    return name, replace(architecture, preprocessing=replace(architecture.preprocessing, size=size))  # type: ignore[type-var]


def _checksum(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def _patients_in(data: PreparedSet, known: KnownPatients) -> set[str]:
    """Their IDs, as the set spells them."""
    return known.among((record.patient_id, record.keys) for record in data.records)
