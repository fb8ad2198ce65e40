"""Where the lungs are, roughly. That is enough to keep a search out of the bowel, the table and the air."""

import numpy as np
from scipy import ndimage

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.sides import WHOLE_SECTION_MM, body_in, within
from NoduleClassifierLib.core.volume import AIR_HU, LUNG_BELOW_HU, Array, Grid, Volume
from NoduleClassifierLib.preprocessing.click_cube import resample

_VOXEL_MM = 4.0
_GAS_BELOW_HU = -975.0  # a lung's vessels keep it above this
_LEAST_SHARE = 0.08  # of the larger lung, for another part to count
_LEAST_ML = 30.0  # in a whole section


def find_lungs(ct: Volume) -> Volume:
    """A coarse mask, from a CT on an axial grid."""
    grid = cubic_grid(ct.grid.corners(), _VOXEL_MM)
    hu = resample(ct, grid, AIR_HU, mean_of_held=True)
    air, is_crop = hu < LUNG_BELOW_HU, min(grid.shape[1:]) * _VOXEL_MM < WHOLE_SECTION_MM
    if not is_crop:
        air &= within(body_in(~air))
        air = ndimage.binary_erosion(air, border_value=1)  # parts the lungs from the bowel and the skin
    parts, count = ndimage.label(air)
    sizes = np.bincount(parts.ravel())[1:]
    if count and not is_crop:
        sizes = sizes * (ndimage.median(hu, parts, range(1, count + 1)) > _GAS_BELOW_HU)
    if not sizes.any() or (not is_crop and sizes.max() * grid.voxel_mm3 < 1000 * _LEAST_ML):
        raise InputError("The scan shows no lung, or is not in HU. Give a CT of the chest.")
    lungs = np.isin(parts, 1 + np.flatnonzero(sizes >= _LEAST_SHARE * sizes.max()))
    return Volume(lungs if is_crop else ndimage.binary_dilation(lungs), grid.affine)


def cubic_grid(corners: Array, voxel_mm: float, multiple: int = 1) -> Grid:
    """An axial one that covers the corners, and is centred on them."""
    low, high = corners.min(0), corners.max(0)
    counts = multiple * np.ceil(((high - low) / voxel_mm / multiple).round(3)).astype(int).clip(1)
    first = (low + high) / 2 - voxel_mm * (counts - 1) / 2
    return Grid.axial(tuple(counts[::-1].tolist()), [voxel_mm] * 3, first)
