"""Teaching a network to mark the cores of nodules, and nothing else."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from NoduleClassifierLib.core.volume import LUNG_BELOW_HU, Array, Volume
from NoduleClassifierLib.evaluation.froc import SearchOutcome
from NoduleClassifierLib.inference.finder import Finder
from NoduleClassifierLib.preprocessing.search_grid import CELL_VOXELS, SearchGrid
from NoduleClassifierLib.training.augmentation import chance, uniform
from NoduleClassifierLib.training.finder.blocks import CORE, IGNORED, SearchBlock, known_findings
from NoduleClassifierLib.training.loop import probe
from NoduleClassifierLib.training.scanner_simulation import other_scanner
from NoduleClassifierLib.training.segmenter import hard_cases
from NoduleClassifierLib.training.task import Batches, TaskSetup

_CROPS = 8  # in an example, so that a crop's border tells nothing
_NODULE_CHANCE, _MINED_CHANCE, _COARSE_CHANCE = 0.45, 0.4, 0.16
# A nodule is found finely from the first to the last, and coarsely from the second.
_SPANS_VOXELS = (2.5, 6.0, 34.0)
_WORST_CELLS = 3  # of each crop
_MINED_SCANS, _MINED_BLOCKS, _MINED_SIDE = 5, 100, 128  # in each epoch
_PLACES_A_BLOCK, _PLACES_KEPT = 20, 70
_RARE_FROM_MM = 13.0  # larger nodules are drawn twice as often

FalseMark = tuple[float, SearchBlock, Array]  # its logit, and where it lies


class NoduleFinding:
    """A `Task`. A target holds each cell's label."""

    def __init__(self, setup: TaskSetup) -> None:
        self._data, self._device = setup.data, setup.device
        self._settings: SearchGrid = setup.preprocessing
        self._side = self._settings.size // 2
        self._blocks = [SearchBlock.of(setup.data, record, setup.device) for record in setup.data.records]

    def epoch_length(self, nodules: Sequence[int]) -> int:
        crops = sum(len(self._blocks[n].nodules) + 100 * self._blocks[n].is_whole_scan for n in nodules)
        return max(crops // _CROPS, 4)

    def epoch(self, nodules: Sequence[int], network: nn.Module) -> Batches:
        blocks = [self._blocks[n] for n in nodules]
        targets = [
            (block, center, diameter_mm)
            for block in blocks
            for center, diameter_mm in block.nodules
            for _ in range((1 + 2 * block.has_surroundings) * (1 + (diameter_mm > _RARE_FROM_MM)))
        ]
        real = [block for block in blocks if block.has_surroundings and block.voxel_mm < 1.5] or blocks
        scans = [block for block in blocks if block.is_whole_scan] or real
        mined = self._worst_false_marks(scans, _MINED_SCANS, network)
        mined += self._worst_false_marks(real, min(_MINED_BLOCKS, len(real)), network)

        def crop(voxel_mm: float) -> Tensor:
            if targets and chance(_NODULE_CHANCE):
                return self._at_a_nodule(targets, real, voxel_mm)
            if mined and chance(_MINED_CHANCE):
                _, block, place = _any(mined)
                return self._crop(block, place, voxel_mm)
            block = _any(scans if chance(0.45) or voxel_mm > self._settings.voxel_mm[0] else real)
            return self._crop(block, _any(block.places), voxel_mm)

        def example() -> tuple[Tensor, Tensor]:
            voxel_mm = self._settings.voxel_mm[-1 if chance(_COARSE_CHANCE) else 0]
            crops = torch.stack([crop(voxel_mm) for _ in range(_CROPS)])
            hu = other_scanner(crops[:, 0], 0.6 / voxel_mm)
            labels = functional.max_pool3d(crops[:, 1], CELL_VOXELS)
            return torch.stack([joined := _joined(hu), torch.full_like(joined, math.log(voxel_mm))]), _joined(
                labels
            )

        def batch(rows: slice) -> tuple[Tensor, Tensor]:
            inputs, labels = zip(*(example() for _ in range(self.epoch_length(nodules))[rows]), strict=True)
            return torch.stack(inputs), torch.stack(labels)

        return batch

    def loss(self, outputs: dict[str, Tensor], targets: Tensor) -> Tensor:
        """Each crop's core counts alike whatever its size, against that crop's worst other cells."""
        logits, labels = _parted(outputs["logits"][:, 0]), _parted(targets)
        is_core = labels == CORE
        has_core = is_core.any(1)
        whole_core = (functional.softplus(-logits) * is_core).sum(1) / is_core.sum(1).clamp(min=1)
        best_cell = functional.softplus(-logits.masked_fill(~is_core, -1e4).amax(1)) * has_core
        worst = functional.softplus(logits.masked_fill(labels > 0, -1e4).topk(_WORST_CELLS).values).mean(1)
        return (0.3 * whole_core + 0.7 * best_cell + worst).mean()

    def losses(self, network: nn.Module, nodules: Sequence[int]) -> list[float]:
        outcomes = [SearchOutcome(**score) for score in self.scores(network, nodules)]
        return [
            sum(1 - hit for hit in outcome.nodule_scores) + sum(outcome.false_scores or ())
            for outcome in outcomes
        ]

    def scores(self, network: nn.Module, nodules: Sequence[int]) -> list[dict[str, Any]]:
        """A `SearchOutcome` for each, from the network alone."""

        def predict(tiles: Array) -> dict[str, Array]:
            return {"logits": network(torch.from_numpy(tiles).to(self._device))["logits"].cpu().numpy()}

        outcomes = []
        for record in (self._data.records[n] for n in nodules):
            stored, is_whole = self._data.load(record), record.findings is not None
            ct, step = Volume(stored.hu, stored.affine), 4 if is_whole else 1
            lungs = Volume(
                stored.mask[::step, ::step, ::step], stored.affine @ np.diag([step, step, step, 1])
            )
            finds = [(peak.position, peak.heat) for peak in Finder(self._settings, predict).peaks(ct, lungs)]
            outcomes.append(
                asdict(SearchOutcome.of(finds, known_findings(record, stored), is_whole=is_whole))
            )
        return outcomes

    def _at_a_nodule(
        self,
        targets: Sequence[tuple[SearchBlock, Array, float]],
        real: Sequence[SearchBlock],
        voxel_mm: float,
    ) -> Tensor:
        smallest, smallest_coarse, largest = _SPANS_VOXELS
        low, high = (
            (smallest, largest) if voxel_mm == self._settings.voxel_mm[0] else (smallest_coarse, math.inf)
        )
        drawn = [targets[n] for n in torch.randint(len(targets), (40,)).tolist()]
        block, center, diameter_mm = next((t for t in drawn if low <= t[2] / voxel_mm <= high), drawn[0])
        hu, labels = self._crop(block, center, voxel_mm)
        is_faded = diameter_mm > 7 and chance(0.08)
        if not block.has_surroundings or is_faded:  # into real lung, without its own unmarked neighbours
            lung, lung_labels = self._crop(donor := _any(real), _any(donor.places), voxel_mm)
            shape = hard_cases.smoothed(_around_the_core(labels, diameter_mm / voxel_mm))
            is_clear = ((lung > LUNG_BELOW_HU) * (labels == CORE)).sum() < 0.2 * (labels == CORE).sum()
            if is_clear:
                hu = (
                    hard_cases.as_ground_glass(lung, hu, shape)
                    if is_faded
                    else lung + shape * (hu - lung).relu()
                )
                labels = (labels * (shape > 0)).maximum(lung_labels)
            elif not block.has_surroundings:
                hu, labels = lung, lung_labels
        return torch.stack([hu, labels])

    def _crop(self, block: SearchBlock, center: Array, voxel_mm: float) -> Tensor:
        """Mirrored, a little larger or smaller, at times from thicker slices, and off centre."""
        steps = voxel_mm * (uniform(-0.2, 0.2) + uniform(-0.1, 0.1, 3)).exp().numpy()
        shift = uniform(-0.25, 0.25, 3).numpy() * self._side * voxel_mm / block.voxel_mm
        crop = block.crop(center + shift, steps, self._side, float(uniform(2, 5)) if chance(0.2) else 0)
        crop = (crop.transpose(2, 3) if chance(0.5) else crop).flip(
            [axis for axis in (1, 2, 3) if chance(0.5)]
        )
        if not self._suits(block, voxel_mm):
            crop[1].clamp_(max=IGNORED)
        return crop

    def _suits(self, block: SearchBlock, voxel_mm: float) -> bool:
        """Whether its nodules are to be found at this zoom."""
        _, smallest_coarse, largest = _SPANS_VOXELS
        span = max((diameter_mm for _, diameter_mm in block.nodules), default=0) / voxel_mm
        return (
            (block.is_whole_scan or span <= largest)
            if voxel_mm == self._settings.voxel_mm[0]
            else span >= smallest_coarse and not block.is_whole_scan
        )

    def _worst_false_marks(
        self, blocks: Sequence[SearchBlock], count: int, network: nn.Module
    ) -> list[FalseMark]:
        marks = [mark for _ in range(count) for mark in self._false_marks(_any(blocks), network)]
        return sorted(marks, key=lambda mark: -mark[0])[:_PLACES_KEPT]

    def _false_marks(self, block: SearchBlock, network: nn.Module) -> list[FalseMark]:
        """The places in a part of the block that the network now most takes for nodules, wrongly."""
        sides = np.minimum(block.layers.shape[1:], _MINED_SIDE) // 8 * 8
        if sides.min() < 32:
            return []
        first = (_any(block.places) - sides // 2).clip(0, block.layers.shape[1:] - sides)
        hu, labels = block.layers[(slice(None), *map(slice, first, first + sides))].float()
        logits = probe(network, torch.stack([hu, torch.zeros_like(hu)])[None])["logits"][0].float()
        logits[functional.max_pool3d(labels[None], CELL_VOXELS) > 0] = -math.inf
        heat, cells = functional.max_pool3d(logits, 4, return_indices=True)
        worst = heat.flatten().topk(_PLACES_A_BLOCK)
        indices = np.unravel_index(cells.flatten()[worst.indices].cpu().numpy(), logits.shape[1:])
        return [
            (logit, block, first + CELL_VOXELS * index)
            for logit, index in zip(worst.values.tolist(), np.transpose(indices), strict=True)
        ]


def _around_the_core(labels: Tensor, span_voxels: float) -> Tensor:
    """The nodule with about half of its halo, and without its mirror images."""
    if not len(core := (labels == CORE).nonzero()):
        return torch.zeros_like(labels)
    z, y, x = (
        (torch.arange(len(labels), device=labels.device) - middle) ** 2 for middle in core.float().mean(0)
    )
    return ((labels >= IGNORED) & (z[:, None, None] + y[:, None] + x <= (span_voxels / 2 + 1.5) ** 2)).float()


def _any(items: Any) -> Any:
    return items[int(torch.randint(len(items), ()))]


def _joined(crops: Tensor) -> Tensor:
    """Eight cubes as one."""
    side = crops.shape[-1]
    return (
        crops.view(2, 2, 2, side, side, side).permute(0, 3, 1, 4, 2, 5).reshape(2 * side, 2 * side, 2 * side)
    )


def _parted(examples: Tensor) -> Tensor:
    """[crop, cell], from a batch of joined ones."""
    side = examples.shape[-1] // 2
    return examples.reshape(-1, 2, side, 2, side, 2, side).permute(0, 1, 3, 5, 2, 4, 6).reshape(-1, side**3)
