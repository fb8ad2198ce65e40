"""`run.json`: what a training run measured."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from NoduleClassifierLib.core.errors import MALFORMED, InputError, Status
from NoduleClassifierLib.datasets.labels import LabelRule
from NoduleClassifierLib.evaluation.predictions import Prediction, write_predictions
from NoduleClassifierLib.storage.atomic import write_json
from NoduleClassifierLib.storage.documents import from_document, require_version

FORMAT_VERSION = 1
RUN_FILE, OUT_OF_FOLD_FILE, FOLDS_FOLDER = "run.json", "out-of-fold.csv", "folds"
SEARCHES_FILE = "searches.json"  # what a finder's run has in place of the first two


@dataclass
class History:
    """One network's losses, epoch by epoch. Without a validation part it has no losses of that."""

    training_loss: list[float] = field(default_factory=list)
    validation_loss: list[float] = field(default_factory=list)
    kept_epoch: int = 0
    seconds: float = 0.0


@dataclass(frozen=True)
class RunRecord:
    architecture: str
    classes: list[str]
    parameters: int
    training: dict[str, Any]
    histories: dict[str, History]  # by the name of the fold
    predictions: list[Prediction]

    @property
    def folds(self) -> set[int | None]:
        return {prediction.fold for prediction in self.predictions}

    @property
    def repeats(self) -> int:
        return len({prediction.repeat for prediction in self.predictions})

    @property
    def rule(self) -> LabelRule:
        return LabelRule(**self.training["labels"])

    @property
    def seconds(self) -> float:
        return sum(history.seconds for history in self.histories.values())

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            fields = json.loads((folder / RUN_FILE).read_bytes())
            require_version(fields, FORMAT_VERSION, f"The run in {folder}")
            return from_document(fields, cls)
        except (OSError, *MALFORMED) as error:
            raise InputError(
                f"{folder} has no readable {RUN_FILE}. Give the folder of a classifier that 'train' has "
                "finished, or a model and a manifest.",
                Status.UNREADABLE,
            ) from error

    def write(self, folder: Path) -> None:
        if self.predictions:
            write_predictions(folder / OUT_OF_FOLD_FILE, self.predictions, self.classes)
        write_json(folder / RUN_FILE, {"format_version": FORMAT_VERSION, **asdict(self)})


def fold_folder(run: Path, name: str) -> Path:
    """Where a run keeps the model of a fold."""
    return run / FOLDS_FOLDER / name.replace(",", "").replace(" ", "-")
