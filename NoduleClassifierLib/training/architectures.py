"""The architectures that `train` knows by name."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from torch import nn

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.inference.model_card import Limits
from NoduleClassifierLib.models import mvcnn, tmme
from NoduleClassifierLib.models.backbones import BACKBONES
from NoduleClassifierLib.models.blueprint import Blueprint
from NoduleClassifierLib.models.feature_network import FeatureNetwork
from NoduleClassifierLib.models.finder import FinderUNet
from NoduleClassifierLib.models.segmenter import ClickUNet
from NoduleClassifierLib.models.slab_ensemble import SlabEnsemble
from NoduleClassifierLib.preprocessing.click_cube import ClickCube
from NoduleClassifierLib.preprocessing.features import Features
from NoduleClassifierLib.preprocessing.multiview import MultiViewVolume
from NoduleClassifierLib.preprocessing.search_grid import SearchGrid
from NoduleClassifierLib.preprocessing.settings import Preprocessing
from NoduleClassifierLib.preprocessing.slabs import Slabs
from NoduleClassifierLib.preprocessing.tmme import TmmePatches
from NoduleClassifierLib.training.classifier.ratings_task import FeatureClassification, SlabClassification
from NoduleClassifierLib.training.classifier.task import Classification
from NoduleClassifierLib.training.finder.task import NoduleFinding
from NoduleClassifierLib.training.recipe import MVCNN_PAPER, TMME_PAPER, Recipe
from NoduleClassifierLib.training.segmenter.task import Segmentation
from NoduleClassifierLib.training.task import Task, TaskSetup

_FINE_TUNING_RATE_SHARE = 0.1


@dataclass(frozen=True)
class Architecture:
    """A network maps a batch from `preprocessing` to named outputs, among them "logits".

    One that is made of voting parts names them in `members`, and gives "member_logits" too. The `task` makes
    its examples and its loss, and says which other outputs it needs.
    """

    preprocessing: Preprocessing
    build: Callable[[Blueprint], nn.Module]
    task: Callable[[TaskSetup], Task]
    recipe: Recipe
    paper_recipe: Recipe | None = None
    limits: Limits = field(default_factory=Limits)

    def find_recipe(self, name: str, *, fine_tuning: bool = False) -> Recipe:
        if name == "modern":
            share = _FINE_TUNING_RATE_SHARE if fine_tuning else 1
            return replace(self.recipe, learning_rate=share * self.recipe.learning_rate)
        if name == "paper" and self.paper_recipe:
            return self.paper_recipe
        raise InputError(f"This architecture has no recipe '{name}'. Leave `recipe` out.")


# Both papers' inputs lose a mass's edge, and LIDC-IDRI has too few masses to teach them otherwise.
_PAPERS_LIMITS = Limits(largest_mm=35.0)
_ON_ALL_FOLDS = Recipe(
    epochs=24, batch_size=32, learning_rate=7e-4, patience=None, folds_decide_for_each_other=True
)


def _tmme(build: Callable[[Blueprint], nn.Module], *, small: bool = False) -> Architecture:
    recipe = Recipe(epochs=14, batch_size=32, learning_rate=1e-3 if small else 2e-4)
    return Architecture(
        TmmePatches(size=48 if small else 200), build, Classification, recipe, TMME_PAPER, _PAPERS_LIMITS
    )


def _mvcnn(
    build: Callable[[Blueprint], nn.Module],
    views: tuple[int, ...] = MultiViewVolume.views,
    rate: float = 5e-3,
) -> Architecture:
    recipe = Recipe(epochs=10, batch_size=16, learning_rate=rate, dropout=0.1)
    return Architecture(MultiViewVolume(views), build, Classification, recipe, MVCNN_PAPER, _PAPERS_LIMITS)


ARCHITECTURES = {
    "default": Architecture(Slabs(), SlabEnsemble, SlabClassification, _ON_ALL_FOLDS),
    "features": Architecture(
        Features(),
        FeatureNetwork,
        FeatureClassification,
        replace(_ON_ALL_FOLDS, epochs=60, batch_size=64, learning_rate=3e-3, dropout=0.2),
    ),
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
        f"mvcnn-{name}{suffix}": _mvcnn(partial(mvcnn.Chain, blocks=blocks, views=len(views)), views, 2e-3)
        for blocks, name in enumerate(("softmax", "cnn1", "cnn2", "cnn3"))
        for suffix, views in (("", MultiViewVolume.views), ("-1view", (50,)))
    },
    "mvcnn-inception1": _mvcnn(mvcnn.Inception1),
    **{
        mvcnn.head_name(channels, pool): _mvcnn(partial(mvcnn.Inception1, head_channels=channels, pool=pool))
        for channels in mvcnn.GRID_CHANNELS
        for pool in mvcnn.GRID_POOLS
    },
    "mvcnn-inception2": _mvcnn(mvcnn.Inception2),
    "mvcnn-inception-resnet": _mvcnn(mvcnn.InceptionResNet),
    "mvcnn-one-view-one-network1": _mvcnn(partial(mvcnn.OneViewOneNetwork, width=1)),
    "mvcnn-one-view-one-network2": _mvcnn(partial(mvcnn.OneViewOneNetwork, width=0.344)),
    "finder": Architecture(
        SearchGrid(),
        FinderUNet,
        NoduleFinding,
        Recipe(epochs=60, batch_size=4, learning_rate=4e-3, validation_share=0, patience=None),
    ),
    "segmenter": Architecture(
        ClickCube(),
        ClickUNet,
        Segmentation,
        Recipe(epochs=76, batch_size=16, learning_rate=3e-3, validation_share=0, patience=None),
    ),
}


def find_architecture(name: str) -> Architecture:
    if name not in ARCHITECTURES:
        raise InputError(f"There is no architecture '{name}'. The command 'models' can list them.")
    return ARCHITECTURES[name]
