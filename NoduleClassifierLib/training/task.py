"""What the training loop and cross-validation need to know about a kind of network."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from torch import Tensor, nn

from NoduleClassifierLib.core.volume import Array
from NoduleClassifierLib.inference.model_card import Calibration


@dataclass(frozen=True)
class Assessment:
    figures: dict[str, Any]
    calibration: Calibration | None
    by_nodule: dict[str, list[Any]]  # columns, with a value for each nodule


class Task(Protocol):
    """Nodules are named by their place in the list of records that the task was made from."""

    classes: Sequence[str]
    label_meaning: str

    def check(self, nodules: Sequence[int], part: str) -> None:
        """Refuse a training part that nothing can be learned from."""

    def batch(self, nodules: Sequence[int], pool: Sequence[int]) -> tuple[Tensor, Tensor]:
        """Augmented inputs and targets. Augmentation may borrow from the nodules in `pool` alone."""

    def loss(self, outputs: dict[str, Tensor], targets: Tensor) -> Tensor: ...

    def score(self, network: nn.Module, nodule: int) -> Array:
        """What `assess` needs to know about a nodule that the network has not seen."""

    def assess(self, scores: Array) -> Assessment:
        """Sum up the out-of-fold scores of all nodules."""
