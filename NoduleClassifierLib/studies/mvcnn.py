"""The multi-view paper's studies (Kang et al., PLoS ONE 2017), each on two and on three diagnoses."""

from collections.abc import Sequence
from dataclasses import replace

from NoduleClassifierLib.datasets.labels import LabelSource
from NoduleClassifierLib.models.mvcnn import GRID_CHANNELS, GRID_POOLS, head_name
from NoduleClassifierLib.studies.runner import StudyRunner, TableRow, table

_CHAINS = ("softmax", "cnn1", "cnn2", "cnn3")
_FIGURES = {
    LabelSource.DIAGNOSIS: ("error", "sensitivity", "specificity", "fold_auc"),
    LabelSource.DIAGNOSIS3: ("error", "fold_auc"),
}


def chains(runner: StudyRunner) -> str:
    return _compare(runner, [f"{name}{views}" for name in _CHAINS for views in ("-1view", "")])


def graphs(runner: StudyRunner) -> str:
    return _compare(runner, ["inception1", "inception2", "inception-resnet"])


def head(runner: StudyRunner) -> str:
    """Inception1 by its head's channels and pooling size. The paper chose among them on its test folds."""
    return _compare(
        runner,
        [head_name(count, pool).removeprefix("mvcnn-") for count in GRID_CHANNELS for pool in GRID_POOLS],
    )


def strategies(runner: StudyRunner) -> str:
    return _compare(runner, ["inception1", "one-view-one-network1", "one-view-one-network2"])


def _compare(runner: StudyRunner, names: Sequence[str]) -> str:
    tables = []
    for labels, figures in _FIGURES.items():
        options = replace(runner.scale.mvcnn, labels=labels)
        tables.append(
            table(
                "Network", [TableRow(name, runner.run(f"mvcnn-{name}", options)) for name in names], figures
            )
        )
    return "\n\n".join(tables)
