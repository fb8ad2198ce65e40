"""Opening model folders. Each is loaded once, and again if it has changed."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from os import PathLike
from pathlib import Path

from NoduleClassifierLib.core.errors import InputError, Status
from NoduleClassifierLib.core.finding import RESEARCH_ONLY, ModelInfo
from NoduleClassifierLib.inference.catalog import CARD_FILE, CLASSIFIERS, SEGMENTER, model_checksum
from NoduleClassifierLib.inference.classifier import Classifier
from NoduleClassifierLib.inference.model_card import ModelCard
from NoduleClassifierLib.inference.network import Network
from NoduleClassifierLib.inference.segment import Segmenter
from NoduleClassifierLib.preprocessing.click_patch import ClickPatch


def load_classifier(model: str | PathLike[str]) -> Classifier:
    """`model` is a bundled model's name, or else a model folder. A path object is always a folder."""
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
    with _reading(folder):
        return _open_classifier(folder, name, model_checksum(folder))


@cache
def load_segmenter(folder: Path = SEGMENTER) -> Segmenter:
    with _reading(folder):
        card = ModelCard.read(folder)
        if not isinstance(card.preprocessing, ClickPatch):
            raise InputError(f"{folder} holds a classifier, not a segmenter.")
        return Segmenter(card.preprocessing, Network(folder, card).logits)


@lru_cache(maxsize=4)
def _open_classifier(folder: Path, name: str, checksum: str) -> Classifier:
    card = ModelCard.read(folder)
    if isinstance(card.preprocessing, ClickPatch):
        raise InputError(f"{folder} holds a segmenter, which gives no probability. Choose a classifier.")
    notice = f"{card.label_meaning} {RESEARCH_ONLY}"
    info = ModelInfo(name, card.architecture, card.preprocessing.per_slice, notice, checksum)
    return Classifier(info, card.preprocessing, Network(folder, card), card.calibration)


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"The model in {folder} is damaged ({error}). Copy or train it again.", Status.UNREADABLE
        ) from error
