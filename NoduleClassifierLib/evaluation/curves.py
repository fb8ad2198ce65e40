"""One picture: ROC, calibration, confusion matrix and learning curves."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from NoduleClassifierLib.evaluation import metrics
from NoduleClassifierLib.evaluation.predictions import DIAMETER, MODEL, Prediction
from NoduleClassifierLib.evaluation.run_record import History
from NoduleClassifierLib.evaluation.tables import DIAMETER_ALONE
from NoduleClassifierLib.storage.atomic import replacing


def write_curves(
    path: Path,
    title: str,
    predictions: Sequence[Prediction],
    classes: Sequence[str],
    histories: Mapping[str, History],
) -> None:
    panels = 4 if histories else 3
    figure = Figure(figsize=(4 * panels, 4.3), layout="constrained")
    figure.suptitle(title, parse_math=False)
    axes = figure.subplots(1, panels)
    _draw_roc(axes[0], predictions)
    _draw_calibration(axes[1], predictions)
    _draw_confusion(axes[2], predictions, classes)
    if histories:
        _draw_learning(axes[3], list(histories.values()))
    with replacing(path) as partial:
        figure.savefig(partial, dpi=110)


def _draw_roc(axes: Axes, predictions: Sequence[Prediction]) -> None:
    axes.axline((0, 0), (1, 1), color="0.75", linestyle=":")
    for voter, label, color in ((MODEL, MODEL, "C0"), (DIAMETER, DIAMETER_ALONE, "0.4")):
        axes.plot(*metrics.roc_curve(predictions, voter), label=label, color=color)
    axes.set(title="ROC, benign or not", xlabel="1 - specificity", ylabel="Sensitivity", aspect="equal")
    axes.legend(loc="lower right")


def _draw_calibration(axes: Axes, predictions: Sequence[Prediction]) -> None:
    expected, observed, counts = metrics.calibration_curve(predictions)
    axes.axline((0, 0), (1, 1), color="0.75", linestyle=":")
    axes.scatter(expected, observed, 10 + 400 * counts / counts.sum())
    axes.set(
        title="Calibration (area: nodules)", xlabel="Probability", ylabel="Share malignant", aspect="equal"
    )


def _draw_confusion(axes: Axes, predictions: Sequence[Prediction], classes: Sequence[str]) -> None:
    counts = metrics.confusion(predictions, len(classes))
    axes.imshow(counts, cmap="Blues", vmin=0)
    for (row, column), count in np.ndenumerate(counts):
        color = "white" if count > counts.max() / 2 else "black"
        axes.text(column, row, str(count), ha="center", va="center", color=color)
    axes.set_xticks(range(len(classes)), classes)
    axes.set_yticks(range(len(classes)), classes, rotation=90, va="center")
    axes.set(
        title="Confusion, all repeats"
        if any(prediction.repeat for prediction in predictions)
        else "Confusion",
        xlabel="Called",
        ylabel="Label",
    )


def _draw_learning(axes: Axes, histories: Sequence[History]) -> None:
    lines = {}
    for history in histories:
        for name, color, losses in (
            ("training", "C0", history.training_loss),
            ("validation", "C1", history.validation_loss),
        ):
            if losses:
                (lines[name],) = axes.plot(range(1, len(losses) + 1), losses, ".-", color=color, alpha=0.6)
        if history.validation_loss:
            kept = history.kept_epoch
            (lines["kept"],) = axes.plot(kept, history.validation_loss[kept - 1], "k*")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set(title="Learning, each network", xlabel="Epoch", ylabel="Loss")
    axes.legend(lines.values(), lines.keys())
