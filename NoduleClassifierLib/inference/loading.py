"""Opening model folders. Each is loaded once, and again if it has changed."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from pathlib import Path

from NoduleClassifierLib.core.errors import InputError, Status
from NoduleClassifierLib.core.finding import RESEARCH_ONLY, ModelInfo
from NoduleClassifierLib.inference.catalog import CLASSIFIERS, SEGMENTER
from NoduleClassifierLib.inference.classifier import Classifier
from NoduleClassifierLib.inference.model_card import CARD_FILE, ModelCard
from NoduleClassifierLib.inference.network import Network
from NoduleClassifierLib.inference.segment import Segmenter
from NoduleClassifierLib.preprocessing.click_patch import ClickPatch


def load_classifier(model: str) -> Classifier:
    """`model` is a bundled model's name, or else a model folder."""
    folder = CLASSIFIERS.get(model, Path(model).resolve())
    if not (folder / CARD_FILE).is_file():
        raise InputError(
            f"'{model}' is no model. Give one of {', '.join(CLASSIFIERS)}, or a folder that 'train' wrote."
        )
    with _reading(folder):
        # A result depends on the segmenter too. A card holds its own network's checksum.
        cards = b"".join((own / CARD_FILE).read_bytes() for own in (folder, SEGMENTER))
        name = model if model in CLASSIFIERS else folder.name
        return _open_classifier(folder, name, hashlib.sha256(cards).hexdigest()[:32])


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
