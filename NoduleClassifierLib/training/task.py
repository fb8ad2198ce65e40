"""What the training loop and cross-validation need to know about a kind of network."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch import Tensor, nn

from NoduleClassifierLib.datasets.labels import LabelRule
from NoduleClassifierLib.datasets.prepared import PreparedSet
from NoduleClassifierLib.training.recipe import Recipe

# From a range of an epoch's examples to their inputs and targets.
Batches = Callable[[slice], tuple[Tensor, Tensor]]


@dataclass(frozen=True)
class TaskSetup:
    """What every task is made from."""

    data: PreparedSet
    preprocessing: Any
    rule: LabelRule | None  # a segmenter learns outlines, not labels
    recipe: Recipe
    device: torch.device
    seed: int = 0


class Task(Protocol):
    """Nodules are named by their place in the list of records that the task was made from."""

    def epoch_length(self, nodules: Sequence[int]) -> int: ...

    def epoch(self, nodules: Sequence[int], network: nn.Module) -> Batches:
        """Shuffled and augmented examples.

        They borrow from these nodules alone, and may probe the network.
        """

    def loss(self, outputs: dict[str, Tensor], targets: Tensor) -> Tensor: ...

    def losses(self, network: nn.Module, nodules: Sequence[int]) -> list[float]:
        """Each nodule's loss without augmentation, for early stopping."""

    def scores(self, network: nn.Module, nodules: Sequence[int]) -> list[Any]:
        """What the network makes of each nodule, as JSON."""
