"""From a whole scan to suggestions: the finder proposes places, and the segmenter gives a second opinion."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy import ndimage, special

from NoduleClassifierLib.core import scan_checks
from NoduleClassifierLib.core.block import axial_hu, slice_thickness_mm
from NoduleClassifierLib.core.errors import InputError, Status
from NoduleClassifierLib.core.limits import require_spacing
from NoduleClassifierLib.core.marks import Mask, Prompt, Segmenter
from NoduleClassifierLib.core.measurements import ball_diameter_mm
from NoduleClassifierLib.core.nodule import Nodule
from NoduleClassifierLib.core.scan_marks import Suggestion
from NoduleClassifierLib.core.volume import LUNG_BELOW_HU, Scan, Volume, as_position
from NoduleClassifierLib.inference.finder import Finder, Peak
from NoduleClassifierLib.preprocessing.click_cube import resample
from NoduleClassifierLib.preprocessing.lungs import cubic_grid, find_lungs
from NoduleClassifierLib.preprocessing.search_grid import SearchGrid

_SEARCH_SHARE = 0.7  # of the time
_ALWAYS_LOOKED_AT, _MOST_LOOKED_AT = 10, 300  # at each zoom; beyond the first, only where the finder is sure
_SURE_HEAT = 0.25
_SAME_PLACE_VOXELS = 5
_LOOK_VOXELS = 40  # around a place, for the segmenter
_SMALLEST_MM = 3.0
_RIM_MM, _LEAST_RIM_IN_LUNG = 5.0, 0.3


def suggest(
    ct: Scan, finder: Finder, segmenter: Segmenter, min_score: float | None = None
) -> list[Suggestion]:
    if min_score is not None and not 0 <= min_score <= 1:
        raise InputError(f"`min_score` is {min_score:g}. Give a number from 0 to 1.")
    least = finder.settings.min_score if min_score is None else min_score
    return [suggestion for suggestion in search(ct, finder, segmenter) if suggestion.score >= least]


def search(
    ct: Scan, finder: Finder, segmenter: Segmenter, on_progress: Callable[[float], None] = lambda share: None
) -> list[Suggestion]:
    """All that are worth a look: first those that are shown by default, and among them the most important."""
    axial = whole_axial_hu(ct, finder.settings.thickest_slice_mm)
    lungs = find_lungs(axial)
    _require_sound_lungs(ct, axial, lungs)
    peaks = finder.peaks(axial, lungs, lambda share: on_progress(_SEARCH_SHARE * share))
    suggestions, outlines, tried = list[Suggestion](), list[Mask](), list[Peak]()
    for done, peak in enumerate(peaks):
        if not _is_worth_a_look(peak, tried) or any(outline.covers(peak.position) for outline in outlines):
            continue
        on_progress(_SEARCH_SHARE + (1 - _SEARCH_SHARE) * done / len(peaks))
        tried.append(peak)
        around = axial.crop(axial.grid.region(peak.position, _LOOK_VOXELS * peak.voxel_mm))
        nodule = segmenter.outline(around, Prompt(peak.position, confirmed=True))
        if not nodule or not _borders_on(lungs, nodule):
            continue
        places = nodule.outline.grid.to_lps(np.argwhere(nodule.outline.voxels))
        core = as_position(places[np.linalg.norm(places - places.mean(0), axis=1).argmin()].round(2))
        diameter_mm = ball_diameter_mm(len(places) * nodule.grid.voxel_mm3)
        if diameter_mm >= _SMALLEST_MM and not any(outline.covers(core) for outline in outlines):
            # The core of a small outline may lie in a neighbour that it has taken in.
            place = peak.position if math.dist(peak.position, core) < _SMALLEST_MM else core
            score = _score(finder.settings, peak.heat, nodule.nodule_chance, diameter_mm)
            suggestions.append(Suggestion(place, round(score, 4), round(diameter_mm, 1)))
            outlines.append(Mask(nodule.outline))
    return sorted(suggestions, key=lambda found: (found.score < finder.settings.min_score, -found.importance))


def _score(settings: SearchGrid, heat: float, nodule_chance: float, diameter_mm: float) -> float:
    """The mean of both networks' logits, raised with size, since most false marks are small."""
    logits = special.logit(np.clip([heat, nodule_chance], 1e-4, 1 - 1e-4))
    credit = math.log(min(diameter_mm, settings.surely_large_mm) / settings.usual_mm)
    return float(special.expit(logits.mean() + credit))


def _is_worth_a_look(peak: Peak, tried: Sequence[Peak]) -> bool:
    """Each zoom has its own share, so that many small places cannot crowd out a mass."""
    alike = [other for other in tried if other.voxel_mm == peak.voxel_mm]
    return len(alike) < (_MOST_LOOKED_AT if peak.heat >= _SURE_HEAT else _ALWAYS_LOOKED_AT) and all(
        math.dist(peak.position, other.position) >= _SAME_PLACE_VOXELS * peak.voxel_mm for other in alike
    )


def _borders_on(lungs: Volume, nodule: Nodule) -> bool:
    """Whether the air around it is lung, and not the gas of the bowel."""
    corners = nodule.outline.grid.corners()
    grid = cubic_grid(np.array([corners.min(0) - _RIM_MM, corners.max(0) + _RIM_MM]), _RIM_MM / 2)
    rim = ndimage.maximum_filter(resample(nodule.outline, grid) > 0, 5)
    air = rim & (resample(Volume(nodule.hu, nodule.affine), grid, mean_of_held=True) < LUNG_BELOW_HU)
    return bool(air.any() and resample(lungs, grid)[air].mean() >= _LEAST_RIM_IN_LUNG)


def whole_axial_hu(ct: Scan, thickest_slice_mm: float = math.inf) -> Volume:
    require_spacing(ct.grid, "The CT")
    thickness = round(slice_thickness_mm(ct), 1)
    if thickness > thickest_slice_mm:
        raise InputError(
            f"The slices are {thickness:g} mm thick or apart, and nodules can be searched for up to "
            f"{thickest_slice_mm:g} mm. Give a thinner series."
        )
    return axial_hu(ct.whole())


def _require_sound_lungs(ct: Scan, axial: Volume, lungs: Volume) -> None:
    """A search of a scan that misleads, or lacks slices, would pass for one that found little."""
    corners = lungs.trimmed().grid.corners()
    middle = axial.crop(axial.grid.region(corners.mean(0), 60))
    if ct.headers and ct.headers.is_projection:
        raise InputError(scan_checks.projection_message("This scan"))
    scan_checks.require_own_geometry(ct.grid, middle.voxels)
    scan_checks.require_no_projection(middle)
    scan_checks.require_one_acquisition(middle)
    span = ct.grid.region(corners)[0]
    if gaps := [k for k in ct.gaps if span.start <= k < span.stop]:
        raise InputError(
            "Slices are missing or unevenly spaced at z = "
            f"{ct.grid.to_lps([gaps[0], 0, 0])[2]:g} mm, so the lungs "
            "cannot be searched whole. Copy or export the whole series again.",
            Status.MISSING_SLICES,
        )
