"""The architectures that `train` knows by name."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import nn

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.models.backbones import ShortResNet18
from NoduleClassifierLib.models.mvcnn import Inception1
from NoduleClassifierLib.models.segmenter import ClickUNet
from NoduleClassifierLib.models.tmme import Tmme
from NoduleClassifierLib.preprocessing.click_patch import ClickPatch
from NoduleClassifierLib.preprocessing.multiview import MultiViewVolume
from NoduleClassifierLib.preprocessing.settings import Preprocessing
from NoduleClassifierLib.preprocessing.tmme import TmmePatches


@dataclass(frozen=True)
class Architecture:
    """A network maps a batch from `preprocessing` to named outputs, among them "logits"."""

    preprocessing: Preprocessing
    build: Callable[[], nn.Module]


ARCHITECTURES = {
    "tmme": Architecture(TmmePatches(size=48), lambda: Tmme(ShortResNet18)),
    "mvcnn-inception1": Architecture(MultiViewVolume(), lambda: Inception1(MultiViewVolume())),
    "segmenter": Architecture(ClickPatch(), ClickUNet),
}


def find_architecture(name: str) -> Architecture:
    if name not in ARCHITECTURES:
        raise InputError(f"There is no architecture '{name}'. Choose one of: {', '.join(ARCHITECTURES)}.")
    return ARCHITECTURES[name]
