"""Opening model folders. Each is loaded once, and again if it has changed."""

from dataclasses import dataclass
from functools import lru_cache
from os import PathLike
from pathlib import Path

from NoduleClassifierLib.core.finding import ModelInfo
from NoduleClassifierLib.core.marks import Segmenter
from NoduleClassifierLib.inference.bundled import (
    CARD_FILE,
    find_finder,
    find_model,
    find_segmenter,
    model_checksum,
)
from NoduleClassifierLib.inference.classifier import Classifier
from NoduleClassifierLib.inference.finder import Finder
from NoduleClassifierLib.inference.model_card import read_card_of, read_classifier_card, reading
from NoduleClassifierLib.inference.network import Network
from NoduleClassifierLib.inference.segmenter import CubeSegmenter
from NoduleClassifierLib.preprocessing.click_cube import ClickCube
from NoduleClassifierLib.preprocessing.settings import Role

ModelName = str | PathLike[str]  # of a bundled model, or a model folder


@dataclass(frozen=True)
class Models:
    """The two that make a finding."""

    classifier: Classifier
    segmenter: Segmenter
    info: ModelInfo


def load_models(classifier: ModelName = "default", segmenter: ModelName | None = None) -> Models:
    (folder, name), segmenter_folder = find_model(classifier), find_segmenter(segmenter)
    loaded, outliner = _open_classifier(folder, _card_bytes(folder)), load_segmenter(segmenter)
    return Models(loaded, outliner, loaded.card.info(name, model_checksum(folder, segmenter_folder)))


def load_segmenter(segmenter: ModelName | None = None) -> Segmenter:
    folder = find_segmenter(segmenter)
    return _open_segmenter(folder, _card_bytes(folder))


def load_finder(finder: ModelName | None = None) -> Finder:
    folder = find_finder(finder)
    return _open_finder(folder, _card_bytes(folder))


def _card_bytes(folder: Path) -> bytes:
    with reading(folder):
        return (folder / CARD_FILE).read_bytes()


@lru_cache(maxsize=8)
def _open_classifier(folder: Path, card_content: bytes) -> Classifier:
    card = read_classifier_card(folder)
    return Classifier(card, [Network(folder, card, network) for network in card.networks])


@lru_cache(maxsize=2)
def _open_segmenter(folder: Path, card_content: bytes) -> Segmenter:
    card = read_card_of(Role.SEGMENTER, folder)
    settings, run = card.networks[0].preprocessing, Network(folder, card, card.networks[0]).run
    if isinstance(settings, ClickCube):
        return CubeSegmenter(settings, run)
    from NoduleClassifierLib.inference.slab_segmenter import SlabSegmenter

    return SlabSegmenter(settings, lambda patches: run(patches)["logits"])


@lru_cache(maxsize=1)
def _open_finder(folder: Path, card_content: bytes) -> Finder:
    card = read_card_of(Role.FINDER, folder)
    return Finder(card.networks[0].preprocessing, Network(folder, card, card.networks[0]).run)
