"""Signs, in the voxels themselves, that a scan would mislead."""

import numpy as np

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.volume import AIR_HU, LUNG_BELOW_HU, Array, Grid, Scan, Volume

_PADDING_BELOW_HU, _PADDING_ABOVE_HU = -1500.0, 3100.0  # the second, where it is stored without a sign
_LUNG_LESS_1024 = (-1950.0, -1550.0)  # between the values that scanners pad with
_LUNG_HU, _BODY_PLUS_1024 = (-960.0, LUNG_BELOW_HU), (850.0, 1200.0)
_DRAWN_VALUES = 16
_SAMPLED_SLICES, _SAMPLED_SIDE = 9, 48
_SCANNER_MATRICES = (512, 768, 1024)
_UNEVEN_STEPS = 1.5  # how much more the image changes along one axis than along another
_INTERLEAVED_STEPS = 1.1
_REPEATS_OF_A_PROJECTION = 0.3
_NOISY_ROW_CHANGES = 0.7  # the share of its pixels that differ from the next


def shows_lung(hu: Array) -> bool:
    def share(low: float, high: float) -> float:
        return float(np.mean((sample > low) & (sample < high)))

    sample = hu[tuple(np.s_[:: 1 + n // _SAMPLED_SIDE] for n in hu.shape)]
    lung = share(*_LUNG_HU)
    if share(*_LUNG_LESS_1024) > 0.1 or share(*_BODY_PLUS_1024) > max(0.05, 2 * lung):
        return False
    # A drawn phantom may have plain air for lung. In a scan, that may be padding plus 1024.
    air = share(_PADDING_BELOW_HU, LUNG_BELOW_HU)
    return lung > 0.005 or air > 0.5 or (air > 0 and len(np.unique(sample)) <= _DRAWN_VALUES)


def require_lung_somewhere(ct: Scan, around_mark: Array) -> None:
    depth, *sides = ct.grid.shape
    samples = np.unique(np.linspace(0, depth - 1, _SAMPLED_SLICES).astype(int)).tolist()
    planes = [ct.crop((slice(k, k + 1), *(slice(0, n) for n in sides))).voxels for k in samples]
    if not shows_lung(np.concatenate(planes)):
        raise InputError(
            f"The image is not in HU, or holds no lung: around the mark its values run from "
            f"{np.fmin.reduce(around_mark, None):g} to {np.fmax.reduce(around_mark, None):g}, "
            "and lung is about -850. Give the original CT, not a shifted, windowed or normalised one."
        )


def require_own_geometry(grid: Grid, hu: Array) -> None:
    """A scan that was really resampled to 1 mm has no scanner's matrix, and changes alike all ways."""
    if not grid.is_that_of_a_bare_array:
        return
    has_scanner_matrix = any(grid.shape.count(side) > 1 for side in _SCANNER_MATRICES)
    is_uneven = False
    if min(hu.shape) > 2:
        steps = [np.nanmean(np.diff(hu.clip(-1000, 200).astype(np.float32), axis=n) ** 2) for n in range(3)]
        is_uneven = bool(max(steps) > _UNEVEN_STEPS**2 * np.median(steps) > 0)
    if has_scanner_matrix or is_uneven:
        raise InputError(
            "The scan seems to have lost its geometry: it has the 1 mm spacing and the origin 0 of a bare "
            "array, and does not look like a scan of 1 mm voxels. Convert it again with its geometry."
        )


def require_no_projection(block: Volume) -> None:
    """A maximum projection's overlapping slabs share most pixels exactly, which noisy slices never do."""
    hu = block.upright().voxels[:, ::2]
    if min(hu.shape) < _SAMPLED_SLICES // 2:
        return
    within_slices = np.mean(hu[..., 1:] == hu[..., :-1])
    between_slices = np.quantile(np.mean(hu[1:] == hu[:-1], axis=(1, 2)), [0.1, 0.75])
    if between_slices[0] > within_slices + _REPEATS_OF_A_PROJECTION and between_slices[1] < 0.97:
        raise InputError(projection_message("This scan"))


def projection_message(what: str) -> str:
    return (
        f"{what} is an intensity projection (MIP), which makes nodules look larger. Give the ordinary slices."
    )


def require_one_acquisition(block: Volume) -> None:
    """Where two breath-holds alternate, a slice is more like the next but one than like the next."""
    hu = block.upright().voxels[:, ::2, ::2].astype(np.float32)
    hu = np.where(hu < _PADDING_ABOVE_HU, hu, AIR_HU).clip(AIR_HU, 200)
    if len(hu) >= _SAMPLED_SLICES:
        next_one, next_but_one = (np.median(np.abs(hu[n:] - hu[:-n]).mean(axis=(1, 2))) for n in (1, 2))
        if next_one > _INTERLEAVED_STEPS * next_but_one:
            raise InputError(interleaved_message("This scan"))


def interleaved_message(what: str) -> str:
    return (
        f"{what} has the slices of several acquisitions, such as two breath-holds, "
        "in turn. Give only one of them."
    )


def blank_slices(ct: Volume) -> Array:
    """Those with rows of one value where other slices have noise, as a copy that stopped leaves them."""
    if min(ct.voxels.shape[1:]) < 8:
        return np.empty(0, int)
    blank = np.zeros(len(ct.voxels), bool)
    for hu in (ct.voxels, ct.voxels.swapaxes(1, 2)):
        changes = np.mean(hu[..., 1:] != hu[..., :-1], axis=2)
        noisy_elsewhere = np.max(changes, axis=0) > _NOISY_ROW_CHANGES
        blank |= ((changes == 0) & noisy_elsewhere).sum(axis=1) > 2
    return np.flatnonzero(blank)
