"""A nodule in three planes, as pictures with lines for a page to draw over them."""

import base64
import io
from dataclasses import dataclass

import numpy as np
from PIL import Image

from NoduleClassifierLib.core.finding import Finding
from NoduleClassifierLib.core.volume import AIR_HU, Array, Grid, Scan
from NoduleClassifierLib.preprocessing.squares import window
from NoduleClassifierLib.reports.pictures.colors import LUNG_WINDOW_HU

PIXELS = 220
_CONTEXT_MM = 14.0
# Down and right on the page, in LPS, as radiologists hang them.
_PLANES = {
    "axial": ((0, 1, 0), (1, 0, 0)),
    "coronal": ((0, 0, -1), (1, 0, 0)),
    "sagittal": ((0, 0, -1), (0, 1, 0)),
}


@dataclass(frozen=True)
class KeyImage:
    plane: str
    side_mm: float
    png: str  # in Base64
    outline: str  # SVG paths, in pixels
    axes: str


def key_images(finding: Finding, ct: Scan) -> list[KeyImage]:
    """The plane of the measurements passes through them, and the others through the nodule's middle."""
    size, outline = finding.size, finding.outline
    assert size and outline
    side_mm = float(np.ptp(outline.grid.corners(), axis=0).max() + 2 * _CONTEXT_MM)
    middle = outline.grid.to_lps(np.argwhere(outline.voxels).mean(0).round())
    images = []
    for plane, directions in _PLANES.items():
        down, right = np.array(directions) * side_mm / PIXELS
        normal = np.abs(np.cross(*directions))
        depth = (np.mean(size.axes[0], axis=0) - middle) * normal if plane == size.plane else 0
        affine = np.eye(4)
        affine[:3] = np.column_stack(
            [normal, down, right, middle + depth - (down + right) * (PIXELS - 1) / 2]
        )
        grid = Grid((1, PIXELS, PIXELS), affine)
        hu = ct.crop(ct.grid.region(grid.corners())).resampled(grid, AIR_HU).voxels[0]
        ends = grid.to_index(size.axes)
        lines = ends[np.abs(ends[..., 0]).max(1) < outline.grid.spacing[::-1] @ normal / 2, :, :0:-1] + 0.5
        edges = _edges(outline.resampled(grid).voxels[0] >= 0.5)
        images.append(KeyImage(plane, side_mm, _png(hu), _path(edges), _path(lines)))
    return images


def _png(hu: Array) -> str:
    file = io.BytesIO()
    Image.fromarray(np.rint(255 * window(hu, LUNG_WINDOW_HU)).astype(np.uint8)).save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()


def _edges(mask: Array) -> Array:
    """[edge, end, x/y] between the pixels inside and those outside."""
    upright = np.argwhere(np.diff(mask, axis=1))[:, None, ::-1] + [(1, 0), (1, 1)]
    level = np.argwhere(np.diff(mask, axis=0))[:, None, ::-1] + [(0, 1), (1, 1)]
    return np.concatenate([upright, level])


def _path(lines: Array) -> str:
    return "".join("M{:g} {:g}L{:g} {:g}".format(*line.ravel().round(1)) for line in lines)
