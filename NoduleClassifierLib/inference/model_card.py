"""`model.json`: everything about a model folder but its weights."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from NoduleClassifierLib.core.errors import require_format
from NoduleClassifierLib.core.files import write_json
from NoduleClassifierLib.inference.catalog import CARD_FILE
from NoduleClassifierLib.preprocessing.settings import (
    Preprocessing,
    preprocessing_from_json,
    preprocessing_to_json,
)

FORMAT_VERSION = 1
NETWORK_FILE = "network.onnx"


@dataclass(frozen=True)
class Calibration:
    """Probabilities are softmax(scale * logits + bias), with one bias a class."""

    scale: float
    bias: list[float]


@dataclass(frozen=True)
class ModelCard:
    architecture: str
    preprocessing: Preprocessing
    classes: list[str]
    label_meaning: str
    calibration: Calibration | None
    training: dict[str, Any]
    cross_validation: dict[str, Any] | None
    checksums: dict[str, str]  # SHA-256 by file name

    @classmethod
    def read(cls, folder: Path) -> Self:
        fields = json.loads((folder / CARD_FILE).read_bytes())
        require_format(fields.pop("format_version"), FORMAT_VERSION, f"The model in {folder}")
        fields["preprocessing"] = preprocessing_from_json(fields["preprocessing"])
        fields["calibration"] = fields["calibration"] and Calibration(**fields["calibration"])
        return cls(**fields)

    def write(self, folder: Path) -> None:
        fields = asdict(self) | {"preprocessing": preprocessing_to_json(self.preprocessing)}
        write_json(folder / CARD_FILE, {"format_version": FORMAT_VERSION, **fields})

    def describe_figures(self) -> str:
        figures = self.cross_validation
        if not figures:
            return "Not cross-validated."
        method = f"out of fold, {figures['folds']} folds by patient"
        if "mean_dice" in figures:
            return f"Mean Dice {figures['mean_dice']:.3f} ({method})."
        scored = figures["all"]
        return (
            f"AUC {scored['auc']:.3f}, diameter alone {scored['diameter_auc']:.3f} "
            f"({method}; {scored['benign']} benign, {scored['malignant']} malignant)."
        )
