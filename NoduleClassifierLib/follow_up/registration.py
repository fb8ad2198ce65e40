"""Registering two scans of one chest: first as a whole, then by its shapes, and last by the lungs' vessels.

No two people's vessels branch alike, so the last step also tells whether the scans are of one patient.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.sides import WHOLE_SECTION_MM
from NoduleClassifierLib.core.volume import AIR_HU, LUNG_BELOW_HU, Array, Grid, Scan, Volume
from NoduleClassifierLib.follow_up.correlation import best_place, correlations
from NoduleClassifierLib.follow_up.landmarks import Registration
from NoduleClassifierLib.preprocessing.click_cube import resample
from NoduleClassifierLib.preprocessing.lungs import cubic_grid, find_lungs
from NoduleClassifierLib.search import whole_axial_hu

_VOXEL_MM, _CROP_VOXEL_MM = 3.0, 1.5  # of the last step; the others take twice that
_SHAPES_HU, VESSELS_HU = (-1000.0, 300.0), (-1000.0, -500.0)
_PATCH, _REACH, _STRIDE = (
    10,
    4,
    8,
)  # in voxels: a landmark's side, how far it is looked for, and their distance
_MOST_LANDMARKS, _FEWEST_LANDMARKS, _NEIGHBOURS = 250, 6, 8
_OVERLAPS = (
    0.65,
    0.3,
)  # of the smaller scan. A little of any chest wall fits another, so a large one is tried first
_LEAST_OVERLAP = 0.3  # of a landmark
_LEAST_CORRELATION = 0.4
_SAME_PATIENT_SHARE = 0.2  # of the landmarks among the vessels, that are found again


def register(earlier: Scan, present: Scan) -> Registration:
    """Raises `InputError` if the two do not show the same lungs."""
    registration, share = match_lungs(earlier, present)
    if share < _SAME_PATIENT_SHARE:
        raise InputError(
            "The lungs on the two scans do not match, so they are of another patient, mirrored, or hardly "
            "overlap. Give this patient's earlier CT."
        )
    return registration


def match_lungs(earlier: Scan, present: Scan) -> tuple[Registration, float]:
    """And the share of the landmarks among the vessels that were found again."""
    is_crop = min(np.ptp(ct.grid.corners(), axis=0)[:2].min() for ct in (earlier, present)) < WHOLE_SECTION_MM
    voxel_mm = _CROP_VOXEL_MM if is_crop else _VOXEL_MM
    then, now = (_in_cubes(whole_axial_hu(ct), voxel_mm) for ct in (earlier, present))
    coarse_then, coarse_now = (_in_cubes(ct, 2 * voxel_mm) for ct in (then, now))
    lungs = find_lungs(then)
    shapes = _masked(
        coarse_then, ndimage.maximum_filter(resample(lungs, coarse_then.grid) > 0.5, 9), _SHAPES_HU
    )
    solid = ndimage.minimum_filter(then.voxels > LUNG_BELOW_HU, 3)
    vessels = _masked(
        then, (resample(lungs, then.grid) > 0.5) & ~ndimage.maximum_filter(solid, 5), VESSELS_HU
    )
    steps = [(shapes, coarse_now, _SHAPES_HU)] * 2 + [(vessels, now, VESSELS_HU)] * 2
    for overlap in _OVERLAPS:
        registration = _as_a_whole(coarse_then, coarse_now, overlap)
        for step in steps:
            registration, share = _refined(registration, *step)
        if share >= _SAME_PATIENT_SHARE:
            break
    return registration, share


def _in_cubes(ct: Volume, voxel_mm: float) -> Volume:
    grid = cubic_grid(ct.grid.corners(), voxel_mm)
    return Volume(resample(ct, grid, AIR_HU, mean_of_held=True), grid.affine)


def _masked(ct: Volume, mask: Array, window_hu: tuple[float, float]) -> Volume:
    """NaN outside the mask, and cropped to it."""
    masked = Volume(np.where(mask, ct.voxels.clip(*window_hu), np.nan), ct.affine)
    return masked.crop(ct.grid.region(Volume(mask, ct.affine).trimmed().grid.corners()))


def _as_a_whole(then: Volume, now: Volume, overlap: float) -> Registration:
    margins = (then.grid.shape - overlap * np.minimum(then.grid.shape, now.grid.shape)).astype(int)
    window = np.pad(now.voxels.clip(*_SHAPES_HU), np.column_stack([margins, margins]), constant_values=np.nan)
    least = overlap * np.minimum(then.grid.shape, now.grid.shape).prod()
    place = best_place(correlations(then.voxels.clip(*_SHAPES_HU), window, least)) - margins
    return Registration.of(then.grid.to_lps([[0, 0, 0]]), now.grid.to_lps([place]))


def _refined(
    registration: Registration, then: Volume, now: Volume, window_hu: tuple[float, float]
) -> tuple[Registration, float]:
    """Looks for each landmark around where the registration puts it."""
    rim = _PATCH // 2 + _REACH
    then = Volume(np.pad(then.voxels, rim, constant_values=np.nan), then.grid.affine_from([-rim] * 3))
    warped = _warped(now, registration, then.grid).clip(*window_hu)
    shared = ndimage.uniform_filter(~np.isnan(then.voxels + warped), _PATCH, output=np.float32)
    middles = rim + _spread_over(shared[rim:-rim, rim:-rim, rim:-rim] >= 1.5 * _LEAST_OVERLAP)
    if len(middles) < _FEWEST_LANDMARKS:
        return registration, 0.0
    patches = sliding_window_view(then.voxels, (_PATCH,) * 3)[tuple((middles - _PATCH // 2).T)]
    windows = sliding_window_view(warped, (2 * rim,) * 3)[tuple((middles - rim).T)]
    scores = correlations(patches, windows, _LEAST_OVERLAP * _PATCH**3)
    shifts = np.array([best_place(score) for score in scores]) - _REACH
    is_found = (scores.max(axis=(1, 2, 3)) >= _LEAST_CORRELATION) & (np.abs(shifts).max(1) < _REACH)
    is_found &= _agrees_with_its_neighbours(middles, shifts)
    if is_found.sum() >= _FEWEST_LANDMARKS:
        sources, targets = (
            then.grid.to_lps(places[is_found] - 0.5) for places in (middles, middles + shifts)
        )
        registration = Registration.of(sources, registration.moved(targets))
    return registration, float(is_found.mean())


def _warped(ct: Volume, registration: Registration, grid: Grid) -> Array:
    """The target on a grid of the source's, with NaN where it ends."""
    knots = cubic_grid(grid.corners(), _STRIDE * grid.spacing[0])
    knots = Grid(tuple(n + 2 for n in knots.shape), knots.affine_from([-1] * 3))
    indices = np.moveaxis(ct.grid.to_index(registration.moved(knots.positions())), -1, 0)
    places = [resample(Volume(along, knots.affine), grid) for along in indices]
    return ndimage.map_coordinates(ct.voxels, places, order=1, cval=np.nan)


def _spread_over(mask: Array) -> Array:
    """Evenly, and more densely where there is little room."""
    stride = int(np.clip(np.cbrt(mask.sum() / _MOST_LANDMARKS) + 1, _STRIDE // 2, None))
    return stride * np.argwhere(mask[::stride, ::stride, ::stride])


def _agrees_with_its_neighbours(places: Array, shifts: Array) -> Array:
    nearest = np.linalg.norm(places[:, None] - places, axis=-1).argsort(1, kind="stable")[
        :, 1 : 1 + _NEIGHBOURS
    ]
    return np.linalg.norm(shifts - np.median(shifts[nearest], axis=1), axis=1) <= 1
