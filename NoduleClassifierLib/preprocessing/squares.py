"""Square cut-outs of axial slices, resized with cubic splines."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from NoduleClassifierLib.core.volume import Array

_SPLINE_REACH = 4  # pixels beyond which a cubic spline's dependence is under 1%
_KERNEL_REACH, _KERNEL_STEPS = 12, 4096  # a table's half width in pixels, and its entries to a pixel


def window(hu: Array, limits: tuple[float, float]) -> Array:
    """HU as brightness from 0 to 1."""
    low, high = limits
    return np.clip((hu.astype(np.float32) - low) / (high - low), 0, 1)


def cut_square(planes: Array, center: ArrayLike, side: ArrayLike, size: int, margin: int) -> Array:
    """Resize `side` pixels (rows, columns) around `center` to `size`, and add `margin` at the same scale.

    `planes` is [..., row, column]. Brightness runs from 0 to 1, and is 0 beyond them.
    """
    total = size + 2 * margin
    step = np.broadcast_to(np.asarray(side) / size, 2)
    first = np.asarray(center) - step * (total - 1) / 2
    start = np.maximum(np.floor(first).astype(int) - _SPLINE_REACH, 0)
    stop = np.ceil(first + step * total).astype(int) + _SPLINE_REACH
    part = planes[..., start[0] : stop[0], start[1] : stop[1]].astype(np.float32)
    # The axes are independent, and two matrix products are many times as fast as `ndimage` on the square.
    positions = (first - start)[:, None] + np.outer(step, range(total))
    rows, columns = map(_spline_weights, positions, part.shape[-2:])
    return np.clip(rows @ part @ columns.T, 0, 1)


def _spline_weights(positions: Array, pixels: int) -> Array:
    """[position, pixel]: how much each pixel of a line adds to the spline at each position."""
    distances = np.abs(positions[:, None] - np.arange(pixels))
    return _kernel().take((distances * _KERNEL_STEPS + 0.5).astype(np.intp), mode="clip")


@cache
def _kernel() -> Array:
    """The cubic spline through a single 1 among zeros, by distance from it."""
    distances = np.arange(_KERNEL_REACH * _KERNEL_STEPS + 1) / _KERNEL_STEPS
    return ndimage.map_coordinates(np.ones(1, np.float32), [distances], mode="grid-constant")
