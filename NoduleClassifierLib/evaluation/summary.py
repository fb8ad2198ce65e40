"""An evaluation, as text and as a folder of files."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path

from NoduleClassifierLib.core.finding import notice
from NoduleClassifierLib.datasets.prepared import Skipped
from NoduleClassifierLib.evaluation import metrics, tables
from NoduleClassifierLib.evaluation.predictions import DIAMETER, MODEL, Prediction, write_predictions
from NoduleClassifierLib.evaluation.run_record import History
from NoduleClassifierLib.storage.atomic import not_ours, replacing_together, sole_writer, write_json

FORMAT_VERSION = 1
FILES = FIGURES_FILE, PREDICTIONS_FILE, CURVES_FILE = "figures.json", "predictions.csv", "curves.png"
_GROUP_TITLES = {"all": "All labelled nodules", "three_or_more_readers": "Three or more readers"}


@dataclass(frozen=True)
class Evaluation:
    title: str
    label_meaning: str
    classes: Sequence[str]
    predictions: Sequence[Prediction]
    parameters: int
    histories: dict[str, History] = field(default_factory=dict)
    seconds_a_nodule: float | None = None
    skipped: Sequence[Skipped] = ()

    @cached_property
    def groups(self) -> dict[str, list[Prediction]]:
        return metrics.groups(self.predictions)

    @cached_property
    def estimates(self) -> dict[str, dict[str, metrics.Figures]]:
        """By group of nodules, then for the model and for diameter alone."""
        return {
            name: {voter: metrics.estimate(group, voter) for voter in (MODEL, DIAMETER)}
            for name, group in self.groups.items()
        }

    @property
    def training_seconds(self) -> float | None:
        return sum(history.seconds for history in self.histories.values()) or None

    def describe(self) -> str:
        parts = [f"{self.title}. In brackets: 95% intervals, bootstrapped by patient."]
        has_folds = len({prediction.fold for prediction in self.predictions}) > 1
        shown = {
            name: heading for name, heading in tables.HEADINGS.items() if has_folds or name != "fold_auc"
        }
        for name, group in self.groups.items():
            counts = tables.describe_counts(metrics.class_counts(group, len(self.classes)), self.classes)
            rows = [
                [label, *tables.figure_cells(self.estimates[name][voter], list(shown))]
                for voter, label in ((MODEL, MODEL), (DIAMETER, tables.DIAMETER_ALONE))
            ]
            parts += [f"{_GROUP_TITLES[name]}: {counts}."]
            parts += [tables.markdown_table(["", *shown.values()], rows)]
        matrix = metrics.confusion(self.groups["all"], len(self.classes))
        rows = [[name, *counts] for name, counts in zip(self.classes, matrix.tolist(), strict=True)]
        corner = (
            "Label, all repeats" if any(prediction.repeat for prediction in self.predictions) else "Label"
        )
        parts.append(tables.markdown_table([corner, *(f"Called {name}" for name in self.classes)], rows))
        facts = [
            f"Calibration error {metrics.calibration_error(self.groups['all']):.3f}.",
            f"{self.parameters:,} parameters.",
            f"Training took {self.training_seconds / 60:.1f} min." if self.training_seconds else "",
            f"A nodule took {self.seconds_a_nodule * 1000:.0f} ms." if self.seconds_a_nodule else "",
        ]
        return "\n\n".join([*parts, " ".join(filter(None, facts)), notice(self.label_meaning)])

    def write(self, folder: Path, *, overwrite: bool = False) -> None:
        with sole_writer(folder):
            if not overwrite:
                require_room(folder)
            with replacing_together(folder / FIGURES_FILE) as new:
                self._write_files(new)

    def _write_files(self, folder: Path) -> None:
        from NoduleClassifierLib.evaluation.curves import write_curves  # matplotlib is slow to import

        everything = self.groups["all"]
        write_predictions(folder / PREDICTIONS_FILE, self.predictions, self.classes)
        write_curves(folder / CURVES_FILE, self.title, everything, self.classes, self.histories)
        groups = {
            group: {
                "counts": metrics.class_counts(self.groups[group], len(self.classes)),
                **{
                    voter: {name: figure and asdict(figure) for name, figure in figures.items()}
                    for voter, figures in by.items()
                },
            }
            for group, by in self.estimates.items()
        }
        document = {
            "format_version": FORMAT_VERSION,
            "title": self.title,
            "notice": notice(self.label_meaning),
            "classes": list(self.classes),
            "groups": groups,
            "confusion": metrics.confusion(everything, len(self.classes)).tolist(),
            "calibration_error": metrics.calibration_error(everything),
            "parameters": self.parameters,
            "training_seconds": self.training_seconds,
            "seconds_a_nodule": self.seconds_a_nodule,
            "skipped": [row._asdict() for row in self.skipped],
        }
        write_json(folder / FIGURES_FILE, document)


def require_room(folder: Path) -> None:
    if any((folder / name).exists() for name in FILES):
        raise not_ours(folder, "already holds an evaluation")
