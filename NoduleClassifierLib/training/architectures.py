"""The architectures that `train` knows by name."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from torch import nn

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.models import mvcnn, tmme
from NoduleClassifierLib.models.backbones import BACKBONES
from NoduleClassifierLib.models.blueprint import Blueprint
from NoduleClassifierLib.models.segmenter import ClickUNet
from NoduleClassifierLib.models.slab_ensemble import SlabEnsemble
from NoduleClassifierLib.preprocessing.click_patch import ClickPatch
from NoduleClassifierLib.preprocessing.multiview import MultiViewVolume
from NoduleClassifierLib.preprocessing.settings import Preprocessing
from NoduleClassifierLib.preprocessing.slabs import Slabs
from NoduleClassifierLib.preprocessing.tmme import TmmePatches


@dataclass(frozen=True)
class Architecture:
    """A network maps a batch from `preprocessing` to named outputs, among them "logits".

    One that is made of voting parts names them in `members`, and gives "member_logits" too.
    """

    preprocessing: Preprocessing
    build: Callable[[Blueprint], nn.Module]
    learning_rate: float  # the modern recipe's peak


def _tmme(build: Callable[[Blueprint], nn.Module], *, small: bool = False) -> Architecture:
    return Architecture(TmmePatches(size=48 if small else 200), build, 1e-3 if small else 2e-4)


def _mvcnn(build: Callable[[Blueprint], nn.Module]) -> Architecture:
    return Architecture(MultiViewVolume(), build, 5e-3)


ARCHITECTURES = {
    "default": Architecture(Slabs(), SlabEnsemble, 7e-4),
    "tmme": _tmme(partial(tmme.Tmme, backbones=["resnet18"] * 3), small=True),
    **{f"tmme-{name}": _tmme(partial(tmme.Tmme, backbones=[name] * 3)) for name in tmme.PAPER_BACKBONES},
    **{
        f"tmme-{'-'.join(names)}": _tmme(partial(tmme.Tmme, backbones=names)) for names in tmme.CONFIGURATIONS
    },
    **{
        f"tmme-{branch}-{name}": _tmme(
            partial(tmme.SingleBranch, branch=branch, backbone=name), small=name == "resnet18"
        )
        for branch in tmme.BRANCHES
        for name in BACKBONES
    },
    "tmme-ensemble27": _tmme(tmme.Ensemble27),
    **{
        f"mvcnn-{name}{suffix}": Architecture(
            MultiViewVolume(views), partial(mvcnn.Chain, blocks=blocks, views=len(views)), 2e-3
        )
        for blocks, name in enumerate(("softmax", "cnn1", "cnn2", "cnn3"))
        for suffix, views in (("", MultiViewVolume.views), ("-1view", (50,)))
    },
    "mvcnn-inception1": _mvcnn(mvcnn.Inception1),
    "mvcnn-inception2": _mvcnn(mvcnn.Inception2),
    "mvcnn-inception-resnet": _mvcnn(mvcnn.InceptionResNet),
    "mvcnn-one-view-one-network1": _mvcnn(partial(mvcnn.OneViewOneNetwork, width=1)),
    "mvcnn-one-view-one-network2": _mvcnn(partial(mvcnn.OneViewOneNetwork, width=0.344)),
    "segmenter": Architecture(ClickPatch(), lambda blueprint: ClickUNet(), 4e-3),
}


def find_architecture(name: str) -> Architecture:
    if name not in ARCHITECTURES:
        raise InputError(
            f"There is no architecture '{name}'. 'nodule-classifier models --architectures' lists them."
        )
    return ARCHITECTURES[name]
