"""The largest input that is taken. Each limit lies above real use, and is checked before the work."""

import math
from pathlib import Path
from typing import TYPE_CHECKING

from NoduleClassifierLib.core.errors import InputError, Status

if TYPE_CHECKING:
    from NoduleClassifierLib.core.volume import Grid

MAX_SIDE = 4096
MAX_VOXELS = 2_500_000_000
MAX_BYTES = 10_000_000_000  # of voxels as stored
SPACING_MM = (0.1, 20.0)
MAX_MARK_MM = 120.0
MAX_MARKS = 1000  # in one file
MAX_LABELS = 100
MAX_MASK_PARTS = 10_000
MAX_MARKUP_MB, MAX_TABLE_MB, MAX_ROWS = 20, 100, 200_000


def require_size(shape: tuple[int, ...], what: object, voxel_bytes: int = 2) -> None:
    voxels = math.prod(shape)
    if max(shape) > MAX_SIDE or voxels > MAX_VOXELS or voxels * voxel_bytes > MAX_BYTES:
        raise InputError(
            f"{what} has {' x '.join(map(str, shape[::-1]))} voxels, over the limit of {MAX_SIDE} a side, "
            f"{MAX_VOXELS / 1e9:g} billion or {MAX_BYTES / 1e9:g} GB. Crop it to the lungs.",
            Status.TOO_LARGE,
        )


def require_spacing(grid: "Grid", what: object) -> None:
    if grid.affine.shape != (4, 4) or len(grid.shape) != 3 or not math.isfinite(grid.affine.sum()):
        raise InputError(f"{what} is not a 3D volume with a place in the patient. Give the original scan.")
    spacing, (finest, coarsest) = grid.spacing, SPACING_MM
    if spacing.min().round(4) < finest or spacing.max() > coarsest:
        raise InputError(
            f"{what} has a spacing of {' x '.join(f'{mm:g}' for mm in spacing[::-1])} mm, outside the limits "
            f"of {finest:g} to {coarsest:g}. Give the original scan, with its spacing in millimetres."
        )
    if grid.voxel_mm3 < spacing.prod() / 2:
        raise InputError(f"{what} has axes that are far from right angles. Give the original scan.")


def require_megabytes(path: Path, size: int, limit: int) -> None:
    if size > limit * 1e6:
        raise InputError(
            f"{path} holds {size / 1e6:.0f} MB, over the limit of {limit} MB. Split it.", Status.TOO_LARGE
        )
