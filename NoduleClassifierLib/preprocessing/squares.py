"""Square cut-outs of axial slices, resized with cubic splines."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from NoduleClassifierLib.core.volume import Array

_SPLINE_REACH = 4  # pixels beyond which a cubic spline's dependence is under 1%


def window(hu: Array, limits: tuple[float, float]) -> Array:
    """HU as brightness from 0 to 1."""
    low, high = limits
    return np.clip((hu.astype(np.float32) - low) / (high - low), 0, 1)


def cut_square(plane: Array, center: ArrayLike, side: ArrayLike, size: int, margin: int) -> Array:
    """Resize `side` pixels (rows, columns) around `center` to `size`, and add `margin` at the same scale.

    Brightness runs from 0 to 1, and is 0 beyond the plane.
    """
    total = size + 2 * margin
    step = np.broadcast_to(np.asarray(side) / size, 2)
    first = np.asarray(center) - step * (total - 1) / 2
    start = np.maximum(np.floor(first).astype(int) - _SPLINE_REACH, 0)
    stop = np.ceil(first + step * total).astype(int) + _SPLINE_REACH
    part = plane[start[0] : stop[0], start[1] : stop[1]].astype(np.float32)
    square = ndimage.affine_transform(part, step, first - start, (total, total), mode="grid-constant")
    return np.clip(square, 0, 1)
