"""Whether a place lies in the left or the right lung. A scanner's x = 0 is seldom the patient's midline."""

import numpy as np
from scipy import ndimage

from NoduleClassifierLib.core.volume import AIR_HU, LUNG_BELOW_HU, Array, Grid, Position, Scan

LEFT, RIGHT = "left", "right"
WHOLE_SECTION_MM = 200.0  # a narrower scan is a crop, which shows no outside air
_PIXEL_MM = 4.0
_LEAST_BODY_SHARE = 0.05  # of its largest part
_THIN_WALL_PIXELS = 8  # how far a thin wall is followed from a thick one
_BOTH_LUNGS_MM = 175.0  # one lung is never this wide
_LEAST_LUNG_PIXELS = 25  # more than the trachea has
_CLEAR_MM, _LUNG_CLEAR_MM = 35.0, 20.0  # from the midline: a place, and the middle of a lung


def side_of(ct: Scan, position: Position | None) -> str | None:
    """From the axial section through it. None where that does not show the side."""
    corners = ct.grid.corners()
    (width, depth, _), (x, y, _) = np.ptp(corners, axis=0), corners.min(0) + _PIXEL_MM / 2
    if position is None or width < WHOLE_SECTION_MM:
        return None
    grid = Grid.axial(
        (1, int(depth / _PIXEL_MM), int(width / _PIXEL_MM)), [_PIXEL_MM] * 3, (x, y, position[2])
    )
    heights = grid.corners() * (1, 1, 0) + (0, 0, position[2])
    tissue = ct.crop(ct.grid.region(heights)).resampled(grid, AIR_HU).voxels > LUNG_BELOW_HU
    body = body_in(tissue)
    parts, _ = ndimage.label(ndimage.binary_erosion((~tissue & within(body))[0]))
    parts[(np.bincount(parts.ravel()) < _LEAST_LUNG_PIXELS)[parts]] = 0
    if (midline := _midline(body[0], parts > 0)) is None:
        return None
    place, lung = grid.to_index(position)[1:], np.argwhere(parts)
    offset_mm = (place[1] - midline) * _PIXEL_MM
    if abs(offset_mm) < _CLEAR_MM:  # either lung may reach across the midline, so the nearest one decides
        if not lung.size:
            return None
        columns = np.nonzero(parts == parts[tuple(lung[np.linalg.norm(lung - place, axis=1).argmin()])])[1]
        lung_offset_mm = (columns.mean() - midline) * _PIXEL_MM
        if abs(lung_offset_mm) < _LUNG_CLEAR_MM or np.ptp(columns) * _PIXEL_MM >= _BOTH_LUNGS_MM:
            return None
        offset_mm = lung_offset_mm
    return LEFT if offset_mm > 0 else RIGHT


def body_in(tissue: Array) -> Array:
    """Without the table, which is thin. A chest wall may be as thin in places."""
    parts, _ = ndimage.label(ndimage.binary_opening(tissue, np.ones((1, 3, 3))))
    sizes = np.bincount(parts.ravel(), (parts > 0).ravel())
    thick = (sizes > _LEAST_BODY_SHARE * sizes.max())[parts]
    return ndimage.binary_dilation(thick, np.ones((1, 3, 3)), _THIN_WALL_PIXELS, mask=tissue)


def within(body: Array) -> Array:
    """With body on three of its four sides in the slice. The field of view may cut off the fourth."""
    sides = [np.maximum.accumulate(body, axis) for axis in (1, 2)]
    sides += [np.flip(np.maximum.accumulate(np.flip(body, axis), axis), axis) for axis in (1, 2)]
    return np.sum(sides, axis=0) >= 3


def _midline(body: Array, lungs: Array) -> float | None:
    """Its column: between the lungs' outer edges, or else the middle of a body that is in view."""
    columns = np.flatnonzero(lungs.any(0))
    if columns.size and np.ptp(columns) * _PIXEL_MM >= _BOTH_LUNGS_MM:
        return float(columns[0] + columns[-1]) / 2
    at_edges = body[:, [1, -2]].sum(0) * _PIXEL_MM
    is_in_view = body.any(0).sum() * _PIXEL_MM >= 1.25 * WHOLE_SECTION_MM and np.ptp(at_edges) < 60
    return float(np.nonzero(body)[1].mean()) if is_in_view else None
