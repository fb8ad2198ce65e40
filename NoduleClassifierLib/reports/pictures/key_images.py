"""A nodule in three planes, as pictures with lines for a page to draw over them."""

import base64
import io
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from NoduleClassifierLib.core.block import hu_around
from NoduleClassifierLib.core.finding import Finding
from NoduleClassifierLib.core.volume import AIR_HU, Array, Grid, Scan, Volume
from NoduleClassifierLib.preprocessing.click_cube import resample
from NoduleClassifierLib.preprocessing.lungs import cubic_grid
from NoduleClassifierLib.preprocessing.squares import window
from NoduleClassifierLib.reports.pictures.colors import LUNG_WINDOW_HU
from NoduleClassifierLib.reports.pictures.solid_core import solid_core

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
    caption: str
    png: str  # in Base64
    outline: str  # SVG paths, in pixels
    core: str
    axes: str


def key_images(finding: Finding, ct: Scan, earlier_ct: Scan | None) -> list[KeyImage]:
    """All of one width. The earlier CT's picture stands beside the present one of the same plane."""
    size, outline, earlier = finding.size, finding.outline, finding.facts.earlier
    across_mm = np.ptp(outline.grid.corners(), axis=0).max() if outline else 0
    side_mm = float(max(across_mm, earlier.mean_diameter_mm if earlier else 0) + 2 * _CONTEXT_MM)
    images = []
    if earlier and earlier.axes and earlier_ct:
        middle = np.mean(earlier.axes[0], axis=0)
        images.append(
            _image(
                f"{earlier.days} days before, axial",
                earlier_ct,
                _section("axial", middle, side_mm),
                axes=earlier.axes,
            )
        )
    if not (size and outline):
        if finding.position and ct.grid.contains(finding.position):
            images.append(_image("Its place now, axial", ct, _section("axial", finding.position, side_mm)))
        return images
    middle, core = outline.grid.to_lps(np.argwhere(outline.voxels).mean(0).round()), solid_core(finding, ct)
    for plane, directions in _PLANES.items():
        # The plane of the measurements passes through them, and the others through the nodule's middle.
        depth = (
            (np.mean(size.axes[0], axis=0) - middle) * np.abs(np.cross(*directions)) * (plane == size.plane)
        )
        caption = f"{plane.capitalize()}, {side_mm:.0f} mm wide"
        images.append(_image(caption, ct, _section(plane, middle + depth, side_mm), outline, core, size.axes))
    return images


def as_png(gray: Array) -> str:
    """From values between 0 and 1, in Base64."""
    file = io.BytesIO()
    Image.fromarray(np.rint(255 * gray).astype(np.uint8)).save(file, "PNG", compress_level=3)
    return base64.b64encode(file.getvalue()).decode()


def _section(plane: str, middle: ArrayLike, side_mm: float) -> Grid:
    down, right = np.array(_PLANES[plane]) * side_mm / PIXELS
    affine = np.eye(4)
    corner = np.subtract(middle, (down + right) * (PIXELS - 1) / 2)
    affine[:3] = np.column_stack([np.abs(np.cross(down, right)) * PIXELS / side_mm, down, right, corner])
    return Grid((1, PIXELS, PIXELS), affine)


def _image(
    caption: str,
    ct: Scan,
    grid: Grid,
    outline: Volume | None = None,
    core: Volume | None = None,
    axes: ArrayLike = (),
) -> KeyImage:
    hu = _cut(hu_around(ct, grid.corners(), ct.grid.spacing.max()), grid, AIR_HU)
    ends = grid.to_index(np.reshape(axes, (-1, 2, 3)))
    half_slice = np.abs(grid.affine[:3, 0] @ ct.grid.affine[:3, :3]).max() / 2 / grid.spacing[0] ** 2
    lines = ends[np.abs(ends[..., 0]).max(1) < half_slice, :, :0:-1] + 0.5
    edges = (_path(_edges(_cut(mask, grid) >= 0.5)) if mask else "" for mask in (outline, core))
    return KeyImage(caption, as_png(window(hu, LUNG_WINDOW_HU)), next(edges), next(edges), _path(lines))


def _cut(axial: Volume, section: Grid, fill: float = 0.0) -> Array:
    """The head is at the top of a coronal or sagittal picture."""
    values = resample(axial, cubic_grid(section.corners(), section.spacing[0]), fill)
    return values[::-1].reshape(PIXELS, PIXELS)


def _edges(mask: Array) -> Array:
    """[edge, end, x/y] between the pixels inside and those outside."""
    upright = np.argwhere(np.diff(mask, axis=1))[:, None, ::-1] + [(1, 0), (1, 1)]
    level = np.argwhere(np.diff(mask, axis=0))[:, None, ::-1] + [(0, 1), (1, 1)]
    return np.concatenate([upright, level])


def _path(lines: Array) -> str:
    return "".join("M{:g} {:g}L{:g} {:g}".format(*line) for line in lines.reshape(-1, 4).round(1).tolist())
