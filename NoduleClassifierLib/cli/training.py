"""The commands that make models."""

import shlex
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from NoduleClassifierLib.cli.terminal import progress_bars, require_extra
from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.datasets.labels import LabelSource, Ties
from NoduleClassifierLib.datasets.manifest import read_manifest

if TYPE_CHECKING:
    from NoduleClassifierLib.training.runs.cross_validation import OnProgress, Progress

TRAINING_PACKAGES = ("torch", "torchvision", "sklearn", "onnx", "onnxscript")
_LOG_SECONDS = 60


class Device(StrEnum):
    CPU = "cpu"
    CUDA = "cuda"


class Preset(StrEnum):
    MODERN = "modern"
    PAPER = "paper"


SetArgument = Annotated[Path, Argument(metavar="SET", help="What 'prepare' wrote.")]
OverwriteOption = Annotated[bool, Option("--overwrite", help="Replace a model in --out.")]
DeviceOption = Annotated[Device | None, Option(help="By default CUDA, where there is one.")]
PretrainedOption = Annotated[
    list[str] | None,
    Option(metavar="BACKBONE=FILE", help="ImageNet weights in place of the hub's, or BACKBONE=random."),
]


def train(
    prepared: SetArgument,
    out: Annotated[Path, Option(metavar="FOLDER", help="The model folder to write.")],
    model: Annotated[str | None, Option(metavar="ARCHITECTURE", help="See 'models --architectures'.")] = None,
    start_from: Annotated[str | None, Option(metavar="NAME|FOLDER", help="A model to fine-tune.")] = None,
    labels: Annotated[LabelSource | None, Option(help="By default the set's own, else median.")] = None,
    ties: Annotated[Ties, Option(help="The mode of equally common ratings.")] = Ties.DROP,
    min_readers: Annotated[int, Option(min=0, help="Leave out nodules with fewer ratings.")] = 0,
    exclude: Annotated[Path | None, Option(metavar="MANIFEST", help="Leave out its patients.")] = None,
    folds: Annotated[
        int | None, Option(min=0, help="By default the manifest's, else 5. 0 only fits.")
    ] = None,
    repeats: Annotated[int, Option(min=1, help="Cross-validate again on other folds.")] = 1,
    only_fold: Annotated[int | None, Option(help="Hold out this fold, and keep that network.")] = None,
    keep_folds: Annotated[bool, Option("--keep-folds", help="Write each fold's model too.")] = False,
    recipe: Annotated[Preset, Option(help="The next options change it.")] = Preset.MODERN,
    epochs: Annotated[int | None, Option(min=1, help="The most to train.")] = None,
    learning_rate: Annotated[float | None, Option(min=1e-9, help="The schedule's peak.")] = None,
    batch_size: Annotated[int | None, Option(min=2, help="Over all processes.")] = None,
    copies: Annotated[int | None, Option(min=0, max=359, help="Fixed augmented copies of each.")] = None,
    validation: Annotated[
        float | None, Option(min=0, max=0.5, help="The share of training patients that only decide.")
    ] = None,
    freeze: Annotated[bool | None, Option(help="Keep the backbones' early layers as they are.")] = None,
    soft_targets: Annotated[bool | None, Option(help="Learn from the mean rating, not the label.")] = None,
    size: Annotated[int | None, Option(min=32, max=224, help="The patches' side in pixels.")] = None,
    pretrained: PretrainedOption = None,
    seed: Annotated[int, Option(min=0, max=2**32 - 1, help="The same seed repeats a run.")] = 0,
    device: DeviceOption = None,
    credit: Annotated[str, Option(help="Where the data comes from, for model.json.")] = "",
    overwrite: OverwriteOption = False,
) -> None:
    """Cross-validate by patient, then fit on everything. Run it again to resume."""
    require_extra("train", *TRAINING_PACKAGES)
    from NoduleClassifierLib.datasets.recognition import KnownPatients, series_key
    from NoduleClassifierLib.training.cluster import is_first_process
    from NoduleClassifierLib.training.runs import train as training_run
    from NoduleClassifierLib.training.runs.options import Options

    changes: dict[str, Any] = {
        "epochs": epochs,
        "learning_rate": learning_rate,
        "batch_size": batch_size,
        "copies": copies,
        "validation_share": validation,
        "freeze_early_layers": freeze,
        "soft_targets": soft_targets,
    }
    excluded = read_manifest(exclude, required=("patient_id",)) if exclude else []
    options = Options(
        recipe=recipe,
        changes={name: value for name, value in changes.items() if value is not None},
        size=size,
        pretrained=parse_pretrained(pretrained),
        start_from=start_from,
        labels=labels,
        ties=ties,
        min_readers=min_readers,
        excluded=KnownPatients(
            frozenset(row.required("patient_id") for row in excluded),
            frozenset(series_key(row.text("series_uid")) for row in excluded),
        ),
        overwrite=overwrite,
        folds=folds,
        repeats=repeats,
        only_fold=only_fold,
        keep_folds=keep_folds,
        seed=seed,
        device=device,
        data_credit=credit,
        command=shlex.join(["nodule-classifier", *sys.argv[1:]]),
    )
    with training_progress() as show:
        card = training_run.train(prepared, model, out, options, show)
    if is_first_process():
        print(f"Wrote {out}. {card.describe_figures()}")
        are_calibrated = (
            card.training["validation_nodules"] or card.training["recipe"]["folds_decide_for_each_other"]
        )
        if card.decision and card.cross_validation and not are_calibrated:
            print("The folds had no validation part: they did not stop early, and are uncalibrated.")
        if card.decision and not card.calibration:
            print("No nodules were spared for calibration, so its probabilities are uncalibrated.")


