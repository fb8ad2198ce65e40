"""Teaching a network to outline the nodule under a click."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor, nn
from torch.nn import functional

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.marks import Point, as_position
from NoduleClassifierLib.core.measurements import dice
from NoduleClassifierLib.core.nodule import Nodule
from NoduleClassifierLib.core.volume import LUNG_BELOW_HU, Array, Grid, Volume
from NoduleClassifierLib.datasets.prepared import PreparedSet
from NoduleClassifierLib.inference.slab_segmenter import Segmenter, with_cavities
from NoduleClassifierLib.preprocessing.click_patch import ClickPatch, slab_weights
from NoduleClassifierLib.training.augmentation import chance, random_linear_maps, uniform
from NoduleClassifierLib.training.scanner_simulation import other_scanner
from NoduleClassifierLib.training.segmenter.surroundings import Block, continued
from NoduleClassifierLib.training.task import Batches

_MISS_CHANCE = 0.12
_MISS_KINDS = torch.tensor([0.27, 0.2, 0.53])  # lung, vessel, chest wall or mediastinum
_MISS_CANDIDATES = 200
_MISS_CLEARANCE_MM = 4.0
_FIRST_LOOK_CHANCE = 0.3
_THICK_SLICE_CHANCE = 0.3
_THICK_SLICE_GAIN = 1.8  # readers outline a nodule on a slice that it fills only in part
_CROSS_ENTROPY_WEIGHT = 5.0  # it is a mean over mostly empty voxels, so it is small beside Dice


@dataclass(frozen=True)
class _Example:
    block: Block
    grid: Grid
    voxels: Array  # the nodule's indices
    depth: Tensor  # how far each of them lies from the outline in its slice

    @classmethod
    def of(cls, nodule: Nodule) -> "_Example":
        nodule = replace(nodule, mask=with_cavities(nodule.mask))
        tight = np.pad(nodule.outline.voxels, ((0, 0), (1, 1), (1, 1)))
        depth = np.stack([ndimage.distance_transform_edt(plane) for plane in tight])[tight]
        return cls(Block.of(nodule), nodule.grid, np.argwhere(nodule.mask), torch.from_numpy(depth))

    def resized(self) -> "_Example":
        """The same voxels taken as larger or smaller. Large ground glass is too rare to learn otherwise."""
        zoom = float(uniform(-0.15, 0.6 if self.block.faint and chance(0.5) else 0.15).exp())
        return replace(self, grid=Grid(self.grid.shape, self.grid.affine @ np.diag([zoom, zoom, zoom, 1])))


class Segmentation:
    """A `Task` that cuts a new patch for each click, since the zoom and the surroundings vary."""

    def __init__(self, data: PreparedSet, patch: ClickPatch, device: torch.device) -> None:
        self._data, self._patch, self._device = data, patch, device
        self._examples = [_Example.of(data.load(record)) for record in data.records]
        rows, columns = (torch.arange(n) - (n - 1) / 2 for n in patch.shape[1:])
        self._offsets = torch.stack(torch.meshgrid(rows, columns, indexing="ij"), dim=-1)

    def epoch_length(self, nodules: Sequence[int]) -> int:
        return len(nodules)

    def epoch(self, nodules: Sequence[int]) -> Batches:
        examples = [self._examples[i] for i in nodules]
        rarity = torch.tensor([1 + 0.7 * one.block.faint + 0.7 * one.block.large for one in examples])
        shuffled = [examples[i] for i in torch.multinomial(rarity, len(examples), replacement=True).tolist()]

        def batch(rows: slice) -> tuple[Tensor, Tensor]:
            inputs, targets = zip(*(self._draw(example, nodules) for example in shuffled[rows]), strict=True)
            return torch.stack(inputs).to(self._device), torch.stack(targets).to(self._device)

        return batch

    def loss(self, outputs: dict[str, Tensor], targets: Tensor) -> Tensor:
        logits, truth = outputs["logits"].flatten(1), targets.flatten(1)
        chances = logits.sigmoid()
        overlap = (2 * (chances * truth).sum(1) + 1) / (chances.square().sum(1) + truth.square().sum(1) + 1)
        cross_entropy = functional.binary_cross_entropy_with_logits(logits, truth)
        return 1 - overlap.mean() + _CROSS_ENTROPY_WEIGHT * cross_entropy

    def losses(self, network: nn.Module, nodules: Sequence[int]) -> list[float]:
        return [1 - overlap for overlap in self.scores(network, nodules)]

    def scores(self, network: nn.Module, nodules: Sequence[int]) -> list[float]:
        """Dice, from a click in each nodule's core."""
        return [self._dice(network, nodule) for nodule in nodules]

    def _dice(self, network: nn.Module, nodule: int) -> float:
        def predict(patches: Array) -> Array:
            return network(torch.from_numpy(patches).to(self._device))["logits"].cpu().numpy()

        truth, example = self._data.load(self._data.records[nodule]), self._examples[nodule]
        click = Point(as_position(example.grid.to_lps(example.voxels[int(example.depth.argmax())])))
        try:
            found = Segmenter(self._patch, predict).outline(Volume(truth.hu, truth.affine), click)
        except InputError:
            return 0.0
        return float(dice(found.mask, truth.mask))

    def _draw(self, example: _Example, pool: Sequence[int]) -> tuple[Tensor, Tensor]:
        example = example.resized()
        click, hit = _random_click(example)
        thickness_mm = float(uniform(1.8, 3.2 if chance(0.6) else 5.2)) if chance(_THICK_SLICE_CHANCE) else 0
        grid = self._random_grid(example, click, hit, thickness_mm)
        slices, weights = slab_weights(example.grid, grid)
        center = example.grid.to_index(grid.to_lps((np.array(grid.shape) - 1) / 2))
        pixel = torch.tensor(grid.spacing[1:] / example.grid.spacing[1:], dtype=torch.float32)
        turn = pixel[:, None] * random_linear_maps(1)[0]
        pixels = self._offsets @ turn.T + torch.tensor(center[1:], dtype=torch.float32)
        donors = [self._examples[pool[int(i)]].block for i in torch.randint(len(pool), (3,))]
        donor = max(donors, key=lambda block: len(block.layers)) if hit else None
        planes = torch.stack(continued(example.block, donor, torch.from_numpy(slices), pixels))
        hu, mask = torch.einsum("jk,ckyx->cjyx", torch.from_numpy(weights), planes)
        if thickness_mm > example.grid.spacing[0]:
            mask = (mask * _THICK_SLICE_GAIN).minimum(planes[1].amax(0))

        click_index = grid.to_index(example.grid.to_lps(click))
        in_plane = np.linalg.solve(turn.numpy(), click[1:] - center[1:])
        click_index[1:] = in_plane + (np.array(grid.shape[1:]) - 1) / 2
        prompt = torch.from_numpy(self._patch.prompt(click_index, grid.spacing))
        inputs, target = torch.cat([other_scanner(hu[None]), prompt]), mask[None] * hit
        return (inputs.flip(1), target.flip(1)) if chance(0.5) else (inputs, target)

    def _random_grid(self, example: _Example, click: Array, hit: bool, thickness_mm: float) -> Grid:
        """Like the segmenter's first look at a click, or like a closer one after a rough outline."""
        if not hit or chance(_FIRST_LOOK_CHANCE):
            center, extent = click, np.full(3, self._patch.first_guess_mm)
        else:
            low, high = example.voxels.min(0), example.voxels.max(0)
            center = (low + high) / 2 + 0.12 * (high - low + 2) * torch.randn(3).numpy()
            center[0] = np.clip(center[0], low[0], high[0])
            extent = (high - low + 1) * example.grid.spacing
        extent = extent * float((0.25 * torch.randn(()) + (0 if hit else uniform(-0.8, 0.6))).exp())
        extent[0] = max(extent[0], self._patch.nodule_slices * thickness_mm)
        return self._patch.grid(example.grid, center, extent)


def _random_click(example: _Example) -> tuple[Array, bool]:
    """An index, and whether it is on the nodule. Clicks favour the nodule's core."""
    if chance(_MISS_CHANCE) and len(misses := _misses(example)):
        return misses[0], False
    voxel = example.voxels[int(torch.multinomial(example.depth ** uniform(0.5, 3), 1))]
    return voxel + torch.randn(3).numpy() * [0.15, 0.5, 0.5], True


def _misses(example: _Example) -> Array:
    """Indices clear of the nodule, all on one of `_MISS_KINDS`."""
    places = (torch.rand(_MISS_CANDIDATES, 3).numpy() * example.grid.shape).astype(int)
    dense = example.block.layers[:, 0].numpy() > LUNG_BELOW_HU
    among_dense = ndimage.uniform_filter(dense.astype(np.float32), (1, 13, 13)) > 0.4
    kinds = dense[tuple(places.T)] * (1 + among_dense[tuple(places.T)])
    places = places[kinds == int(torch.multinomial(_MISS_KINDS, 1))]
    margin = _MISS_CLEARANCE_MM / example.grid.spacing
    beside = (places < example.voxels.min(0) - margin) | (places > example.voxels.max(0) + margin)
    return places[beside.any(axis=1)]
