"""From a click or a box to an outline: a search for the nodule, and then close looks at it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
from scipy import ndimage, special

from NoduleClassifierLib.core.contrast import is_plain_lung
from NoduleClassifierLib.core.errors import Status
from NoduleClassifierLib.core.marks import Mask, Prompt
from NoduleClassifierLib.core.measurements import MASS_ABOVE_MM
from NoduleClassifierLib.core.nodule import Doubt, Nodule
from NoduleClassifierLib.core.volume import LUNG_BELOW_HU, Array, Volume
from NoduleClassifierLib.inference.outlines import distances_mm, honouring, with_cavities
from NoduleClassifierLib.preprocessing.click_cube import HU, ClickCube, resample

_LOOKS_LIKE_A_VESSEL = Doubt(
    Status.VESSEL, "This looks like a vessel, so no probability is given. If it is a nodule, `confirm` it."
)
_FEWEST_CLOSE_LOOKS, _MOST_CLOSE_LOOKS = 2, 4
_CUT_OFF = "The lesion goes on beyond the part that was searched, so it is larger than measured."


class Verdict(IntEnum):
    """What the network takes the clicked place for."""

    NODULE = 0
    VESSEL = 1
    NOTHING = 2


@dataclass(frozen=True)
class _Look:
    chances: Volume  # of nodule, in and just around the clicked part
    verdicts: Array  # the chance of each `Verdict`
    core: Array  # the part's centre, or its nearest voxel if that lies outside it
    span_mm: float
    is_cut_off: bool
    is_crowded: bool  # the click lies so deep in tissue that only a wider look tells a mass from the wall


@dataclass(frozen=True)
class CubeSegmenter:
    """`predict` maps a batch of `ClickCube.cut` to the network's outputs, with ONNX Runtime or with torch."""

    cube: ClickCube
    predict: Callable[[Array], dict[str, Array]]

    def outline(self, ct: Volume, prompt: Prompt) -> Nodule | None:
        """The nodule on the CT's axial grid, with a tighter and a looser outline too."""
        if not (looks := self._looks(ct, prompt)):
            return None
        verdicts = np.mean([look.verdicts for look in looks], axis=0)
        mask, *others = self._masks(ct, looks[-1], prompt)
        if not mask.any():
            return None
        nodule = Nodule(
            ct.voxels, mask, ct.affine, tuple(others), nodule_chance=float(verdicts[Verdict.NODULE])
        )
        if not (prompt.confirmed or prompt.include):
            is_doubted = nodule.nodule_chance < self._least_chance(nodule, looks[-1], prompt)
            if (is_doubted and verdicts[Verdict.NOTHING] > verdicts[Verdict.VESSEL]) or is_plain_lung(nodule):
                return None
            if is_doubted:
                return replace(nodule, doubt=_LOOKS_LIKE_A_VESSEL)
        return replace(nodule, is_cut_off=True, remarks=(_CUT_OFF,)) if looks[-1].is_cut_off else nodule

    def _least_chance(self, nodule: Nodule, look: _Look, prompt: Prompt) -> float:
        is_hit = prompt.box_mm or Mask(nodule.outline).covers(prompt.position)
        is_usual = is_hit and look.span_mm < MASS_ABOVE_MM
        return self.cube.least_nodule_chance if is_usual else self.cube.least_unusual_chance

    def _looks(self, ct: Volume, prompt: Prompt) -> list[_Look]:
        """Close looks are centred on what was found, so that the exact place of the click stops mattering."""
        if not (first := self._search(ct, prompt)):
            return []
        looks, cube = [first], self.cube
        while len(looks) <= _FEWEST_CLOSE_LOOKS or (
            len(looks) <= _MOST_CLOSE_LOOKS and not self._has_settled(*looks[-2:])
        ):
            last = looks[-1]
            # Zooming in again and again would shrink ground glass to its densest part.
            span_mm = max(look.span_mm for look in looks[1:] or looks)
            voxel_mm = cube.close_voxel_mm(span_mm * (cube.zoom_out if last.is_cut_off else 1))
            closer = self._look(
                ct, prompt, last.core, voxel_mm, cube.click_tolerance_mm, twice=len(looks) > 1
            )
            if closer and not prompt.box_mm and self._has_left_the_click(closer, prompt):  # for a neighbour
                click = np.array(prompt.position)
                at_click = self._look(ct, prompt, click, voxel_mm, cube.click_tolerance_mm, twice=True)
                return [*looks, at_click] if at_click else looks
            if not closer or (len(looks) > 1 and closer.span_mm < cube.least_kept_share * span_mm):
                break
            looks.append(closer)
        return looks

    def _has_left_the_click(self, look: _Look, prompt: Prompt) -> bool:
        inside = np.argwhere(look.chances.voxels >= self.cube.level)
        gap_mm = distances_mm(inside, look.chances.grid, np.array(prompt.position)).min()
        return bool(gap_mm > self.cube.click_tolerance_mm + self.cube.click_slack * look.span_mm)

    def _has_settled(self, before: _Look, last: _Look) -> bool:
        change_mm = np.linalg.norm(last.core - before.core)
        return not last.is_cut_off and bool(
            change_mm <= self.cube.settled_voxels * last.chances.grid.spacing[0]
        )

    def _search(self, ct: Volume, prompt: Prompt) -> _Look | None:
        click = np.array(prompt.position)
        if prompt.box_mm:
            return self._look(
                ct,
                prompt,
                click,
                self.cube.close_voxel_mm(self.cube.box_share * max(prompt.box_mm)),
                min(prompt.box_mm) / 2,
            )
        found = []
        for voxel_mm in self.cube.search_mm:
            look = self._look(ct, prompt, click, voxel_mm, self.cube.click_tolerance_mm)
            found += [look] if look else []
            if look and not (look.is_cut_off or look.is_crowded):
                break
        return max(
            found,
            key=lambda look: look.verdicts[Verdict.NODULE] - self.cube.cut_off_penalty * look.is_cut_off,
            default=None,
        )

    def _look(
        self,
        ct: Volume,
        prompt: Prompt,
        center: Array,
        voxel_mm: float,
        tolerance_mm: float,
        *,
        twice: bool = False,
    ) -> _Look | None:
        """`twice` also looks at its mirror image, and takes the mean."""
        grid = self.cube.grid(center, voxel_mm)
        cube = self.cube.cut(ct, grid, prompt.include, prompt.exclude)
        views = [(), (1, 2, 3)] if twice else [()]
        outputs = self.predict(np.stack([np.flip(cube, axes) for axes in views]))
        answers = zip(special.expit(outputs["logits"]), views, strict=True)
        chances = np.mean([np.flip(answer, axes)[0] for answer, axes in answers], axis=0)
        parts, _ = ndimage.label(chances >= self.cube.level)
        found = np.argwhere(parts)
        distances = distances_mm(found, grid, center)
        if distances.min(initial=np.inf) > tolerance_mm:
            return None
        nearest = [
            distances.argmin(),
            *(distances_mm(found, grid, np.array(click)).argmin() for click in prompt.include),
        ]
        part = np.isin(parts, parts[tuple(found[nearest].T)])
        inside, weights = np.argwhere(part), chances[part] - self.cube.level + 0.01
        middle = np.average(inside, axis=0, weights=weights)
        core = inside[np.linalg.norm(inside - middle, axis=1).argmin()]
        rim = ndimage.maximum_filter(part, 5) & (parts == 0)
        quarter = self.cube.size // 4
        return _Look(
            Volume(np.where(part | rim, chances, 0), grid.affine).trimmed(),
            special.softmax(outputs["verdict_logits"], axis=1).mean(0),
            grid.to_lps(middle if np.abs(core - middle).max() <= 0.5 else core),
            self.cube.span_mm(inside * voxel_mm, weights),
            is_cut_off=bool(inside.min() == 0 or inside.max() == self.cube.size - 1),
            is_crowded=bool(
                np.mean(cube[HU][(slice(quarter, -quarter),) * 3] > LUNG_BELOW_HU) > self.cube.crowded_share
            ),
        )

    def _masks(self, ct: Volume, look: _Look, prompt: Prompt) -> list[Array]:
        region = ct.grid.region([*look.chances.grid.corners(), *prompt.include], 1.5)
        grid = ct.grid.cropped(region)
        chances = resample(look.chances, grid)
        masks = []
        for tightness in (prompt.tightness, 1, -1):
            masks.append(np.zeros(ct.voxels.shape, bool))
            level = (
                min(self.cube.level + self.cube.level_reach * tightness, 0.9 * chances.max(initial=0)) or 1
            )
            masks[-1][region] = honouring(with_cavities(chances >= level), grid, prompt)
        return masks
