"""Opening model folders. Each is loaded once, and again if it has changed."""

from functools import cache, lru_cache
from os import PathLike
from pathlib import Path

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.finding import ModelInfo, notice
from NoduleClassifierLib.inference.bundled import CARD_FILE, SEGMENTER, find_model, model_checksum
from NoduleClassifierLib.inference.classifier import Classifier
from NoduleClassifierLib.inference.model_card import ModelCard, read_classifier_card, reading
from NoduleClassifierLib.inference.network import Network
from NoduleClassifierLib.inference.slab_segmenter import Segmenter
from NoduleClassifierLib.preprocessing.click_patch import ClickPatch


def load_classifier(model: str | PathLike[str]) -> Classifier:
    folder, name = find_model(model)
    with reading(folder):
        return _open_classifier(folder, name, (folder / CARD_FILE).read_bytes())


@cache
def load_segmenter(folder: Path = SEGMENTER) -> Segmenter:
    with reading(folder):
        card = ModelCard.read(folder)
        if not isinstance(card.preprocessing, ClickPatch):
            raise InputError(f"{folder} holds a classifier, not a segmenter.")
        return Segmenter(card.preprocessing, Network(folder, card).logits)


@lru_cache(maxsize=8)
def _open_classifier(folder: Path, name: str, card_content: bytes) -> Classifier:
    card, checksum = read_classifier_card(folder), model_checksum(folder)
    assert not isinstance(card.preprocessing, ClickPatch)
    info = ModelInfo(
        name, card.architecture, card.preprocessing.per_slice, notice(card.label_meaning), checksum
    )
    return Classifier(info, card, card.preprocessing, Network(folder, card))
