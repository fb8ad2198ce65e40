"""Preprocessing settings, as they travel in a model folder."""

from enum import StrEnum
from typing import ClassVar, Protocol

from NoduleClassifierLib.core.nodule import Nodule
from NoduleClassifierLib.core.volume import Array
from NoduleClassifierLib.preprocessing.click_cube import ClickCube
from NoduleClassifierLib.preprocessing.click_patch import ClickPatch
from NoduleClassifierLib.preprocessing.features import Features
from NoduleClassifierLib.preprocessing.multiview import MultiViewVolume
from NoduleClassifierLib.preprocessing.pooling import Pooling
from NoduleClassifierLib.preprocessing.search_grid import SearchGrid
from NoduleClassifierLib.preprocessing.slabs import Slabs
from NoduleClassifierLib.preprocessing.tmme import TmmePatches


class ClassifierInput(Protocol):
    """A frozen dataclass whose fields are all the constants that decide what a classifier sees."""

    kind: ClassVar[str]  # its name in `model.json`
    per_slice: ClassVar[bool]

    @property
    def size(self) -> int: ...

    def cut(self, nodule: Nodule, margin: int = 0) -> Array:
        """The nodule's patches, with a margin of pixels for augmentation."""

    def pooling(self, nodule: Nodule) -> Pooling: ...


SegmenterInput = ClickCube | ClickPatch
Preprocessing = ClassifierInput | SegmenterInput | SearchGrid
KINDS: dict[str, type[Preprocessing]] = {
    settings.kind: settings
    for settings in (Slabs, Features, TmmePatches, MultiViewVolume, ClickCube, ClickPatch, SearchGrid)
}


class Role(StrEnum):
    CLASSIFIER = "classifier"
    SEGMENTER = "segmenter"
    FINDER = "finder"


def role_of(settings: Preprocessing) -> Role:
    if isinstance(settings, SearchGrid):
        return Role.FINDER
    return Role.SEGMENTER if isinstance(settings, SegmenterInput) else Role.CLASSIFIER
