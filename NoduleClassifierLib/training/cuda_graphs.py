"""Replaying a training step on a GPU, which would otherwise wait for Python to start each kernel."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

# From inputs and targets to the loss. It leaves new gradients in the network's parameters.
Step = Callable[[Tensor, Tensor], Tensor]


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: Tensor
    targets: Tensor
    loss: Tensor
    gradients: list[Tensor | None]


class ReplayedStep:
    """A `Step` that is recorded once for each size of batch, so it must not branch on its values."""

    def __init__(self, step: Step, network: nn.Module) -> None:
        self._step, self._network = step, network
        self._parameters = list(network.parameters())
        self._recordings: dict[int, _Recording] = {}
        self._memory = torch.cuda.graph_pool_handle()

    def __call__(self, inputs: Tensor, targets: Tensor) -> Tensor:
        if len(inputs) not in self._recordings:
            self._recordings[len(inputs)] = self._record(inputs.clone(), targets.clone())
        recording = self._recordings[len(inputs)]
        recording.inputs.copy_(inputs)
        recording.targets.copy_(targets)
        recording.graph.replay()
        for parameter, gradient in zip(self._parameters, recording.gradients, strict=True):
            parameter.grad = gradient
        return recording.loss.clone()

    def _record(self, inputs: Tensor, targets: Tensor) -> _Recording:
        """cuDNN needs a rehearsal. It leaves no trace, so that a resumed fit ends in the same weights."""
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        statistics = [buffer.clone() for buffer in self._network.buffers()]
        stream.wait_stream(torch.cuda.current_stream())
        with torch.random.fork_rng([inputs.device]):
            with torch.cuda.stream(stream):
                self._step(inputs, targets)
            with torch.cuda.graph(graph, self._memory, stream):
                loss = self._step(inputs, targets)
        for buffer, before in zip(self._network.buffers(), statistics, strict=True):
            buffer.copy_(before)
        return _Recording(graph, inputs, targets, loss, [parameter.grad for parameter in self._parameters])
