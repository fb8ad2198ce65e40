"""`model.json`: everything that decides a model's numbers, apart from its networks' weights."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from NoduleClassifierLib.core.characteristics import Agreement
from NoduleClassifierLib.core.errors import MALFORMED, InputError, Status
from NoduleClassifierLib.core.finding import ModelInfo, notice
from NoduleClassifierLib.inference.bundled import CARD_FILE
from NoduleClassifierLib.preprocessing.settings import KINDS, Role, role_of
from NoduleClassifierLib.storage.atomic import write_json
from NoduleClassifierLib.storage.documents import from_document, require_version, to_document
from NoduleClassifierLib.storage.migrations import model_card_from_version_1

FORMAT_VERSION = 2
NETWORK_FILE = "network.onnx"  # of a model with one network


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
class Limits:
    """Beyond these, a classifier gives no probability. The defaults are what LIDC-IDRI can teach."""

    smallest_mm: float = 3.0
    largest_mm: float = 70.0
    thickest_slice_mm: float = 5.0


@dataclass(frozen=True)
class NetworkCard:
    name: str
    file: str
    architecture: str
    preprocessing: Any  # one of `KINDS`
    members: list[str] = field(default_factory=list)  # the parts of it that vote
    calibration: Calibration | None = None  # brings its logits to the scale of the model's other networks


@dataclass(frozen=True)
class ModelCard:
    """A model's logits are the mean of its networks'."""

    architecture: str
    networks: list[NetworkCard]
    classes: list[str]
    label_meaning: str
    limits: Limits
    calibration: Calibration | None
    decision: Decision | None
    agreements: dict[str, Agreement]  # of the characteristics that beat a constant guess, and are shown
    training: dict[str, Any]
    cross_validation: dict[str, Any] | None
    checksums: dict[str, str] = field(default_factory=dict)  # SHA-256 by file name

    @classmethod
    def read(cls, folder: Path) -> Self:
        with reading(folder):
            fields = json.loads((folder / CARD_FILE).read_bytes())
            version = require_version(fields, FORMAT_VERSION, f"The model in {folder}")
            if fields["checksums"][CARD_FILE] != _settings_checksum(fields):
                raise ValueError(f"{CARD_FILE} does not match its checksum")
            card = from_document(model_card_from_version_1(fields) if version == 1 else fields, cls)
            networks = []
            for network in card.networks:
                if Path(network.file).name != network.file or not (folder / network.file).is_file():
                    raise ValueError(f"{network.file} is missing")
                settings = from_document(network.preprocessing, KINDS[network.preprocessing["kind"]])
                networks.append(replace(network, preprocessing=settings))
            return replace(card, networks=networks)

    def read_network(self, folder: Path, network: NetworkCard) -> bytes:
        with reading(folder):
            content = (folder / network.file).read_bytes()
            if hashlib.sha256(content).hexdigest() != self.checksums[network.file]:
                raise ValueError(f"{network.file} does not match its checksum")
        return content

    def write(self, folder: Path) -> None:
        """Beside its networks' files, which must be there."""
        fields, checksums = to_document(self), {}
        for entry, network in zip(fields["networks"], self.networks, strict=True):
            entry["preprocessing"] = {"kind": network.preprocessing.kind, **entry["preprocessing"]}
            checksums[network.file] = hashlib.sha256((folder / network.file).read_bytes()).hexdigest()
        fields["checksums"] = checksums | {CARD_FILE: _settings_checksum(fields)}
        write_json(folder / CARD_FILE, {"format_version": FORMAT_VERSION, **fields})

    @property
    def role(self) -> Role:
        return role_of(self.networks[0].preprocessing)

    @property
    def per_slice(self) -> bool:
        return any(network.preprocessing.per_slice for network in self.networks)

    def info(self, name: str, checksum: str) -> ModelInfo:
        return ModelInfo(name, self.architecture, self.per_slice, notice(self.label_meaning), checksum)

    def describe_figures(self) -> str:
        figures = self.cross_validation
        if not figures:
            return "Not cross-validated."
        repeats = f"{figures['repeats']} x " if figures["repeats"] > 1 else ""
        method = f"out of fold, {repeats}{figures['folds']} folds by patient"
        if figures["folds"] == 1:
            method = "one fold of patients held out"
        if "mean_sensitivity" in figures:
            return f"Mean sensitivity {figures['mean_sensitivity']:.3f} ({method})."
        if "mean_dice" in figures:
            return f"Mean Dice {figures['mean_dice']:.3f} ({method})."
        scored = figures["all"]
        return (
            f"AUC {scored['auc']:.3f}, diameter alone {scored['diameter_auc']:.3f} "
            f"({method}; {scored['benign']} benign, {scored['malignant']} malignant)."
        )


def read_card_of(role: Role, folder: Path) -> ModelCard:
    if (card := ModelCard.read(folder)).role is not role:
        raise InputError(f"{folder} holds a {card.role}. Choose a {role}.")
    return card


def read_classifier_card(folder: Path) -> ModelCard:
    return read_card_of(Role.CLASSIFIER, folder)


@contextmanager
def reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, *MALFORMED) as error:
        raise InputError(
            f"The model in {folder} is damaged ({error}). Copy or train it again.", Status.UNREADABLE
        ) from error


def _settings_checksum(fields: dict[str, Any]) -> str:
    """Of all that a result depends on. The record of the training may be edited, as for sharing."""
    unsigned = ("format_version", "training", "cross_validation", "checksums")
    settings = {name: value for name, value in fields.items() if name not in unsigned}
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()
