"""What the training loop and cross-validation need to know about a kind of network."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from torch import Tensor, nn

Batches = Callable[
    [slice], tuple[Tensor, Tensor]
]  # from a range of an epoch's examples to inputs and targets


class Task(Protocol):
    """Nodules are named by their place in the list of records that the task was made from."""

    def epoch_length(self, nodules: Sequence[int]) -> int: ...

    def epoch(self, nodules: Sequence[int]) -> Batches:
        """Shuffled and augmented examples. Augmentation borrows from these nodules alone."""

    def loss(self, outputs: dict[str, Tensor], targets: Tensor) -> Tensor: ...

    def losses(self, network: nn.Module, nodules: Sequence[int]) -> list[float]:
        """Each nodule's loss without augmentation, for early stopping."""

    def scores(self, network: nn.Module, nodules: Sequence[int]) -> list[Any]:
        """What the network makes of each nodule, as JSON."""
