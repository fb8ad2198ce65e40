"""The transferable multi-model ensemble (Xie et al., MICCAI 2017, sections 3.2 and 5)."""

from collections.abc import Sequence
from itertools import product

import torch
from torch import Tensor, nn

from NoduleClassifierLib.models.backbones import BACKBONES
from NoduleClassifierLib.models.blueprint import Blueprint

BRANCHES = ("oa", "hvv", "hs")
PAPER_BACKBONES = ("resnet50", "googlenet", "vgg16")
CONFIGURATIONS = tuple(product(PAPER_BACKBONES, repeat=len(BRANCHES)))


class Fusion(nn.Linear):
    """Equation 1: a linear map without bias from all votes to one. It starts as their mean."""

    def __init__(self, votes: int, classes: int) -> None:
        super().__init__(votes * classes, classes, bias=False)
        with torch.no_grad():
            self.weight.copy_(torch.eye(classes).repeat(1, votes) / votes)

    def forward(self, *votes: Tensor) -> Tensor:
        return super().forward(torch.cat(votes, dim=1))


class Tmme(nn.Module):
    """One backbone for each patch of a slice, and a learned map of their outputs."""

    members = BRANCHES

    def __init__(self, blueprint: Blueprint, backbones: Sequence[str]) -> None:
        super().__init__()
        self.branches = nn.ModuleDict(
            {branch: BACKBONES[name](blueprint) for branch, name in zip(BRANCHES, backbones, strict=True)}
        )
        self.fusion = Fusion(len(BRANCHES), blueprint.classes)

    def forward(self, patches: Tensor) -> dict[str, Tensor]:
        votes = [branch(patches[:, i : i + 1]) for i, branch in enumerate(self.branches.values())]
        return {"logits": self.fusion(*votes), "member_logits": torch.stack(votes, dim=2)}


class SingleBranch(nn.Module):
    def __init__(self, blueprint: Blueprint, branch: str, backbone: str) -> None:
        super().__init__()
        self.backbone = BACKBONES[backbone](blueprint)
        self._channel = BRANCHES.index(branch)

    def forward(self, patches: Tensor) -> dict[str, Tensor]:
        return {"logits": self.backbone(patches[:, self._channel : self._channel + 1])}


class Ensemble27(nn.Module):
    """All 27 configurations, fused in turn. They share nine backbones: 81 would not fit one ONNX file."""

    members = (
        *(f"{branch}-{backbone}" for branch in BRANCHES for backbone in PAPER_BACKBONES),
        *map("-".join, CONFIGURATIONS),
    )

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        self.branches = nn.ModuleDict(
            {f"{b}-{name}": SingleBranch(blueprint, b, name) for b in BRANCHES for name in PAPER_BACKBONES}
        )
        self.configurations = nn.ModuleList(Fusion(len(BRANCHES), blueprint.classes) for _ in CONFIGURATIONS)
        self.fusion = Fusion(len(CONFIGURATIONS), blueprint.classes)

    def forward(self, patches: Tensor) -> dict[str, Tensor]:
        votes = {name: branch(patches)["logits"] for name, branch in self.branches.items()}
        fused = [
            fusion(*(votes[f"{b}-{name}"] for b, name in zip(BRANCHES, names, strict=True)))
            for names, fusion in zip(CONFIGURATIONS, self.configurations, strict=True)
        ]
        members = torch.stack([*votes.values(), *fused], dim=2)
        return {"logits": self.fusion(*fused), "member_logits": members}
