"""The transforms that a node lies under."""

from functools import lru_cache
from typing import Any

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _
from vtk.util import numpy_support

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.volume import Array

_NEGLIGIBLE_MM = 0.1  # Slicer's DICOM importer corrects irregularities a hundred times as small
_SAMPLES = (4, 4, 300)  # an uneven series is warped from slice to slice


def to_world(node: Any) -> Array:
    """From the node's own RAS to where it is shown. A warp is refused, unless it is negligible."""
    if (matrix := _as_matrix(node)) is None:
        message = _("'{name}' is under a transform that warps it. Press 'Harden the transform'.")
        raise InputError(message.format(name=node.GetName()))
    return matrix


def is_warped(node: Any) -> bool:
    return _as_matrix(node) is None


def _as_matrix(node: Any) -> Array | None:
    parent, matrix = node.GetParentTransformNode(), vtk.vtkMatrix4x4()
    if parent and not parent.IsTransformToWorldLinear():
        bounds = [0.0] * 6
        node.GetBounds(bounds)
        return _fitted(parent, parent.GetTransformToWorldMTime(), tuple(bounds))
    slicer.vtkMRMLTransformNode.GetMatrixTransformBetweenNodes(parent, None, matrix)
    return slicer.util.arrayFromVTKMatrix(matrix)


@lru_cache(maxsize=16)
def _fitted(parent: Any, changed_at: int, bounds: tuple[float, ...]) -> Array | None:
    spans = (
        np.linspace(low - 0.5, high + 0.5, n)
        for low, high, n in zip(bounds[::2], bounds[1::2], _SAMPLES, strict=True)
    )
    places = np.stack(np.meshgrid(*spans), axis=-1).reshape(-1, 3)
    transform, before, after = vtk.vtkGeneralTransform(), vtk.vtkPoints(), vtk.vtkPoints()
    parent.GetTransformToWorld(transform)
    before.SetData(numpy_support.numpy_to_vtk(places, deep=True))
    transform.TransformPoints(before, after)
    moved, terms = (
        numpy_support.vtk_to_numpy(after.GetData()),
        np.column_stack([places, np.ones(len(places))]),
    )
    fit = np.vstack([np.linalg.lstsq(terms, moved)[0].T, [0, 0, 0, 1]])
    return next(
        (
            matrix
            for matrix in (np.eye(4), fit)
            if np.abs(terms @ matrix[:3].T - moved).max() <= _NEGLIGIBLE_MM
        ),
        None,
    )
