"""The commands that measure models."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from NoduleClassifierLib.cli import training
from NoduleClassifierLib.cli.data import (
    ConfirmOption,
    IgnoreOption,
    LabelColumnOption,
    ScansOption,
    SegmenterOption,
    SourceOption,
    WorkersOption,
    nodule_rows,
    report_skipped,
    whole_scan_rows,
)
from NoduleClassifierLib.cli.finding import evaluate_finder
from NoduleClassifierLib.cli.terminal import EXIT_INCOMPLETE, counting, require_extra
from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.datasets.labels import LabelSource, Ties
from NoduleClassifierLib.datasets.manifest import read_manifest


class Study(StrEnum):
    COPIES = "copies"
    BRANCHES = "branches"
    BACKBONES = "backbones"
    ENSEMBLE = "ensemble"
    CHAINS = "chains"
    GRAPHS = "graphs"
    HEAD = "head"
    STRATEGIES = "strategies"
    LEAK = "leak"


class StudySizeName(StrEnum):
    QUICK = "quick"
    PAPER = "paper"


def evaluate(
    model: Annotated[str, Argument(metavar="FOLDER|NAME", help="What 'train' wrote, or a bundled model.")],
    manifest: Annotated[
        Path | None, Argument(help="New nodules, as for prepare. Without it, the run's own folds.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Write figures, curves and predictions here.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier evaluation in --out.")] = False,
    source: SourceOption = None,
    segmenter: SegmenterOption = None,
    confirm: ConfirmOption = False,
    scans: ScansOption = None,
    ignore: IgnoreOption = None,
    labels: Annotated[
        LabelSource | None, Option(help="By default the manifest's own, else the model's.")
    ] = None,
    ties: Annotated[Ties | None, Option(help="The mode of equally common ratings.")] = None,
    min_readers: Annotated[int, Option(min=0, help="Leave out nodules with fewer ratings.")] = 0,
    label_column: LabelColumnOption = None,
    include_seen: Annotated[
        bool, Option("--include-seen", help="Score the model's own patients too.")
    ] = False,
    workers: WorkersOption = None,
) -> None:
    """Accuracy and AUC with intervals, beside diameter alone: of a run, or of a model on new nodules."""
    from NoduleClassifierLib.evaluation.evaluate import evaluate_model, evaluate_run
    from NoduleClassifierLib.evaluation.summary import require_room
    from NoduleClassifierLib.inference.bundled import CARD_FILE, FINDERS
    from NoduleClassifierLib.inference.model_card import ModelCard
    from NoduleClassifierLib.preprocessing.settings import Role

    if out and not overwrite:
        require_room(out)
    if model in FINDERS or (
        Path(model, CARD_FILE).is_file() and ModelCard.read(Path(model)).role is Role.FINDER
    ):
        is_listed = manifest and not (scans or manifest.is_dir())
        rows = (
            []
            if manifest is None
            else read_manifest(manifest)
            if is_listed
            else whole_scan_rows(manifest, scans, ignore)
        )
        return evaluate_finder(
            model,
            rows,
            out,
            overwrite=overwrite,
            segmenter=segmenter,
            include_seen=include_seen,
            workers=workers,
        )
    if manifest is None:
        if source or labels or ties or min_readers or label_column or include_seen or segmenter or confirm:
            raise InputError(
                "A run is evaluated on the labels it was trained with. Give a manifest, or only --out."
            )
        evaluation = evaluate_run(Path(model))
    else:
        rows = nodule_rows(manifest, scans, ("image", "patient_id"), label_column, confirm=confirm)
        with counting("Classifying", len(rows)) as advance:
            evaluation = evaluate_model(
                model,
                rows,
                source=source,
                segmenter=segmenter,
                labels=labels,
                ties=ties,
                min_readers=min_readers,
                include_seen=include_seen,
                workers=workers,
                on_row=advance,
            )
    report_skipped(evaluation.skipped)
    print(evaluation.describe())
    if out:
        evaluation.write(out, overwrite=overwrite)
    if evaluation.skipped:
        raise typer.Exit(EXIT_INCOMPLETE)
    return None


def study(
    name: Annotated[Study, Argument(help="The experiment.")],
    prepared: training.SetArgument,
    out: Annotated[Path, Option(metavar="DIR", help="Keeps the runs, which studies share, and the tables.")],
    scale: Annotated[
        StudySizeName, Option(help="Cut down for a CPU, or as in the papers.")
    ] = StudySizeName.QUICK,
    epochs: Annotated[int | None, Option(min=1, help="In place of the scale's.")] = None,
    folds: Annotated[int | None, Option(min=2, help="In place of the scale's.")] = None,
    repeats: Annotated[int | None, Option(min=1, help="In place of the scale's.")] = None,
    pretrained: training.PretrainedOption = None,
    device: training.DeviceOption = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace a table in --out that was edited.")
    ] = False,
) -> None:
    """Run an experiment of the papers, and print its table. Run it again to resume."""
    require_extra("train", *training.TRAINING_PACKAGES)
    from NoduleClassifierLib.studies.catalog import run_study
    from NoduleClassifierLib.training.cluster import is_first_process

    given = {
        "folds": folds,
        "repeats": repeats,
        "device": device,
        "pretrained": training.parse_pretrained(pretrained),
    }
    overrides = {option: value for option, value in given.items() if value}
    with training.training_progress() as show:
        text = run_study(
            name,
            prepared,
            out,
            scale=scale,
            overrides=overrides,
            epochs=epochs,
            overwrite=overwrite,
            on_progress=show,
        )
    if is_first_process():
        print(text)
