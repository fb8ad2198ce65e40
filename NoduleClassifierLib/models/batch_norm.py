"""Folding batch normalisation into the convolution before it."""

from itertools import pairwise

from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval


def fold_batch_norm(network: nn.Module) -> None:
    """The network computes what it did in evaluation mode, in fewer steps."""
    for parent in list(network.modules()):
        for (name, layer), (next_name, following) in pairwise(list(parent.named_children())):
            if isinstance(layer, nn.Conv2d | nn.Conv3d) and isinstance(
                following, nn.BatchNorm2d | nn.BatchNorm3d
            ):
                setattr(parent, name, fuse_conv_bn_eval(layer.eval(), following.eval()).requires_grad_())
                setattr(parent, next_name, nn.Identity())
