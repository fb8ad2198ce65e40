"""Measuring a nodule alike on two scans: on slices of one thickness, and by one segmenter."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from NoduleClassifierLib.core.block import hu_around
from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.facts import Likeness
from NoduleClassifierLib.core.finding import Finding
from NoduleClassifierLib.core.marks import Mark, Point, Segmenter
from NoduleClassifierLib.core.measurements import measure, measure_core
from NoduleClassifierLib.core.volume import AIR_HU, Grid, Scan, Volume
from NoduleClassifierLib.preprocessing.click_cube import resample

_MOST_FACTOR = 4.0  # beyond it, the new outline is of something else


class Measured(NamedTuple):
    """A nodule on one of the two scans."""

    finding: Finding
    slice_mm: float
    ct: Scan | None  # an earlier one may not be at hand
    mark: Mark | None = None  # with the reader's corrections
    other_slice_z: float | None = None  # where one of the other scan's slices would lie on this one


def made_alike(unlike: Likeness, now: Measured, then: Measured, segmenter: Segmenter) -> Likeness:
    """Averages the thinner scan to the other's slices, and redraws an earlier outline of another origin.

    An outline that the reader drew on the present scan is never replaced.
    """
    if now.finding.outline_given:
        return unlike
    likeness = unlike
    is_thinner_now = unlike.unlike_slices and now.slice_mm < then.slice_mm
    was_thinner = unlike.unlike_slices and not is_thinner_now
    if (was_thinner or unlike.unlike_outlines) and (
        shift := _remeasured(then, now.slice_mm if was_thinner else None, segmenter)
    ):
        likeness = replace(shift, unlike_slices=is_thinner_now)
    if is_thinner_now and (shift := _remeasured(now, then.slice_mm, segmenter)):
        likeness = Likeness(
            round(likeness.volume_factor / shift.volume_factor, 4),
            round(likeness.diameter_mm - shift.diameter_mm, 1),
            round(likeness.core_mm - shift.core_mm, 1),
            unlike_outlines=likeness.unlike_outlines,
        )
    return likeness


def _remeasured(side: Measured, slice_mm: float | None, segmenter: Segmenter) -> Likeness | None:
    """How its sizes change when it is outlined anew, on slices of that thickness if one is given."""
    size, center = side.finding.measurements, side.finding.center
    if not (side.ct and size and center):
        return None
    ct = hu_around(side.ct, center, 45 + size.long_axis_mm)
    mark = side.mark if side.mark and not side.mark.is_outline else Point(center)
    try:
        # A quarter of a slice off centre is halfway between the best and the worst case.
        z_mm = center[2] + (slice_mm or 0) / 4 if side.other_slice_z is None else side.other_slice_z
        nodule = mark.changed(confirmed=True).outline(
            _thickened(ct, slice_mm, z_mm) if slice_mm else ct, segmenter
        )
    except InputError:
        return None
    anew, core, core_before = measure(nodule), measure_core(nodule), side.finding.dense_part_mm
    factor = anew.volume_mm3 / size.volume_mm3
    if abs(math.log(factor)) > math.log(_MOST_FACTOR):
        return None
    core_change = round(core - core_before, 1) if core and core_before else 0.0
    return Likeness(round(factor, 4), round(anew.mean_diameter_mm - size.mean_diameter_mm, 1), core_change)


def _thickened(ct: Volume, slice_mm: float, z_mm: float) -> Volume:
    """With a slice at that height. Where thick slices cut a small nodule changes its volume by half."""
    first = z_mm - slice_mm * np.floor((z_mm - ct.affine[2, 3]) / slice_mm)
    count = int((ct.grid.corners()[:, 2].max() - first) // slice_mm) + 1
    grid = Grid.axial(
        (count, *ct.grid.shape[1:]), (slice_mm, *ct.grid.spacing[1:]), (*ct.affine[:2, 3], first)
    )
    return Volume(resample(ct, grid, AIR_HU, mean_of_held=True), grid.affine)
