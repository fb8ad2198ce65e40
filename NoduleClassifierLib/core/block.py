"""The part of a CT that a mark needs, and the checks that it can be trusted."""

import numpy as np
from numpy.typing import ArrayLike

from NoduleClassifierLib.core.errors import InputError, Status
from NoduleClassifierLib.core.limits import MAX_ROI_MM, require_spacing
from NoduleClassifierLib.core.marks import NO_NODULE, Box, Mark, Mask, Point, Position, as_position
from NoduleClassifierLib.core.volume import LUNG_BELOW_HU, Array, Scan, Volume

CONTEXT_MM = 30.0  # the widest view of any model, with its margin for augmentation
_POINT_REACH_MM = 45.0  # holds a 60 mm mass that was clicked off centre
_CLEAR_OF_GAPS_MM = 10.0
_PADDING_BELOW_HU = -1500.0
_LUNG_LESS_1024 = (-1950.0, -1550.0)  # between the values that scanners pad with
_LUNG_HU, _BODY_PLUS_1024 = (-960.0, LUNG_BELOW_HU), (850.0, 1200.0)
_DRAWN_VALUES = 16
_SAMPLED_SLICES, _SAMPLED_SIDE = 9, 48


def cut_block(ct: Scan, mark: Mark) -> Volume:
    """The part of the CT that a result depends on. Cutting a block again changes nothing."""
    require_spacing(ct.grid, "The CT")
    block = ct.crop(_region(ct, mark))
    if _shows_lung(block.voxels[tuple(np.s_[:: 1 + n // _SAMPLED_SIDE] for n in block.voxels.shape)]):
        return block
    depth, *sides = ct.grid.shape
    samples = np.unique(np.linspace(0, depth - 1, _SAMPLED_SLICES).astype(int)).tolist()
    planes = [ct.crop((slice(k, k + 1), *(slice(0, n) for n in sides))).voxels for k in samples]
    if not _shows_lung(np.concatenate(planes)):
        raise InputError(
            f"The image is not in HU, or holds no lung: around the mark its values run from "
            f"{np.fmin.reduce(block.voxels, None):g} to {np.fmax.reduce(block.voxels, None):g}, "
            "and lung is about -850. Give the original CT, not a shifted, windowed or normalised one."
        )
    if isinstance(mark, Mask):
        raise InputError("There is no lung around the mask. Mark a lung nodule on this scan.")
    raise InputError(NO_NODULE, Status.NO_NODULE)


def require_slices(ct: Scan, positions: ArrayLike) -> None:
    """Refuse a place that lies in or beside a gap of the scan."""
    near = ct.grid.region(positions, _CLEAR_OF_GAPS_MM)[0]
    if gaps := [k for k in ct.gaps if near.start <= k < near.stop]:
        z = ct.grid.to_lps([gaps[0], 0, 0])[2]
        raise InputError(
            f"Slices are missing or unevenly spaced at z = {z:g} mm, through or beside the nodule. "
            "Copy or export the whole series again.",
            Status.MISSING_SLICES,
        )


def _shows_lung(hu: Array) -> bool:
    def share(low: float, high: float) -> float:
        return float(np.mean((hu > low) & (hu < high)))

    lung = share(*_LUNG_HU)
    if share(*_LUNG_LESS_1024) > 0.1 or share(*_BODY_PLUS_1024) > max(0.05, 2 * lung):
        return False
    # A drawn phantom may have plain air for lung. In a scan, that may be padding plus 1024.
    air = share(_PADDING_BELOW_HU, LUNG_BELOW_HU)
    return lung > 0.005 or air > 0.5 or (air > 0 and len(np.unique(hu)) <= _DRAWN_VALUES)


def _region(ct: Scan, mark: Mark) -> tuple[slice, ...]:
    if isinstance(mark, Point):
        _require_inside(ct, mark.position, "The point")
        return ct.grid.region(mark.position, _POINT_REACH_MM)
    if isinstance(mark, Box):
        _require_inside(ct, mark.center, "The box's centre")
        if not all(side > 0 for side in mark.size):
            raise InputError("The box has no size. Draw it around the nodule.")
        if not np.allclose(np.dot(mark.axes, np.transpose(mark.axes)), np.eye(3), atol=0.01):
            raise InputError("The box's axes are not unit vectors at right angles. Draw it again.")
        what, corners, longest = "box", mark.corners(), max(mark.size)
    else:
        if not mark.volume.voxels.size:
            raise InputError("The mask is empty. Mark the nodule's voxels in it.", Status.EMPTY_MASK)
        grid = mark.volume.grid
        _require_inside(ct, as_position(grid.corners().mean(0)), "The mask's centre")
        what, corners, longest = "mask", grid.corners(), max(grid.spacing * grid.shape)
    if longest > MAX_ROI_MM:
        raise InputError(
            f"The {what} spans {longest:.0f} mm, over the limit of {MAX_ROI_MM:.0f} mm. Mark one nodule.",
            Status.TOO_LARGE,
        )
    return ct.grid.region(corners, CONTEXT_MM)


def _require_inside(ct: Scan, position: Position, what: str) -> None:
    grid = ct.grid
    if grid.contains(position):
        return
    x, y, z = position
    corners = grid.corners()
    spans = zip("xyz", corners.min(0), corners.max(0), strict=True)
    extent = ", ".join(f"{axis} {low:.0f} to {high:.0f}" for axis, low, high in spans)
    fix = "It would fit as RAS: negate x and y." if grid.contains((-x, -y, z)) else "Mark it on this scan."
    raise InputError(
        f"{what} ({x:g}, {y:g}, {z:g}) is outside the scan, which spans {extent} (LPS mm). {fix}",
        Status.OUTSIDE_SCAN,
    )
