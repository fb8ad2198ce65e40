"""The one training loop."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.files import replacing
from NoduleClassifierLib.training.recipe import Recipe
from NoduleClassifierLib.training.task import Task

_WARM_UP_SHARE = 0.15
_MAX_GRADIENT_NORM = 5.0
_WIDEST_FULL_RATE_INPUT = 1024


@dataclass(frozen=True)
class Fit:
    """One network's training. With the same seed, an interrupted fit resumes to the same weights."""

    task: Task
    nodules: Sequence[int]
    recipe: Recipe
    seed: int
    device: torch.device
    checkpoint: Path

    def run(self, network: nn.Module, on_epoch: Callable[[int, float], None]) -> None:
        """Train the network in place, and leave it in evaluation mode."""
        network.to(self.device)
        for parameter in network.parameters():
            parameter.data = channels_last(parameter.data)
        optimizer = torch.optim.AdamW(_parameter_groups(network, self.recipe), fused=True)
        done = 0
        if self.checkpoint.exists():
            state = torch.load(self.checkpoint, map_location=self.device, weights_only=True)
            network.load_state_dict(state["network"])
            optimizer.load_state_dict(state["optimizer"])
            done = state["epochs"]
        for epoch in range(done, self.recipe.epochs):
            loss = self._epoch(network, optimizer, epoch)
            if not math.isfinite(loss):
                raise InputError(f"The loss diverged in epoch {epoch + 1}. Lower --learning-rate.")
            state = {"network": network.state_dict(), "optimizer": optimizer.state_dict()}
            with replacing(self.checkpoint) as partial:
                torch.save(state | {"epochs": epoch + 1}, partial)
            on_epoch(epoch + 1, loss)
        network.eval()

    def _epoch(self, network: nn.Module, optimizer: torch.optim.Optimizer, epoch: int) -> float:
        torch.manual_seed(self.seed * 100_003 + epoch)
        shuffled = torch.tensor(self.nodules)[torch.randperm(len(self.nodules))]
        batches = shuffled.tensor_split(math.ceil(len(shuffled) / self.recipe.batch_size))
        mixed = self.device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        total = torch.zeros((), device=self.device)
        network.train()
        for step, nodules in enumerate(batches):
            rate = _one_cycle((epoch + (step + 0.5) / len(batches)) / self.recipe.epochs)
            for group in optimizer.param_groups:
                group["lr"] = rate * group["peak_lr"]
            inputs, targets = self.task.batch(nodules.tolist(), self.nodules)
            with torch.autocast(self.device.type, torch.bfloat16, enabled=mixed):
                outputs = network(channels_last(inputs))
            loss = self.task.loss({name: output.float() for name, output in outputs.items()}, targets)
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(network.parameters(), _MAX_GRADIENT_NORM, foreach=True)
            optimizer.step()
            total += loss.detach()
        return total.item() / len(batches)


def channels_last(tensor: Tensor) -> Tensor:
    layouts = {4: torch.channels_last, 5: torch.channels_last_3d}
    return tensor.to(memory_format=layouts.get(tensor.dim(), torch.preserve_format))


def _one_cycle(progress: float) -> float:
    if progress < _WARM_UP_SHARE:
        return progress / _WARM_UP_SHARE
    return (1 + math.cos(math.pi * (progress - _WARM_UP_SHARE) / (1 - _WARM_UP_SHARE))) / 2


def _parameter_groups(network: nn.Module, recipe: Recipe) -> list[dict[str, Any]]:
    groups: dict[tuple[float, float], list[Tensor]] = {}
    for parameter in network.parameters():
        # Adam moves every weight alike, so a very wide dense layer would swing its outputs.
        width = parameter.shape[1] if parameter.dim() == 2 else 1
        rate = recipe.learning_rate * min(1.0, _WIDEST_FULL_RATE_INPUT / width)
        decay = recipe.weight_decay if parameter.dim() > 1 else 0.0
        groups.setdefault((rate, decay), []).append(parameter)
    return [
        {"params": parameters, "peak_lr": rate, "weight_decay": decay}
        for (rate, decay), parameters in groups.items()
    ]
