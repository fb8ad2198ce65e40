"""Running the cross-validations that studies ask for, each once, and tabling them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from NoduleClassifierLib.datasets.prepared import PreparedSet
from NoduleClassifierLib.evaluation import metrics, tables
from NoduleClassifierLib.evaluation.predictions import DIAMETER, MODEL
from NoduleClassifierLib.evaluation.run_record import RUN_FILE, RunRecord
from NoduleClassifierLib.models.backbones import BACKBONES
from NoduleClassifierLib.studies.sizes import StudySize
from NoduleClassifierLib.training.cluster import Cluster
from NoduleClassifierLib.training.runs.cross_validation import OnProgress
from NoduleClassifierLib.training.runs.options import Options
from NoduleClassifierLib.training.runs.plan import RunPlan
from NoduleClassifierLib.training.runs.train import cross_validate

Method = Callable[[RunPlan, Cluster, Path, OnProgress], RunRecord]


@dataclass(frozen=True)
class TableRow:
    """A row of a table: a network, or progress of its members."""

    label: str
    record: RunRecord
    voter: str = MODEL


@dataclass(frozen=True)
class StudyRunner:
    data: PreparedSet
    scale: StudySize
    out: Path
    cluster: Cluster
    overrides: Mapping[str, Any]  # of every run's `Options`
    recipe_overrides: Mapping[str, Any]
    on_progress: OnProgress

    def run(
        self,
        architecture: str,
        options: Options,
        method: Method = cross_validate,
        tag: str = "",
        **changes: Any,
    ) -> RunRecord:
        """`changes` are to the recipe. A run that an earlier study or call has finished is only read."""
        changes = {**options.changes, **changes, **self.recipe_overrides}
        plan = RunPlan.choose(self.data, architecture, replace(options, changes=changes, **self.overrides))
        name = "-".join(filter(None, (architecture, tag)))
        folder = self.out / "runs" / f"{name}-{self.cluster.device.type}-{plan.identity[:8]}"
        with self.cluster.sole_writer(folder):
            return self.cluster.on_first(lambda: _finished(folder)) or method(
                plan,
                self.cluster,
                folder,
                lambda progress: self.on_progress(replace(progress, part=f"{name}, {progress.part}")),
            )


def _finished(folder: Path) -> RunRecord | None:
    return RunRecord.read(folder) if (folder / RUN_FILE).exists() else None


def table(heading: str, table_rows: Sequence[TableRow], names: Sequence[str]) -> str:
    """The rows' figures and those of diameter alone, under the settings of the first."""
    rows = []
    for table_row in [*table_rows, TableRow(tables.DIAMETER_ALONE, table_rows[0].record, DIAMETER)]:
        estimates = metrics.estimate(metrics.labelled(table_row.record.predictions), table_row.voter)
        cost = [f"{table_row.record.parameters:,}", f"{table_row.record.seconds / 60:.1f}"]
        rows.append(
            [
                table_row.label,
                *tables.figure_cells(estimates, names),
                *(cost if table_row.voter == MODEL else ["", ""]),
            ]
        )
    headings = [heading, *(tables.HEADINGS[name] for name in names), "Parameters", "Minutes"]
    settings = describe_settings([table_row.record for table_row in table_rows])
    return f"{settings}\n\n{tables.markdown_table(headings, rows)}"


def describe_settings(records: Sequence[RunRecord]) -> str:
    first, training = records[0], records[0].training
    counts = tables.describe_counts(
        metrics.class_counts(first.predictions, len(first.classes)), first.classes
    )
    recipe = training["recipe"]
    random = {name for record in records for name in record.training["started_at_random"]}
    return (
        f"Labels: {first.rule} ({counts}). {first.repeats} x {len(first.folds)} folds, "
        f"{training['size']} px, {'paper' if recipe['sgd'] else 'modern'} recipe, "
        f"at most {recipe['epochs']} epochs, {training['device']}."
    ) + "".join(f" **{BACKBONES[name].title} starts at random.**" for name in sorted(random))
