"""Where 16 bits would train a network wrongly."""

import torch
from torch import Tensor, nn


def outgrows_a_feature_map(network: nn.Module, example: Tensor) -> bool:
    """Whether a kernel is longer than its input, where oneDNN's bfloat16 gives random weight gradients.

    In 2D that was seen only on an input of one pixel.
    """
    found, was_training = list[bool](), network.training

    def check(layer: nn.Conv2d | nn.Conv3d, inputs: tuple[Tensor, ...]) -> None:
        for side, kernel in zip(inputs[0].shape[2:], layer.kernel_size, strict=True):
            found.append(side < kernel and (side == 1 or isinstance(layer, nn.Conv3d)))

    layers = (layer for layer in network.modules() if isinstance(layer, nn.Conv2d | nn.Conv3d))
    hooks = [layer.register_forward_pre_hook(check) for layer in layers]
    with torch.no_grad():
        network.eval()(example)
    network.train(was_training)
    for hook in hooks:
        hook.remove()
    return any(found)