def combine(
    models: Annotated[list[str], Argument(metavar="NAME|FOLDER...", help="Two or more classifiers.")],
    out: Annotated[Path, Option(metavar="FOLDER", help="The model folder to write.")],
    overwrite: OverwriteOption = False,
) -> None:
    """Make one model of several, such as a run's folds or unlike architectures."""
    from NoduleClassifierLib.training.combine import combine as combine_models

    print(f"Wrote {out}. {combine_models(models, out, overwrite=overwrite).describe_figures()}")


def parse_pretrained(pairs: list[str] | None) -> dict[str, Path | None]:
    sources = {}
    for pair in pairs or ():
        backbone, _, source = pair.partition("=")
        if not source:
            raise InputError(f"--pretrained is '{pair}'. Name the backbone too, like resnet50=weights.pth.")
        sources[backbone.strip().lower()] = None if source == "random" else Path(source).expanduser()
    return sources


@contextmanager
def training_progress() -> Iterator["OnProgress"]:
    """A bar in a terminal. A log gets a line for each epoch, and at least one a minute."""
    from rich.progress import BarColumn, TaskProgressColumn, TextColumn

    from NoduleClassifierLib.training.cluster import is_first_process

    logged, logged_at = ("", 0), 0.0
    with progress_bars(
        BarColumn(), TaskProgressColumn(), TextColumn("{task.description}", markup=False)
    ) as bars:
        task = bars.add_task("Cutting patches", total=None, visible=is_first_process())

        def show(progress: "Progress") -> None:
            nonlocal logged, logged_at
            state = f"{progress.part}, epoch {progress.epoch}, loss {progress.loss:.3f}"
            if progress.seconds_left is not None:
                state += f", about {timedelta(seconds=round(progress.seconds_left))} left"
            bars.update(task, description=state, completed=progress.done, total=1)
            place = progress.part, progress.epoch
            if bars.disable and (place != logged or time.monotonic() - logged_at > _LOG_SECONDS):
                logged, logged_at = place, time.monotonic()
                print(f"{progress.done:4.0%} {state}", file=sys.stderr)

        yield show
