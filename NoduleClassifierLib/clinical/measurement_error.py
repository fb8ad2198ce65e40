"""How far two measurements of an unchanged nodule may differ. `benchmarks.follow_up` measures it."""

import math

from NoduleClassifierLib.core.facts import Likeness
from NoduleClassifierLib.core.measurements import ball_diameter_mm

_LEAST = math.log(1.25)  # British Thoracic Society, 2015
_THINNEST_MM = 1.0  # thinner slices do not help, and a scan that does not say is taken for such
_ERROR_MM, _ERROR_PER_SLICE_MM = 1.2, 0.6  # divided by the diameter, they give the logarithm's error
_SUBSOLID = 1.5
_UNLIKE_SLICES, _UNLIKE_OUTLINES = 2.0, 1.5
_DIAMETER_MM, _DIAMETER_SHARE = 0.5, 0.05


def volume_error(volume_mm3: float, slice_mm: float, likeness: Likeness, *, is_subsolid: bool) -> float:
    """The limit of the natural logarithm of two volumes' ratio."""
    error = (_ERROR_MM + _ERROR_PER_SLICE_MM * max(slice_mm, _THINNEST_MM)) / ball_diameter_mm(volume_mm3)
    error = max(error, _LEAST) * (_SUBSOLID if is_subsolid else 1)
    return error * (
        _UNLIKE_SLICES if likeness.unlike_slices else _UNLIKE_OUTLINES if likeness.unlike_outlines else 1
    )


def diameter_error_mm(diameter_mm: float) -> float:
    """Of one mean diameter."""
    return round(max(_DIAMETER_MM, _DIAMETER_SHARE * diameter_mm), 1)
