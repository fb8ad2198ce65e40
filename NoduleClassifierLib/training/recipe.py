"""How a network learns: each paper's recipe, and a faster modern one."""

from dataclasses import dataclass, replace

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.preprocessing.click_patch import ClickPatch
from NoduleClassifierLib.preprocessing.multiview import MultiViewVolume
from NoduleClassifierLib.preprocessing.slabs import Slabs
from NoduleClassifierLib.preprocessing.tmme import TmmePatches
from NoduleClassifierLib.training.architectures import Architecture

_FINE_TUNING_RATE_SHARE = 0.1


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The defaults are the modern recipe's."""

    epochs: int
    batch_size: int
    learning_rate: float = 0.0  # the modern recipe takes the architecture's
    weight_decay: float = 0.05
    sgd: bool = False  # with momentum, at a constant rate; else AdamW with a warm-up and cosine decay
    dropout: float = 0.0
    freeze_early_layers: bool = True  # of pretrained backbones

    copies: int | None = None  # fixed augmented copies beside each original; None augments afresh each time
    rotations_only: bool = False  # the copies are turned in even steps
    all_slices: bool = False  # else an epoch draws one slice of each nodule
    soft_targets: bool = True
    balance_classes: bool = False
    member_loss: bool = True  # each branch also answers alone, so that none leans on the others

    validation_share: float = 0.1  # of a training part's patients
    # The folds then spare no validation part: each is calibrated on the others' held-out nodules.
    folds_decide_for_each_other: bool = False
    patience: int | None = 5  # epochs without a lower validation loss; None never stops early

    @property
    def first_kept_epoch(self) -> int:
        """While a decaying rate is still high, the validation loss says little about the end result."""
        return 1 if self.sgd else self.epochs // 2 + 1


_MODERN = {
    Slabs.kind: Recipe(epochs=32, batch_size=32, patience=None, folds_decide_for_each_other=True),
    TmmePatches.kind: Recipe(epochs=14, batch_size=32),
    MultiViewVolume.kind: Recipe(epochs=10, batch_size=16, dropout=0.1),
    ClickPatch.kind: Recipe(epochs=60, batch_size=12, weight_decay=0.02, validation_share=0),
}
_TMME_PAPER = Recipe(
    epochs=50,
    batch_size=100,
    learning_rate=1e-5,
    weight_decay=0,
    sgd=True,
    freeze_early_layers=False,
    copies=4,
    all_slices=True,
    soft_targets=False,
    member_loss=False,
)
# The paper turns each class in a step of its own, which balances them and may give the label away.
_MVCNN_PAPER = Recipe(
    epochs=50,
    batch_size=16,
    learning_rate=1e-3,
    weight_decay=5e-4,
    sgd=True,
    dropout=0.5,
    copies=17,
    rotations_only=True,
    soft_targets=False,
    balance_classes=True,
    validation_share=0,
    patience=None,
)
_PAPER = {TmmePatches.kind: _TMME_PAPER, MultiViewVolume.kind: _MVCNN_PAPER}


def find_recipe(name: str, architecture: Architecture, *, fine_tuning: bool = False) -> Recipe:
    kind = architecture.preprocessing.kind
    if name == "modern":
        share = _FINE_TUNING_RATE_SHARE if fine_tuning else 1
        return replace(_MODERN[kind], learning_rate=share * architecture.learning_rate)
    if name == "paper" and kind in _PAPER:
        return _PAPER[kind]
    raise InputError(f"This architecture has no recipe '{name}'. Leave --recipe out.")
