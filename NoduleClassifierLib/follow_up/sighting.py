"""Looking for one scan's nodules on another, once the two are registered."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from NoduleClassifierLib.core.block import hu_around
from NoduleClassifierLib.core.finding import Finding, Match
from NoduleClassifierLib.core.marks import Mask, Prompt, Segmenter
from NoduleClassifierLib.core.measurements import ball_diameter_mm
from NoduleClassifierLib.core.volume import AIR_HU, Array, Grid, Position, Scan, Volume, as_position
from NoduleClassifierLib.follow_up.correlation import best_place, correlations
from NoduleClassifierLib.follow_up.earlier_exam import Sighting
from NoduleClassifierLib.follow_up.landmarks import Registration
from NoduleClassifierLib.follow_up.registration import VESSELS_HU
from NoduleClassifierLib.preprocessing.click_cube import resample
from NoduleClassifierLib.preprocessing.lungs import cubic_grid

_SURROUNDINGS_MM, _FINEST_MM, _MOST_VOXELS = 16.0, 1.25, 36
_REACH = 5  # in voxels, around where the registration puts the nodule
_ROOM_TO_GROW = 1.3  # times its radius, which is left out when the surroundings are compared
_LEAST_CORRELATION = 0.4
_OFF_CENTRE_MM, _OFF_CENTRE_SHARE = 3.0, 0.7  # of the larger radius: a nodule may grow to one side
_GONE_BELOW, _STILL_THERE_FROM = 0.3, 0.6  # of its earlier contrast
_LEAST_CONTRAST_HU = 40.0
_SURELY_A_NODULE = 0.5


@dataclass(frozen=True)
class _Place:
    center: Position
    click: Position  # a cavity's centre lies outside its nodule
    surroundings_match: bool
    contrast_left: float  # as a share of what the source has there


def look_for(
    findings: Sequence[Finding], source: Scan, target: Scan, registration: Registration, segmenter: Segmenter
) -> list[Sighting]:
    """Where each of the source's nodules is on the target. Two that end in one outline are both doubtful."""
    seen = [_look_for(finding, source, target, registration, segmenter) for finding in findings]
    merged = {
        n
        for (first, (one, outline)), (second, (other, other_outline)) in combinations(enumerate(seen), 2)
        if outline
        and other_outline
        and (outline.covers(other.position) or other_outline.covers(one.position))
        for n in (first, second)
    }
    return [
        replace(sighting, match=Match.DOUBTFUL) if n in merged else sighting
        for n, (sighting, _) in enumerate(seen)
    ]


def _look_for(
    finding: Finding, source: Scan, target: Scan, registration: Registration, segmenter: Segmenter
) -> tuple[Sighting, Mask | None]:
    assert finding.size and finding.center
    radius = finding.size.ball_diameter_mm / 2
    expected = as_position(registration.moved(finding.center).round(2))
    if not target.grid.contains(expected):
        return Sighting(expected, Match.NOT_COVERED), None
    place = _place_of(finding.center, radius, source, target, registration)
    if not target.grid.contains(place.click):
        return Sighting(expected, Match.NOT_COVERED), None
    around = hu_around(target, place.center, 45 + 2 * radius)
    nodule = segmenter.outline(around, Prompt(place.click, confirmed=True))
    if nodule and (nodule.nodule_chance >= _SURELY_A_NODULE or place.contrast_left >= _GONE_BELOW):
        places = nodule.outline.grid.to_lps(np.argwhere(nodule.outline.voxels))
        new_radius = ball_diameter_mm(len(places) * nodule.grid.voxel_mm3) / 2
        is_centred = math.dist(places.mean(0), place.center) <= max(
            _OFF_CENTRE_MM, _OFF_CENTRE_SHARE * max(radius, new_radius)
        )
        is_there = place.contrast_left >= (
            _GONE_BELOW if nodule.nodule_chance >= _SURELY_A_NODULE else _STILL_THERE_FROM
        )
        if is_centred and is_there and place.surroundings_match:
            return Sighting(place.click, Match.FOUND), Mask(nodule.outline)
        if is_centred or place.contrast_left >= _GONE_BELOW:
            return Sighting(place.click, Match.DOUBTFUL), None
    is_gone = place.surroundings_match and place.contrast_left < _GONE_BELOW
    return Sighting(place.center, Match.GONE if is_gone else Match.DOUBTFUL), None


def _place_of(
    center: Position, radius: float, source: Scan, target: Scan, registration: Registration
) -> _Place:
    """By the vessels around it alone, since the nodule itself may have grown or gone."""
    half_mm = _ROOM_TO_GROW * radius + _SURROUNDINGS_MM
    voxel_mm = max(_FINEST_MM, 2 * half_mm / _MOST_VOXELS)
    grid = cubic_grid(np.add(center, [[-half_mm], [half_mm]]), voxel_mm)
    wider = Grid(tuple(n + 2 * _REACH for n in grid.shape), grid.affine_from([-_REACH] * 3))
    to_target = registration.affine_near(center)
    before, window = _seen_on(source, grid), _seen_on(target, Grid(wider.shape, to_target @ wider.affine))
    distances = np.linalg.norm(grid.positions() - center, axis=-1)
    surroundings = np.where(distances > _ROOM_TO_GROW * radius + voxel_mm, before.clip(*VESSELS_HU), np.nan)
    scores = correlations(surroundings, window.clip(*VESSELS_HU), 0.3 * np.isfinite(surroundings).sum())
    shift = best_place(scores) - _REACH
    moved = Grid(grid.shape, to_target @ grid.affine_from(shift))
    after = Volume(window, wider.affine).resampled(Grid(grid.shape, grid.affine_from(shift)), np.nan).voxels

    ball = distances <= max(radius, voxel_mm)
    lung_before, lung_after = _lung_hu(before), _lung_hu(after)
    weights = np.where(ball, np.nan_to_num(before - lung_before).clip(0), 0)
    contrast, left = (
        np.sum(weights * np.nan_to_num(hu)) / max(weights.sum(), 1)
        for hu in (before - lung_before, after - lung_after)
    )
    dense = np.argwhere(weights >= weights.max() / 2)
    click = dense[distances[tuple(dense.T)].argmin()]
    middle = grid.to_index(center)
    return _Place(
        as_position(moved.to_lps(middle).round(2)),
        as_position(moved.to_lps(middle if np.abs(click - middle).max() <= 1 else click).round(2)),
        bool(
            scores.max() >= _LEAST_CORRELATION
            and np.abs(shift).max() < _REACH
            and contrast >= _LEAST_CONTRAST_HU
        ),
        float(left / max(contrast, _LEAST_CONTRAST_HU)),
    )


def _seen_on(ct: Scan, grid: Grid) -> Array:
    """Averaged to the grid's voxels, whichever way it is turned. It is NaN where the scan ends."""
    corners = grid.corners()
    part = hu_around(ct, corners, 2 * grid.spacing[0])
    cubes = cubic_grid(part.grid.corners(), float(grid.spacing.mean()))
    return (
        Volume(resample(part, cubes, AIR_HU, mean_of_held=True), cubes.affine).resampled(grid, np.nan).voxels
    )


def _lung_hu(hu: Array) -> float:
    """The lung is the darkest large part of what lies around a nodule."""
    known = hu[~np.isnan(hu)]
    return float(np.quantile(known, 0.2)) if known.size else AIR_HU
