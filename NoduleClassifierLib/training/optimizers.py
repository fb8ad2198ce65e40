"""A recipe's optimizer and its learning rate over time."""

import math

import torch
from torch import Tensor, nn

from NoduleClassifierLib.training.recipe import Recipe

_MOMENTUM = 0.9
_WARM_UP_SHARE = 0.15
_MAX_GRADIENT_NORM = 5.0
_WIDEST_FULL_RATE_INPUT = 1024


def make_optimizer(network: nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
    learning = [parameter for parameter in network.parameters() if parameter.requires_grad]
    if recipe.sgd:
        return torch.optim.SGD(learning, recipe.learning_rate, _MOMENTUM, weight_decay=recipe.weight_decay)
    groups: dict[tuple[float, float], list[Tensor]] = {}
    for parameter in learning:
        # Adam moves every weight alike, so a very wide dense layer would swing its outputs.
        width = parameter.shape[1] if parameter.dim() == 2 else 1
        rate = recipe.learning_rate * min(1.0, _WIDEST_FULL_RATE_INPUT / width)
        decay = recipe.weight_decay if parameter.dim() > 1 else 0.0
        groups.setdefault((rate, decay), []).append(parameter)
    return torch.optim.AdamW(
        [
            {"params": group, "peak_lr": rate, "weight_decay": decay}
            for (rate, decay), group in groups.items()
        ],
        fused=True,
    )


def prepare_step(optimizer: torch.optim.Optimizer, recipe: Recipe, progress: float) -> None:
    """Set the modern recipe's rate for this share of the training, and clip its gradients."""
    if recipe.sgd:
        return
    decay = (1 + math.cos(math.pi * (progress - _WARM_UP_SHARE) / (1 - _WARM_UP_SHARE))) / 2
    for group in optimizer.param_groups:
        group["lr"] = group["peak_lr"] * (progress / _WARM_UP_SHARE if progress < _WARM_UP_SHARE else decay)
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    nn.utils.clip_grad_norm_(parameters, _MAX_GRADIENT_NORM, foreach=True)
