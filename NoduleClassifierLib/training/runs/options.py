"""The choices that `train` offers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from NoduleClassifierLib.datasets.labels import LabelSource, Ties
from NoduleClassifierLib.datasets.recognition import KnownPatients


@dataclass(frozen=True, kw_only=True)
class Options:
    """`None` leaves a choice to the architecture, the set or the machine."""

    recipe: str = "modern"
    changes: Mapping[str, Any] = field(default_factory=dict)  # to the `Recipe`'s fields
    size: int | None = None  # of a patch's side, in pixels
    pretrained: Mapping[str, Path | None] = field(default_factory=dict)  # see `load_imagenet`
    start_from: str | Path | None = None  # a bundled model's name or a model folder, to fine-tune

    labels: LabelSource | None = None
    ties: Ties = Ties.DROP
    min_readers: int = 0
    excluded: KnownPatients = field(default_factory=KnownPatients)

    folds: int | None = None  # 0 only fits
    repeats: int = 1
    only_fold: int | None = None  # the one fold to hold out; its network becomes the model
    keep_folds: bool = False  # each fold's network is written as a model folder too
    seed: int = 0
    device: str | None = None

    data_credit: str = ""
    command: str = ""
    overwrite: bool = False
