"""A nodule's outline in one slice view, filled with the colour of each slice's probability.

It is an actor and not a segmentation node: Segment Editor would open on even a hidden one, and
the user would paint in something that is never saved.
"""

from typing import Any

import numpy as np
import vtk
from vtk.util import numpy_support

from NoduleClassifierLib.core.finding import Finding
from NoduleClassifierLib.core.volume import Array
from NoduleClassifierLib.reports.pictures.colors import (
    OUTLINE_COLOR,
    SUGGESTION_COLOR,
    TINT_OPACITY,
    probability_color,
)

_LINE_PX = 2


def tint_actor(finding: Finding, view_to_lps: Array, low: Array, high: Array, opacity: float) -> Any:
    """Covers the view's pixels from `low` to `high`, with a border for the outline."""
    assert finding.outline
    start, stop = np.floor(low).astype(int) - 2 * _LINE_PX, np.ceil(high).astype(int) + 2 * _LINE_PX
    outline = finding.outline.padded((1, 1, 1))
    to_index = (np.linalg.inv(outline.affine) @ view_to_lps)[:3].astype(np.float32)
    y, x = (axis.astype(np.float32) for axis in np.ogrid[start[1] : stop[1], start[0] : stop[0]])
    k, row, column = (
        (x * along_x + (y * along_y + offset + 0.5)).clip(0, size - 1).astype(np.intp)
        for (along_x, along_y, _, offset), size in zip(to_index, outline.voxels.shape, strict=True)
    )
    inside = outline.voxels[k, row, column]
    colors = np.zeros((len(outline.voxels) + 1, 4))  # by slice; the first is clear and the last the outline
    colors[-1] = (*(SUGGESTION_COLOR if finding.is_unconfirmed else OUTLINE_COLOR), 1)
    if finding.slices and not finding.is_unconfirmed:  # the reader must see a suggestion to judge it
        used = np.flatnonzero(outline.voxels.any(axis=(1, 2)))
        colors[used, :3] = probability_color([score.probability for score in finding.slices])
        colors[used, 3] = TINT_OPACITY
    colors[:, 3] *= opacity
    shown = np.where(_grown(inside) & ~inside, -1, k * inside)
    return _image_actor(np.rint(255 * colors).astype(np.uint8)[shown], start)


def _grown(mask: Array) -> Array:
    for axis in (0, 1):
        mask = np.any([np.roll(mask, shift, axis) for shift in range(-_LINE_PX, _LINE_PX + 1)], axis=0)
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
