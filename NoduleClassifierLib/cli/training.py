"""The commands that make models."""

import shlex
import sys
from enum import StrEnum
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from NoduleClassifierLib.cli.terminal import EXIT_INCOMPLETE, counting, progress_bars
from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.datasets.manifest import read_manifest


class Device(StrEnum):
    CPU = "cpu"
    CUDA = "cuda"


def prepare(
    manifest: Annotated[Path, Argument(metavar="MANIFEST", help="As for batch, with patient_id and labels.")],
    out: Annotated[Path, Option(metavar="SET", help="The folder to write.")],
) -> None:
    """Cut the nodules of a manifest out of their scans, for training."""
    from NoduleClassifierLib.prepare import prepare as prepare_set

    rows = read_manifest(manifest, required=("image", "patient_id"))
    with counting("Preparing", len(rows)) as advance:
        data, skipped = prepare_set(rows, out, advance)
    for row, error in skipped:
        print(f"Left out '{row.nodule_id}': {error}", file=sys.stderr)
    labels = [record.truth.label for record in data.records]
    patients = {record.patient_id for record in data.records}
    print(
        f"Wrote {out}: {len(labels)} nodules of {len(patients)} patients; {labels.count(0)} benign, "
        f"{labels.count(1)} malignant, {labels.count(None)} undecided or unlabelled."
    )
    if skipped:
        raise typer.Exit(EXIT_INCOMPLETE)


def train(
    prepared: Annotated[Path, Argument(metavar="SET", help="What 'prepare' wrote.")],
    model: Annotated[str, Option(metavar="ARCHITECTURE", help="tmme, mvcnn-inception1 or segmenter.")],
    out: Annotated[Path, Option(metavar="FOLDER", help="The model folder to write.")],
    epochs: Annotated[int | None, Option(min=1, help="By default the architecture's recipe.")] = None,
    learning_rate: Annotated[float | None, Option(min=1e-9, help="The schedule's peak.")] = None,
    folds: Annotated[
        int | None, Option(min=0, help="By default the manifest's, else 5. 0 only fits.")
    ] = None,
    seed: Annotated[int, Option(min=0, max=2**32 - 1, help="The same seed repeats a run.")] = 0,
    device: Annotated[Device | None, Option(help="By default CUDA, where there is one.")] = None,
    pretrained: Annotated[Path | None, Option(metavar="FILE", help="ImageNet weights, if offline.")] = None,
    exclude: Annotated[Path | None, Option(metavar="MANIFEST", help="Leave out its patients.")] = None,
    credit: Annotated[str, Option(help="Where the data comes from, for model.json.")] = "",
) -> None:
    """Cross-validate by patient, then fit on everything. Run it again to resume."""
    for package in ("torch", "torchvision", "sklearn", "onnx", "onnxscript"):
        if not find_spec(package):
            raise InputError(
                f"Training needs {package}. In the project's folder, run: pip install '.[train]'"
            )
    from NoduleClassifierLib.training import run

    excluded = read_manifest(exclude, required=("patient_id",)) if exclude else []
    options = run.Options(
        epochs=epochs,
        learning_rate=learning_rate,
        folds=folds,
        seed=seed,
        device=device,
        pretrained=pretrained,
        excluded_patients={row.required("patient_id") for row in excluded},
        data_credit=credit,
        command=shlex.join(["nodule-classifier", *sys.argv[1:]]),
    )
    with progress_bars() as bars:
        task = bars.add_task("Cutting patches", total=None)

        def show(progress: run.Progress) -> None:
            state = f"{progress.part}, loss {progress.loss:.3f}"
            bars.update(task, description=state, completed=progress.epochs_done, total=progress.epochs_total)
            if bars.disable:
                print(f"Epoch {progress.epochs_done} of {progress.epochs_total}: {state}", file=sys.stderr)

        card = run.train(prepared, model, out, options, show)
    print(f"Wrote {out}. {card.describe_figures()}")
