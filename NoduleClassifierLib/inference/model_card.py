"""`model.json`: everything about a model folder but its weights."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from NoduleClassifierLib.core.characteristics import Agreement
from NoduleClassifierLib.core.errors import MALFORMED, InputError, Status, require_format
from NoduleClassifierLib.inference.bundled import CARD_FILE
from NoduleClassifierLib.preprocessing.click_patch import ClickPatch
from NoduleClassifierLib.preprocessing.settings import (
    Preprocessing,
    preprocessing_from_json,
    preprocessing_to_json,
)
from NoduleClassifierLib.storage.files import write_json

FORMAT_VERSION = 1
NETWORK_FILE = "network.onnx"
PATIENTS_FILE = "patients.json"


@dataclass(frozen=True)
class Calibration:
    """Probabilities are softmax(scale * logits + bias), with one bias a class."""

    scale: float
    bias: list[float]


@dataclass(frozen=True)
class Decision:
    """Where a probability, and diameter alone, count as malignant in an evaluation."""

    threshold: float
    diameter_mm: float
    class_of_large: int  # the commonest malignant class, which diameter alone predicts from there on


@dataclass(frozen=True)
class ModelCard:
    architecture: str
    preprocessing: Preprocessing
    classes: list[str]
    members: list[str]  # the parts of the network that vote
    label_meaning: str
    calibration: Calibration | None
    decision: Decision | None
    agreements: dict[str, Agreement]  # of the characteristics that beat a constant guess, and are shown
    training: dict[str, Any]
    cross_validation: dict[str, Any] | None
    checksums: dict[str, str]  # SHA-256 by file name

    @classmethod
    def read(cls, folder: Path) -> Self:
        fields = json.loads((folder / CARD_FILE).read_bytes())
        require_format(fields.pop("format_version"), FORMAT_VERSION, f"The model in {folder}")
        if fields["checksums"].pop(CARD_FILE) != _settings_checksum(fields):
            raise ValueError(f"{CARD_FILE} does not match its checksum")
        fields["preprocessing"] = preprocessing_from_json(fields["preprocessing"])
        fields["calibration"] = fields["calibration"] and Calibration(**fields["calibration"])
        fields["decision"] = fields["decision"] and Decision(**fields["decision"])
        fields["agreements"] = {name: Agreement(**own) for name, own in fields["agreements"].items()}
        return cls(**fields)

    def read_network(self, folder: Path) -> bytes:
        content = (folder / NETWORK_FILE).read_bytes()
        if hashlib.sha256(content).hexdigest() != self.checksums[NETWORK_FILE]:
            raise ValueError(f"{NETWORK_FILE} does not match its checksum")
        return content

    def write(self, folder: Path) -> None:
        fields = asdict(self) | {"preprocessing": preprocessing_to_json(self.preprocessing)}
        fields["checksums"][CARD_FILE] = _settings_checksum(fields)
        write_json(folder / CARD_FILE, {"format_version": FORMAT_VERSION, **fields})

    def describe_figures(self) -> str:
        figures = self.cross_validation
        if not figures:
            return "Not cross-validated."
        repeats = f"{figures['repeats']} x " if figures["repeats"] > 1 else ""
        method = f"out of fold, {repeats}{figures['folds']} folds by patient"
        if figures["folds"] == 1:
            method = "one fold of patients held out"
        if "mean_dice" in figures:
            return f"Mean Dice {figures['mean_dice']:.3f} ({method})."
        scored = figures["all"]
        return (
            f"AUC {scored['auc']:.3f}, diameter alone {scored['diameter_auc']:.3f} "
            f"({method}; {scored['benign']} benign, {scored['malignant']} malignant)."
        )


def _settings_checksum(fields: dict[str, Any]) -> str:
    """Of all that a result depends on. The record of the training may be edited, as for sharing."""
    settings = {
        name: own for name, own in fields.items() if name not in ("training", "cross_validation", "checksums")
    }
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()


@contextmanager
def reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, *MALFORMED) as error:
        raise InputError(
            f"The model in {folder} is damaged ({error}). Copy or train it again.", Status.UNREADABLE
        ) from error


def read_classifier_card(folder: Path) -> ModelCard:
    with reading(folder):
        card = ModelCard.read(folder)
        (folder / NETWORK_FILE).stat()
    if isinstance(card.preprocessing, ClickPatch):
        raise InputError(f"{folder} holds a segmenter, which gives no probability. Choose a classifier.")
    return card


def write_patients(folder: Path, patients: Iterable[str]) -> None:
    write_json(folder / PATIENTS_FILE, sorted({patient.casefold() for patient in patients}))


def read_patients(folder: Path) -> frozenset[str]:
    """The case-folded IDs of those the model learned from. A model may be shared without them."""
    path = folder / PATIENTS_FILE
    return frozenset(json.loads(path.read_bytes()) if path.exists() else ())
