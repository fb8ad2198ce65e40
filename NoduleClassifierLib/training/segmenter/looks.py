"""The segmenter's examples: looks at a click, at the zooms that it takes in use."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from NoduleClassifierLib.core.volume import AIR_HU, LUNG_BELOW_HU, Array
from NoduleClassifierLib.inference.segmenter import Verdict
from NoduleClassifierLib.preprocessing.click_cube import ClickCube
from NoduleClassifierLib.training.augmentation import chance, on_device_of, turns, uniform
from NoduleClassifierLib.training.scanner_simulation import other_scanner
from NoduleClassifierLib.training.segmenter import hard_cases
from NoduleClassifierLib.training.segmenter.blocks import LUNG, VESSEL, WALL, TrainingBlock

_MISS_CHANCE = 0.2
_HARD_MISS_CHANCE, _HARD_SHARE = 0.1, 0.1
_MISS_KINDS = torch.tensor([0.62, 0.13, 0.25])  # vessel, lung, and wall or mediastinum
_SEARCH_CHANCE = 0.36
_BESIDE_CHANCE = 0.2  # of the searches
_SEARCHED_SPANS = (3.5, 50.0)  # in voxels; at other zooms a nodule is lost, or fills the cube
_TURNING_MARGIN = 6  # voxels on each side, for the corners of a turned cube


class Look(NamedTuple):
    hu: Tensor
    mask: Tensor
    voxel_mm: float
    verdict: Verdict


@dataclass(frozen=True)
class Looks:
    cube: ClickCube
    blocks: Sequence[TrainingBlock]  # those that may lend their lung, or a neighbouring nodule
    hard_misses: Sequence[Look] = ()  # which the network has lately taken for nodules

    def draw(self, block: TrainingBlock) -> Look:
        if self.hard_misses and chance(_HARD_MISS_CHANCE):
            look = self.hard_misses[int(torch.randint(len(self.hard_misses), ()))]
        else:
            look = (chance(_MISS_CHANCE) and self._at_a_miss(block)) or self._at_the_nodule(block)
        hu, mask = self._turned(torch.stack([look.hu, look.mask]))
        return look._replace(hu=other_scanner(hu[None], min(1, 1 / look.voxel_mm))[0], mask=mask)

    def with_hard_misses(self, nodule_chances: Callable[[list[Look]], Tensor]) -> Self:
        """They come from real surroundings alone, where the other nodules are marked."""
        real = [block for block in self.blocks if block.has_surroundings]
        if not (misses := [look for block in real if (look := self._at_a_miss(block))]):
            return self
        middle = (slice(None), *[slice(_TURNING_MARGIN, -_TURNING_MARGIN)] * 2)
        chances = nodule_chances([look._replace(hu=look.hu[middle]) for look in misses])
        worst = chances.topk(math.ceil(_HARD_SHARE * len(misses))).indices.tolist()
        return replace(self, hard_misses=[misses[n] for n in worst])

    def _at_a_miss(self, block: TrainingBlock) -> Look | None:
        kind = int(torch.multinomial(_MISS_KINDS, 1))
        if kind == VESSEL and not block.has_surroundings:  # a few slices do not show that it runs on
            block = self._other(with_surroundings=True)
        if not len(block.misses[kind].indices) or (kind == VESSEL and not block.has_surroundings):
            return None
        if chance(0.55) and kind != LUNG:
            span_mm = float(uniform(4, 25 if kind == VESSEL else 50))
            voxel_mm = self.cube.close_voxel_mm(span_mm if block.span_mm < 40 else span_mm + block.span_mm)
        else:
            zooms = self.cube.search_mm if kind == WALL and block.span_mm > 20 else self.cube.search_mm[:1]
            voxel_mm = zooms[int(torch.randint(len(zooms), ()))]
        center = block.misses[kind].draw() + 0.3 * torch.randn(3).numpy()
        hu, mask, _ = block.sample(center, np.full(3, voxel_mm), self._shape, _thickness_mm())
        return Look(
            hu, torch.zeros_like(mask), voxel_mm, Verdict.VESSEL if kind == VESSEL else Verdict.NOTHING
        )

    def _at_the_nodule(self, block: TrainingBlock) -> Look:
        # The same voxels are taken as larger or smaller. Large ground glass is too rare to learn otherwise.
        enlarged = float(uniform(-0.2, 0.6 if chance(0.4 if block.is_faint else 0.1) else 0.2).exp())
        center, voxel_mm = self._aim(block, block.span_mm * enlarged)
        steps = voxel_mm / enlarged * uniform(-0.1, 0.1, 3).exp().numpy()
        hu, mask, held = block.sample(center, steps, self._shape, _thickness_mm())
        if block.span_mm > 9 and chance(0.1):
            hu = hard_cases.with_cavity(hu, mask)
        elif not block.is_faint and block.span_mm < 20 and chance(0.08):
            hu = hard_cases.calcified(hu, mask)
        if block.is_free_standing and chance(0.22 if block.has_surroundings else 0.45):
            lung = self._lung(voxel_mm)
            fades = not block.is_faint and chance(0.7 if block.span_mm * enlarged > 12 else 0.25)
            if ((lung > LUNG_BELOW_HU) * mask).sum() < 0.2 * mask.sum():
                hu = (hard_cases.as_ground_glass if fades else hard_cases.moved_into)(lung, hu, mask)
        elif not block.has_surroundings and chance(0.55):
            hu = hu + (1 - held) * (self._lung(voxel_mm) - AIR_HU)
        if chance(0.14):
            hu = self._with_neighbour(hu, mask, voxel_mm, block.span_mm * enlarged)
        return Look(hu, mask, voxel_mm, Verdict.NODULE)

    def _aim(self, block: TrainingBlock, span_mm: float) -> tuple[Array, float]:
        """A search from a click anywhere on the nodule or just beside it, or a close look at its core."""
        fewest, most = _SEARCHED_SPANS
        zooms = [mm for mm in self.cube.search_mm if fewest < span_mm / mm < most] or self.cube.search_mm[:1]
        if not chance(_SEARCH_CHANCE):
            drift = (0.3 + 0.05 * block.span_mm) * torch.randn(3).numpy() / block.spacing
            return block.core + drift, self.cube.close_voxel_mm(
                span_mm * float((0.2 * torch.randn(())).exp())
            )
        click = block.inside.draw(float(uniform(0, 2))) + uniform(-0.5, 0.5, 3).numpy()
        if chance(_BESIDE_CHANCE):
            way = functional.normalize(torch.randn(3), dim=0).numpy() / block.spacing
            edge = block.inside.indices[(block.inside.indices @ (way * block.spacing**2)).argmax()]
            click = edge + way * float(uniform(0, self.cube.click_tolerance_mm))
        finest_first = span_mm < 25 and chance(0.75)
        return click, zooms[0 if finest_first else int(torch.randint(len(zooms), ()))]

    def _lung(self, voxel_mm: float) -> Tensor:
        """Another patient's, with clear lung in the middle."""
        donor = self._other(with_surroundings=True)
        center = donor.misses[LUNG].draw() if len(donor.misses[LUNG].indices) else np.zeros(3)
        return donor.sample(center, np.full(3, voxel_mm), self._shape)[0]

    def _with_neighbour(self, hu: Tensor, mask: Tensor, voxel_mm: float, span_mm: float) -> Tensor:
        """A second nodule that touches the first or lies near it, unless it would overlap it."""
        other = self._other(with_surroundings=False)
        distance_mm = 0.42 * (span_mm + other.span_mm) + float(uniform(0, 5))
        way = functional.normalize(torch.randn(3), dim=0).numpy()
        center = other.core + distance_mm * way / other.spacing
        other_hu, other_mask, _ = other.sample(center, np.full(3, voxel_mm), self._shape)
        return hu if (mask * other_mask).max() > 0.3 else hard_cases.moved_into(hu, other_hu, other_mask)

    def _other(self, *, with_surroundings: bool) -> TrainingBlock:
        drawn = [self.blocks[n] for n in torch.randint(len(self.blocks), (12,)).tolist()]
        return max(
            drawn,
            key=lambda b: (
                b.span_mm < 35 and (b.has_surroundings if with_surroundings else b.is_free_standing)
            ),
        )

    @property
    def _shape(self) -> tuple[int, int, int]:
        side = self.cube.size + 2 * _TURNING_MARGIN
        return self.cube.size, side, side

    def _turned(self, layers: Tensor) -> Tensor:
        """About the click, and at times mirrored.

        Some looks are only turned by quarters, which blurs nothing.
        """
        size, side, _ = self._shape
        turn = on_device_of(layers, turns(uniform(0, 1, 1) if chance(0.6) else torch.randint(4, (1,)) / 4))
        grid = functional.affine_grid(turn * (size / side), [1, 1, size, size], align_corners=False)
        planes = functional.grid_sample(layers.flatten(0, 1)[None], grid, "bilinear", "reflection", False)
        return planes.view(-1, size, size, size).flip([axis for axis in (1, 3) if chance(0.5)])


def _thickness_mm() -> float:
    """That of a simulated scan with thicker slices, or zero."""
    return float(uniform(2, 3.2 if chance(0.6) else 5.2)) if chance(0.18) else 0.0
