"""The sizes at which the studies run."""

from dataclasses import dataclass

from NoduleClassifierLib.datasets.labels import LabelSource
from NoduleClassifierLib.training.runs.options import Options


@dataclass(frozen=True)
class StudySize:
    tmme: str  # the architecture whose copies and branches are studied
    backbone: str  # that of its branches
    branches: Options  # and copies
    backbones: Options
    separate_configurations: bool  # else the 27 are read off the ensemble, whose backbones they share
    mvcnn: Options
    leak_network: str
    leak: Options


def _tmme(folds: int, epochs: int, size: int | None = None) -> Options:
    return Options(labels=LabelSource.MODE, folds=folds, size=size, changes={"epochs": epochs})


_TMME_PAPER = Options(recipe="paper", labels=LabelSource.MODE, folds=10, repeats=10)
_MVCNN_PAPER = Options(recipe="paper", folds=10, repeats=5)

STUDY_SIZES = {
    "quick": StudySize(
        tmme="tmme",
        backbone="resnet18",
        branches=_tmme(folds=3, epochs=10),
        backbones=_tmme(folds=2, epochs=5, size=32),
        separate_configurations=False,
        mvcnn=Options(folds=3, changes={"epochs": 8, "validation_share": 0.2}),
        leak_network="mvcnn-cnn1",
        leak=Options(folds=2, changes={"epochs": 2}),
    ),
    "paper": StudySize(
        tmme="tmme-resnet50",
        backbone="resnet50",
        branches=_TMME_PAPER,
        backbones=_TMME_PAPER,
        separate_configurations=True,
        mvcnn=_MVCNN_PAPER,
        leak_network="mvcnn-inception1",
        leak=_MVCNN_PAPER,
    ),
}
