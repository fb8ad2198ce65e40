"""The even spacing that a series' slices lie on, where some may be missing or belong to another scan."""

from itertools import groupby
from typing import NamedTuple

import numpy as np

from NoduleClassifierLib.core.volume import Array

TOLERANCE, ROUNDING_MM = 0.1, 0.11  # of the spacing; some headers round positions to 0.1 mm


class Lattice(NamedTuple):
    origin: Array
    step: Array
    places: Array  # each position, in steps from the origin
    fits: Array  # whether it lies on such a step


def lattice_of(positions: Array) -> Lattice:
    """All positions set the step if they fit one, and else their longest even run does."""
    gaps = _gaps(positions)
    usual = np.sort(gaps)[(len(gaps) - 1) // 2]
    even = _are_like(gaps, usual)
    run = max(
        (list(members) for is_even, members in groupby(range(len(gaps)), even.__getitem__) if is_even),
        key=len,
    )
    counts = np.concatenate([[0], np.rint(gaps / gaps[even].mean()).cumsum()])
    for first, last in ((0, -1), (run[0], run[-1] + 1)):
        origin, step = positions[first], (positions[last] - positions[first]) / (counts[last] - counts[first])
        places = (positions - origin) @ step / (step @ step)
        fits = np.linalg.norm(positions - origin - np.rint(places)[:, None] * step, axis=1) <= _tolerance(
            usual
        )
        if fits.all():
            break
    return Lattice(origin, step, np.where(fits, np.rint(places), places), fits)


def even_run(positions: Array, index: int) -> slice:
    """The evenly spaced positions around the gap that follows this one."""
    gaps = _gaps(positions)
    breaks = np.flatnonzero(~_are_like(gaps, gaps[index]))
    return slice(
        breaks[breaks < index].max(initial=-1) + 1, breaks[breaks > index].min(initial=len(gaps)) + 1
    )


def _gaps(positions: Array) -> Array:
    return np.linalg.norm(np.diff(positions, axis=0), axis=1)


def _are_like(gaps: Array, usual: float) -> Array:
    return np.abs(gaps - usual) <= _tolerance(usual)


def _tolerance(usual: float) -> float:
    return max(TOLERANCE * usual, min(ROUNDING_MM, usual / 4))
