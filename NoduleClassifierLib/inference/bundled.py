"""Where the bundled models are. Slicer's own process reads this too, so it imports nothing heavy."""

import hashlib
import json
from os import PathLike
from pathlib import Path

from NoduleClassifierLib.core.errors import InputError

CARD_FILE = "model.json"
WEIGHTS = Path(__file__).resolve().parents[1] / "weights"
SEGMENTER = WEIGHTS / "segmenter"
CLASSIFIERS = {name: WEIGHTS / name for name in ("default", "tmme", "mvcnn")}


def find_model(model: str | PathLike[str]) -> tuple[Path, str]:
    """The folder and name of a bundled model, or else of a model folder. A path object is always a folder."""
    folder = Path(model).resolve()
    name = folder.name
    if isinstance(model, str) and model in CLASSIFIERS:
        if (folder / CARD_FILE).is_file() and folder != CLASSIFIERS[model]:
            raise InputError(
                f"'{model}' names both a bundled model and a folder here. "
                f"Give ./{model} for the folder, or {CLASSIFIERS[model]} for the bundled one."
            )
        folder, name = CLASSIFIERS[model], model
    if not (folder / CARD_FILE).is_file():
        raise InputError(
            f"'{model}' is no model. Give one of {', '.join(CLASSIFIERS)}, or a folder that 'train' wrote."
        )
    return folder, name


def model_checksum(folder: Path) -> str:
    """A result depends on the segmenter too. A card holds the checksums of its settings and network."""
    checksums = [json.loads((own / CARD_FILE).read_bytes()).get("checksums") for own in (folder, SEGMENTER)]
    return hashlib.sha256(json.dumps(checksums, sort_keys=True).encode()).hexdigest()[:32]
