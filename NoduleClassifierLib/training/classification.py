"""Teaching a network to tell malignant nodules from benign ones."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.volume import Array
from NoduleClassifierLib.datasets.labels import CLASSES, label_meaning
from NoduleClassifierLib.datasets.prepared import PreparedSet
from NoduleClassifierLib.inference.scores import malignancy, nodule_logits
from NoduleClassifierLib.preprocessing.settings import ClassifierInput
from NoduleClassifierLib.training.augmentation import warp
from NoduleClassifierLib.training.metrics import classification_figures, fit_calibration
from NoduleClassifierLib.training.task import Assessment

_MARGIN_SHARE = 0.22  # of the patch, on each side: enough for the corners of a rotation


class Classification:
    """A `Task` whose patches are cut once and kept on the device."""

    classes: Sequence[str] = CLASSES

    def __init__(self, data: PreparedSet, preprocessing: ClassifierInput, device: torch.device) -> None:
        self.label_meaning = label_meaning([record.truth for record in data.records])
        self._records = data.records
        self._size = preprocessing.size
        self._margin = round(_MARGIN_SHARE * preprocessing.size)
        self._patches: list[Tensor] = []
        self._chances: list[Tensor] = []
        for record in data.records:
            nodule = data.load(record)
            patches = torch.from_numpy(preprocessing.cut(nodule, self._margin))
            self._patches.append(patches.to(device, torch.float16))
            # The label says less about a nodule's small end slices, so they are drawn less often.
            areas = nodule.mask[nodule.slice_indices].sum(axis=(1, 2))
            self._chances.append(torch.tensor(np.sqrt(areas) if preprocessing.per_slice else [1.0]))
        malignant = torch.tensor([record.truth.target for record in data.records], dtype=torch.float32)
        self._targets = torch.stack([1 - malignant, malignant], dim=1).to(device)

    def check(self, nodules: Sequence[int], part: str) -> None:
        labels = {self._records[i].truth.label for i in nodules}
        for label, name in enumerate(CLASSES):
            if label not in labels:
                raise InputError(f"{part} has no {name} nodule to learn from. Add some, or use fewer folds.")

    def batch(self, nodules: Sequence[int], pool: Sequence[int]) -> tuple[Tensor, Tensor]:
        drawn = [self._patches[i][int(torch.multinomial(self._chances[i], 1))] for i in nodules]
        return warp(torch.stack(drawn).float(), self._size), self._targets[list(nodules)]

    def loss(self, outputs: dict[str, Tensor], targets: Tensor) -> Tensor:
        loss = functional.cross_entropy(outputs["logits"], targets)
        if (votes := outputs.get("branch_logits")) is not None:
            # Each branch also answers alone, so that none leans on the others.
            loss = loss + functional.cross_entropy(votes, targets[..., None].expand_as(votes))
        return loss

    def score(self, network: nn.Module, nodule: int) -> Array:
        inner = slice(self._margin, self._margin + self._size)
        logits = network(self._patches[nodule][..., inner, inner].float())["logits"]
        return nodule_logits(logits.cpu().numpy())

    def assess(self, scores: Array) -> Assessment:
        labels = [record.truth.label for record in self._records]
        probabilities = malignancy(scores)
        return Assessment(
            figures=classification_figures(self._records, probabilities),
            calibration=fit_calibration(scores, labels),
            by_nodule={
                "label": labels,
                "diameter_mm": [record.diameter_mm for record in self._records],
                "probability": probabilities.round(6).tolist(),
            },
        )
