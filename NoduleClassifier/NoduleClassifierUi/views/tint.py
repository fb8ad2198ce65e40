"""A nodule's outline in one slice view, in the colour of each slice's probability, with its solid core.

It is an actor and not a segmentation node: Segment Editor would open on even a hidden one, and
the user would paint in something that is never saved.
"""

from typing import Any, NamedTuple

import numpy as np
import vtk
from vtk.util import numpy_support

from NoduleClassifierLib.core.finding import Finding
from NoduleClassifierLib.core.volume import Array, Volume
from NoduleClassifierLib.reports.pictures.colors import (
    CORE_COLOR,
    OUTLINE_COLOR,
    SUGGESTION_COLOR,
    probability_color,
)

_LINE_PX, _RIM_PX = 2, 1
_CLEAR, _RIM, _CORE = 0, 1, 2  # the first colours; each slice then has one for its line and one for its fill


class Drawing(NamedTuple):
    finding: Finding
    core: Volume | None


def tint_actor(drawing: Drawing, view_to_lps: Array, low: Array, high: Array, fill: float) -> Any:
    """Covers the view's pixels from `low` to `high`, and a border. Without `fill`, the nodule stays bare."""
    finding, border = drawing.finding, 2 * (_LINE_PX + _RIM_PX)
    assert finding.outline
    start, stop = np.floor(low).astype(int) - border, np.ceil(high).astype(int) + border
    inside, k = _in_view(finding.outline, view_to_lps, start, stop)
    used = 1 + np.flatnonzero(finding.outline.voxels.any(axis=(1, 2)))
    lines = np.ones((len(finding.outline.voxels) + 2, 4))
    lines[:, :3] = SUGGESTION_COLOR if finding.is_unconfirmed else OUTLINE_COLOR
    is_scored = bool(finding.slices) and not finding.is_unconfirmed
    if is_scored:
        by_slice = np.interp(range(len(lines)), used, [score.probability for score in finding.slices])
        lines[:, :3] = probability_color(by_slice)
    colors = np.vstack(
        [(0, 0, 0, 0), (1, 1, 1, 1), (*CORE_COLOR, 1), lines, lines * (1, 1, 1, fill * is_scored)]
    )
    line = _grown(inside, _LINE_PX)
    # The white rim lets a dark line show on dark lung.
    shown = np.select(
        [inside, line, _grown(line, _RIM_PX) & is_scored], [3 + len(lines) + k, 3 + k, _RIM], _CLEAR
    )
    if drawing.core:
        core, _ = _in_view(drawing.core, view_to_lps, start, stop)
        shown[_grown(core, 1) & ~core] = _CORE
    return _image_actor(np.rint(255 * colors).astype(np.uint8)[shown], start)


def _in_view(mask: Volume, view_to_lps: Array, start: Array, stop: Array) -> tuple[Array, Array]:
    """For each pixel, whether it is in the mask, and its slice, counted from the one below the mask."""
    mask = mask.padded((1, 1, 1))
    to_index = (np.linalg.inv(mask.affine) @ view_to_lps)[:3].astype(np.float32)
    y, x = (axis.astype(np.float32) for axis in np.ogrid[start[1] : stop[1], start[0] : stop[0]])
    k, row, column = (
        (x * along_x + (y * along_y + offset + 0.5)).clip(0, size - 1).astype(np.intp)
        for (along_x, along_y, _, offset), size in zip(to_index, mask.voxels.shape, strict=True)
    )
    return mask.voxels[k, row, column], k


def _grown(mask: Array, pixels: int) -> Array:
    for axis in (0, 1):
        mask = np.any([np.roll(mask, shift, axis) for shift in range(-pixels, pixels + 1)], axis=0)
    return mask


def _image_actor(rgba: Array, position: Array) -> Any:
    image = vtk.vtkImageData()
    image.SetDimensions(rgba.shape[1], rgba.shape[0], 1)
    image.GetPointData().SetScalars(numpy_support.numpy_to_vtk(rgba.reshape(-1, 4), deep=True))
    mapper = vtk.vtkImageMapper()
    mapper.SetInputData(image)
    mapper.SetColorWindow(255)
    mapper.SetColorLevel(127.5)
    actor = vtk.vtkActor2D()
    actor.SetMapper(mapper)
    actor.GetProperty().SetDisplayLocationToBackground()  # under the axes
    actor.SetPosition(*position.tolist())
    return actor
