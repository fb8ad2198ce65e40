"""How a network learns: each paper's recipe, and a faster modern one."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The defaults are the modern recipe's."""

    epochs: int
    batch_size: int
    learning_rate: float  # the schedule's peak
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


TMME_PAPER = Recipe(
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
MVCNN_PAPER = Recipe(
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
