"""Where the bundled models are. Slicer's own process reads this too, so it imports nothing heavy."""

import hashlib
import json
from collections.abc import Mapping
from os import PathLike
from pathlib import Path

from NoduleClassifierLib.core.errors import InputError

CARD_FILE = "model.json"
WEIGHTS = Path(__file__).resolve().parents[1] / "weights"
SEGMENTER = WEIGHTS / "segmenter"
CLASSIFIERS = {name: WEIGHTS / name for name in ("default", "tmme", "mvcnn")}
SEGMENTERS, FINDERS = {"segmenter": SEGMENTER}, {"finder": WEIGHTS / "finder"}


def find_model(model: str | PathLike[str], bundled: Mapping[str, Path] = CLASSIFIERS) -> tuple[Path, str]:
    """The folder and name of a bundled model, or else of a model folder. A path object is always a folder."""
    folder = Path(model).resolve()
    name = folder.name
    if isinstance(model, str) and model in bundled:
        if (folder / CARD_FILE).is_file() and folder != bundled[model]:
            raise InputError(
                f"'{model}' names both a bundled model and a folder here. "
                f"Give ./{model} for the folder, or {bundled[model]} for the bundled one."
            )
        folder, name = bundled[model], model
    if not (folder / CARD_FILE).is_file():
        raise InputError(f"'{model}' is no model. Give {', '.join(bundled)}, or a folder that 'train' wrote.")
    return folder, name


def find_segmenter(segmenter: str | PathLike[str] | None) -> Path:
    return find_model(segmenter, SEGMENTERS)[0] if segmenter else SEGMENTER


def find_finder(finder: str | PathLike[str] | None) -> Path:
    return find_model(finder, FINDERS)[0] if finder else FINDERS["finder"]


def model_checksum(classifier: Path, segmenter: Path = SEGMENTER) -> str:
    """A result depends on both. A card holds the checksums of its settings and its networks."""
    cards = (json.loads((folder / CARD_FILE).read_bytes()) for folder in (classifier, segmenter))
    checksums = [card.get("checksums") for card in cards]
    return hashlib.sha256(json.dumps(checksums, sort_keys=True).encode()).hexdigest()[:32]
