"""Teaching a network to tell the classes of nodules apart."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from NoduleClassifierLib.datasets.labels import LabelRule, Truth
from NoduleClassifierLib.datasets.prepared import PreparedSet
from NoduleClassifierLib.inference.probabilities import rating_chances
from NoduleClassifierLib.preprocessing.settings import ClassifierInput
from NoduleClassifierLib.training.augmentation import random_maps, turns, warp
from NoduleClassifierLib.training.loop import channels_last
from NoduleClassifierLib.training.task import Batches, TaskSetup

_MARGIN_SHARE = 0.22  # of the patch, on each side: enough for the corners of a rotation
_VALUES_SCORED_AT_ONCE = {"cpu": 2**20, "cuda": 2**24}


class Classification:
    """A `Task` whose patches are cut once, kept on the device, and augmented there."""

    def __init__(self, setup: TaskSetup) -> None:
        data, rule, recipe, device = setup.data, setup.rule, setup.recipe, setup.device
        assert rule
        preprocessing: ClassifierInput = setup.preprocessing
        self._setup, self._recipe, self._size = setup, recipe, preprocessing.size
        self._margin = round(_MARGIN_SHARE * preprocessing.size)
        self._poolings = [preprocessing.pooling(data.load(record)) for record in data.records]
        chances = [torch.tensor(pooling.draws) for pooling in self._poolings]
        self._chances = nn.utils.rnn.pad_sequence(chances, batch_first=True)
        self._counts = torch.tensor([len(draws) for draws in chances])
        self._starts = self._counts.cumsum(0) - self._counts
        self._owners = torch.arange(len(chances)).repeat_interleave(self._counts)
        self._patches = self._cut(data, preprocessing, device)
        self._targets = torch.tensor([self._target(record.truth, rule) for record in data.records])
        self._versions = torch.full((len(chances),), 1 + (recipe.copies or 0))  # the original and its copies
        torch.manual_seed(setup.seed)
        self._copy_maps = random_maps(len(self._owners), 1 + (recipe.copies or 0))
        self._copy_maps[:, 0] = torch.eye(2, 3)

    def epoch_length(self, nodules: Sequence[int]) -> int:
        return int((self._versions * (self._counts if self._recipe.all_slices else 1))[list(nodules)].sum())

    def epoch(self, nodules: Sequence[int], network: nn.Module) -> Batches:
        chosen = torch.tensor(nodules)
        if self._recipe.all_slices:
            patches = self._patches_of(nodules)
        else:
            patches = self._starts[chosen] + torch.multinomial(self._chances[chosen], 1)[:, 0]
        patches, maps = self._augmented(patches)
        targets = self._targets[self._owners[patches]]
        if self._recipe.balance_classes:
            targets = targets / (targets.mean(0) * targets.shape[1])
        order = torch.randperm(len(patches))
        patches, maps, targets = (part[order].to(self._patches.device) for part in (patches, maps, targets))
        return lambda rows: (self._inputs(patches[rows], maps[rows]), targets[rows])

    def loss(self, outputs: dict[str, Tensor], targets: Tensor) -> Tensor:
        loss = functional.cross_entropy(outputs["logits"], targets)
        if self._recipe.member_loss and (votes := outputs.get("member_logits")) is not None:
            loss = (loss + functional.cross_entropy(votes, targets[..., None].expand_as(votes))) / 2
        return loss

    def losses(self, network: nn.Module, nodules: Sequence[int]) -> list[float]:
        """On each nodule's largest slice: all of them would take a third as long as the epoch."""
        chosen = torch.tensor(nodules)
        logits = self._outputs(network, self._starts[chosen] + self._chances[chosen].argmax(1))["logits"]
        targets = self._targets[chosen, : logits.shape[1]]
        return functional.cross_entropy(logits, targets, reduction="none").tolist()

    def scores(self, network: nn.Module, nodules: Sequence[int]) -> list[dict[str, Any]]:
        """Each nodule's "logits", as [the network and then its members, class], and its "ratings"."""
        outputs, scores = self._outputs(network, self._patches_of(nodules)), []
        ends = self._counts[list(nodules)].cumsum(0).tolist()
        for i, end in zip(nodules, ends, strict=True):
            rows = slice(end - int(self._counts[i]), end)
            pooled = {
                name: self._poolings[i].of_nodule(output[rows].numpy()) for name, output in outputs.items()
            }
            members = pooled["member_logits"].T.tolist() if "member_logits" in pooled else []
            ratings = rating_chances(pooled["rating_logits"]).tolist() if "rating_logits" in pooled else None
            scores.append({"logits": [pooled["logits"].tolist(), *members], "ratings": ratings})
        return scores

    def _target(self, truth: Truth, rule: LabelRule) -> list[float]:
        target = rule.target(truth, soft=self._recipe.soft_targets)
        assert target
        return target

    def _cut(self, data: PreparedSet, preprocessing: ClassifierInput, device: torch.device) -> Tensor:
        patches = torch.empty(0)
        for record, start in zip(data.records, self._starts, strict=True):
            cut = torch.from_numpy(preprocessing.cut(data.load(record), self._margin))
            if not len(patches):
                patches = torch.empty((len(self._owners), *cut.shape[1:]), dtype=torch.half, device=device)
            patches[start : start + len(cut)] = cut
        return patches

    def _patches_of(self, nodules: Sequence[int]) -> Tensor:
        return torch.cat([self._starts[i] + torch.arange(int(self._counts[i])) for i in nodules])

    def _augmented(self, patches: Tensor) -> tuple[Tensor, Tensor]:
        """Each patch once for each of its versions, and their transforms."""
        if self._recipe.copies is None:
            return patches, random_maps(len(patches))
        versions = self._versions[self._owners[patches]]
        version = torch.cat([torch.arange(count) for count in versions.tolist()])
        patches = patches.repeat_interleave(versions)
        if self._recipe.rotations_only:
            return patches, turns(version / versions.repeat_interleave(versions))
        return patches, self._copy_maps[patches, version]

    def _inputs(self, patches: Tensor, maps: Tensor) -> Tensor:
        return warp(self._patches[patches].float(), maps, self._size)

    def _without_margin(self) -> Tensor:
        inner = slice(self._margin, self._margin + self._size)
        return self._patches[..., inner, inner]

    def _outputs(self, network: nn.Module, patches: Tensor) -> dict[str, Tensor]:
        plain = self._without_margin()
        batches = patches.split(max(1, _VALUES_SCORED_AT_ONCE[plain.device.type] // plain[0].numel()))
        outputs = [network(channels_last(plain[some].float())) for some in batches]
        return {name: torch.cat([batch[name] for batch in outputs]).cpu() for name in outputs[0]}
