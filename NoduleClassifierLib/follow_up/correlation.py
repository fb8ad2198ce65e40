"""Where a patch of one scan fits another best."""

import numpy as np
from scipy import fft

from NoduleClassifierLib.core.volume import Array

_SPACE = (-3, -2, -1)
_LEAST_VARIANCE = 9.0  # in HU², so that flat parts match nothing


def correlations(patches: Array, windows: Array, least_overlap: float) -> Array:
    """The correlation coefficient for each place of a patch within its window, or -1 where too few overlap.

    Both may be stacks. Voxels that are NaN are left out.
    """
    shape = [fft.next_fast_len(side, real=True) for side in windows.shape[-3:]]
    inside = tuple(slice(windows.shape[axis] - patches.shape[axis] + 1) for axis in _SPACE)

    def powers(values: Array) -> list[Array]:
        known = ~np.isnan(values)
        filled = np.nan_to_num(values).astype(np.float32)
        mean = filled.sum(_SPACE, keepdims=True) / known.sum(_SPACE, np.float32, keepdims=True).clip(1)
        centred = (filled - mean) * known  # keeps the sums within single precision
        return [fft.rfftn(part, shape, _SPACE) for part in (known.astype(np.float32), centred, centred**2)]

    of_patch, of_window = powers(patches), powers(windows)

    def total(patch_power: int, window_power: int) -> Array:
        product = of_patch[patch_power].conj() * of_window[window_power]
        return fft.irfftn(product, shape, _SPACE)[(..., *inside)]

    count = total(0, 0).round().clip(1)
    patch_mean, window_mean = total(1, 0) / count, total(0, 1) / count
    patch_variance = (total(2, 0) / count - patch_mean**2).clip(_LEAST_VARIANCE)
    window_variance = (total(0, 2) / count - window_mean**2).clip(_LEAST_VARIANCE)
    scores = (total(1, 1) / count - patch_mean * window_mean) / np.sqrt(patch_variance * window_variance)
    return np.where(count >= least_overlap, scores, -1)


def best_place(scores: Array) -> Array:
    """Its index, to a fraction of a voxel."""
    index = np.array(np.unravel_index(scores.argmax(), scores.shape))
    place = index.astype(float)
    for axis, step in enumerate(np.eye(3, dtype=int)):
        if 0 < index[axis] < scores.shape[axis] - 1:
            before, peak, after = (scores[tuple(index + n * step)] for n in (-1, 0, 1))
            place[axis] += (after - before) / max(2 * (2 * peak - before - after), 1e-9)
    return place
