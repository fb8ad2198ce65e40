"""`run.json`: what a training run measured."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from NoduleClassifierLib.core.errors import MALFORMED, InputError, Status, require_format
from NoduleClassifierLib.datasets.labels import LabelRule
from NoduleClassifierLib.evaluation.predictions import Prediction
from NoduleClassifierLib.storage.files import write_json

FORMAT_VERSION = 1
RUN_FILE = "run.json"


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
        return {one.fold for one in self.predictions}

    @property
    def repeats(self) -> int:
        return len({one.repeat for one in self.predictions})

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
            require_format(fields.pop("format_version"), FORMAT_VERSION, f"The run in {folder}")
            fields["histories"] = {name: History(**one) for name, one in fields["histories"].items()}
            fields["predictions"] = list(map(Prediction.from_json, fields["predictions"]))
            return cls(**fields)
        except (OSError, *MALFORMED) as error:
            raise InputError(
                f"{folder} has no readable {RUN_FILE}. Give the folder of a classifier that 'train' has "
                "finished, or a model and a manifest.",
                Status.UNREADABLE,
            ) from error

    def write(self, folder: Path) -> None:
        write_json(folder / RUN_FILE, {"format_version": FORMAT_VERSION, **asdict(self)})
