"""Teaching a network to outline the nodule under a click, to heed corrections, and to know a vessel."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from NoduleClassifierLib.core.marks import Prompt
from NoduleClassifierLib.core.measurements import dice
from NoduleClassifierLib.core.volume import Array, Volume, as_position
from NoduleClassifierLib.inference.segmenter import CubeSegmenter, Verdict
from NoduleClassifierLib.preprocessing.click_cube import EXCLUDED, HU, INCLUDED, ZOOM, ClickCube
from NoduleClassifierLib.training.loop import probe
from NoduleClassifierLib.training.segmenter.blocks import TrainingBlock
from NoduleClassifierLib.training.segmenter.hard_cases import smoothed
from NoduleClassifierLib.training.segmenter.looks import Look, Looks
from NoduleClassifierLib.training.task import Batches, TaskSetup

_CORRECTED_CHANCE = 0.35
_MOST_CORRECTIONS = 4
_PROBED_AT_ONCE = 32
_CROSS_ENTROPY_WEIGHT = 3.0  # it is a mean over mostly empty voxels, so it is small beside Dice
_VERDICT_WEIGHT = 0.3


class Segmentation:
    """A `Task` that makes a new look for each click. A target is the mask's voxels, and then the verdict."""

    def __init__(self, setup: TaskSetup) -> None:
        self._data, self._device = setup.data, setup.device
        self._cube: ClickCube = setup.preprocessing
        self._blocks = [
            TrainingBlock.of(
                setup.data.load(record), setup.data.load_others(record), self._cube, setup.device
            )
            for record in setup.data.records
        ]

    def epoch_length(self, nodules: Sequence[int]) -> int:
        return len(nodules)

    def epoch(self, nodules: Sequence[int], network: nn.Module) -> Batches:
        blocks = [self._blocks[i] for i in nodules]
        worth = [
            (1 + 1.2 * b.has_surroundings) * (1 + 0.7 * b.is_faint + 0.3 * (b.span_mm > 15)) for b in blocks
        ]
        order = torch.multinomial(torch.tensor(worth), len(blocks), replacement=True).tolist()

        def nodule_chances(drawn: list[Look]) -> Tensor:
            answers = [probe(network, some) for some in _cubes_of(drawn).split(_PROBED_AT_ONCE)]
            return (
                torch.cat([answer["verdict_logits"] for answer in answers])
                .float()
                .softmax(1)[:, Verdict.NODULE]
            )

        looks = Looks(self._cube, blocks).with_hard_misses(nodule_chances)

        def batch(rows: slice) -> tuple[Tensor, Tensor]:
            drawn = [looks.draw(blocks[n]) for n in order[rows]]
            masks = torch.stack([look.mask for look in drawn])
            verdicts = masks.new_tensor([look.verdict for look in drawn])
            cubes = _cubes_of(drawn)
            corrected = (verdicts == Verdict.NODULE) & (torch.rand(len(drawn)) < _CORRECTED_CHANCE).to(
                self._device
            )
            if corrected.any():
                cubes[corrected] = self._with_corrections(cubes[corrected], masks[corrected], network)
            return cubes, torch.cat([masks.flatten(1), verdicts[:, None]], dim=1)

        return batch

    def loss(self, outputs: dict[str, Tensor], targets: Tensor) -> Tensor:
        """A vessel has no right outline.

        The network draws one as for a nodule, in case the reader insists.
        """
        logits, truth, verdicts = outputs["logits"].flatten(1), targets[:, :-1], targets[:, -1].long()
        chances = logits.sigmoid()
        overlap = (2 * (chances * truth).sum(1) + 1) / (chances.square().sum(1) + truth.square().sum(1) + 1)
        cross_entropy = functional.binary_cross_entropy_with_logits(logits, truth, reduction="none").mean(1)
        outline = (1 - overlap) * (verdicts == Verdict.NODULE) + _CROSS_ENTROPY_WEIGHT * cross_entropy
        verdict = functional.cross_entropy(outputs["verdict_logits"], verdicts, label_smoothing=0.01)
        return (outline * (verdicts != Verdict.VESSEL)).mean() + _VERDICT_WEIGHT * verdict

    def losses(self, network: nn.Module, nodules: Sequence[int]) -> list[float]:
        return [1 - overlap for overlap in self.scores(network, nodules)]

    def scores(self, network: nn.Module, nodules: Sequence[int]) -> list[float]:
        """Dice, from a click in each nodule's core. A refusal counts as zero."""

        def predict(cubes: Array) -> dict[str, Array]:
            outputs = network(torch.from_numpy(cubes).to(self._device))
            return {name: output.cpu().numpy() for name, output in outputs.items()}

        segmenter, overlaps = CubeSegmenter(self._cube, predict), []
        for n in nodules:
            truth = self._data.load(self._data.records[n])
            click = as_position(truth.grid.to_lps(self._blocks[n].core))
            found = segmenter.outline(Volume(truth.hu, truth.affine), Prompt(click))
            overlaps.append(dice(found.mask, truth.mask) if found and not found.doubt else 0.0)
        return overlaps

    def _with_corrections(self, cubes: Tensor, masks: Tensor, network: nn.Module) -> Tensor:
        """Clicks in the largest errors of the network's present answer, as a reader would give them."""
        answers = probe(network, cubes)["logits"][:, 0] > 0
        errors = (masks > 0.5).float() - answers.float()
        depths = smoothed(errors).abs() * errors.abs() * (1 + 0.25 * torch.rand_like(errors))
        for cube, error, depth in zip(cubes, errors, depths, strict=True):
            for _ in range(int(torch.randint(1, _MOST_CORRECTIONS + 1, ()))):
                index = np.unravel_index(int(depth.argmax()), depth.shape)
                if not depth[index]:
                    break
                spot = torch.from_numpy(self._cube.spot(index + 0.3 * torch.randn(3).numpy())).to(
                    self._device
                )
                channel = INCLUDED if error[index] > 0 else EXCLUDED
                cube[channel] = cube[channel].maximum(spot)
                depth *= 1 - spot**0.15
        return cubes


def _cubes_of(looks: Sequence[Look]) -> Tensor:
    """Without corrections."""
    cubes = looks[0].hu.new_zeros((len(looks), 4, *looks[0].hu.shape))
    for cube, look in zip(cubes, looks, strict=True):
        cube[HU] = look.hu
        cube[ZOOM].fill_(math.log(look.voxel_mm))
    return cubes
