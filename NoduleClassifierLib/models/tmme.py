"""The transferable multi-model ensemble (Xie et al., MICCAI 2017, section 3.2)."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

BRANCHES = ("oa", "hvv", "hs")


class Tmme(nn.Module):
    """One backbone for each patch of a slice, and a learned linear map of their outputs (equation 1)."""

    def __init__(self, backbone: Callable[[int], nn.Module], classes: int = 2) -> None:
        super().__init__()
        self.branches = nn.ModuleDict({name: backbone(classes) for name in BRANCHES})
        self.fusion = nn.Linear(len(BRANCHES) * classes, classes, bias=False)
        with torch.no_grad():  # training starts from the branches' mean
            self.fusion.weight.copy_(torch.eye(classes).repeat(1, len(BRANCHES)) / len(BRANCHES))

    def forward(self, patches: Tensor) -> dict[str, Tensor]:
        votes = [branch(patches[:, i : i + 1]) for i, branch in enumerate(self.branches.values())]
        return {"logits": self.fusion(torch.cat(votes, dim=1)), "branch_logits": torch.stack(votes, dim=2)}
