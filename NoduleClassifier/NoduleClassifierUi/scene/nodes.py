"""Between MRML nodes, in RAS, and the library's types, in LPS. Nothing else converts."""

from dataclasses import replace
from typing import Any

import numpy as np
import slicer
import vtk
from numpy.typing import ArrayLike
from slicer.i18n import tr as _
from vtk.util import numpy_support

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.marks import Box, Mark, Mask, Point
from NoduleClassifierLib.core.volume import RAS_TO_LPS, Array, Volume, as_position
from NoduleClassifierUi.scene.node_headers import headers_of
from NoduleClassifierUi.scene.transforms import to_world

Node = Any  # MRML has no type stubs


def to_ras(lps: ArrayLike) -> Array:
    return np.asarray(lps) @ RAS_TO_LPS[:3, :3]


def to_lps(ras: ArrayLike) -> Array:
    return to_ras(ras)  # the same two signs change


def ijk_to_ras(volume: Volume) -> Array:
    return RAS_TO_LPS @ volume.grid.ijk_to_lps


def view_to_lps(slice_node: Node) -> Array:
    """From a slice view's pixels, where the slice lies at z = 0."""
    return RAS_TO_LPS @ slicer.util.arrayFromVTKMatrix(slice_node.GetXYToRAS())


def shows(slice_logic: Any, ct: Node) -> bool:
    layers = slice_logic.GetSliceCompositeNode()
    return bool(ct and layers) and ct.GetID() in (
        layers.GetBackgroundVolumeID(),
        layers.GetForegroundVolumeID(),
    )


def views_showing(ct: Node) -> list[Node]:
    logics = slicer.app.applicationLogic().GetSliceLogics() or ()
    views = (logic.GetSliceNode() for logic in logics if shows(logic, ct))
    return [view for view in views if view.IsMappedInLayout()]  # earlier layouts leave views behind


def add_helper(node: Node, display: Node, name: str) -> Node:
    """Add a node that only shows a result. It is neither listed nor saved."""
    node.SetName(name)
    for part in (display, node):
        part.SetHideFromEditors(True)
        part.SetSaveWithScene(False)
        slicer.mrmlScene.AddNode(part)
        node.SetAndObserveDisplayNodeID(display.GetID())
    return node


def parent_transform(node: Node) -> Array:
    """From where the node's own coordinates put it to where it is shown, in LPS."""
    return RAS_TO_LPS @ to_world(node) @ RAS_TO_LPS


def read_ct(node: Node) -> Volume:
    """The node's own voxels, not a copy, placed where the views show them."""
    if node.GetImageData() is None or node.GetImageData().GetPointData().GetScalars() is None:
        raise InputError(_("The chosen volume is empty. Choose a CT."))
    matrix = vtk.vtkMatrix4x4()
    node.GetIJKToRASMatrix(matrix)
    ct = Volume.from_ijk(
        slicer.util.arrayFromVolume(node),
        RAS_TO_LPS @ to_world(node) @ slicer.util.arrayFromVTKMatrix(matrix),
    )
    return replace(ct, headers=headers_of(node))


def marks_in_node(node: Node, segment_id: str) -> dict[str, Mark]:
    """The nodules that a node marks, each under an ID that lasts. No segment ID means all segments."""
    if node.IsA("vtkMRMLSegmentationNode"):
        wanted = [
            segment for segment in node.GetSegmentation().GetSegmentIDs() if segment_id in ("", segment)
        ]
        return {segment: _mask(node, segment) for segment in wanted}
    if node.IsA("vtkMRMLMarkupsROINode"):
        return {"": _box(node)}
    placed = [
        n
        for n in range(node.GetNumberOfControlPoints())
        if node.GetNthControlPointPositionStatus(n) == node.PositionDefined
    ]
    positions = [RAS_TO_LPS[:3, :3] @ list(node.GetNthControlPointPositionWorld(n)) for n in placed]
    if node.IsA("vtkMRMLMarkupsLineNode"):  # drawn across the nodule
        return (
            {"": Point(as_position(np.mean(positions, axis=0)), node.GetName())} if len(placed) == 2 else {}
        )
    if not node.IsA("vtkMRMLMarkupsFiducialNode"):
        raise InputError(_("This kind of markup is not supported. Use points, a line or a box."))
    points: dict[str, Mark] = {}
    for n, position in zip(placed, positions, strict=True):
        key = node.GetNthControlPointID(n)
        while key in points:  # Slicer lets a loaded file repeat an ID
            key += "+"
        points[key] = Point(as_position(position), node.GetNthControlPointLabel(n) or node.GetName())
    return points


def _box(node: Node) -> Box:
    to_lps = RAS_TO_LPS @ to_world(node) @ slicer.util.arrayFromVTKMatrix(node.GetObjectToNodeMatrix())
    scales = np.linalg.norm(to_lps[:3, :3], axis=0)
    x, y, z = map(as_position, (to_lps[:3, :3] / scales).T)
    return Box(as_position(to_lps[:3, 3]), as_position(scales * node.GetSize()), (x, y, z), node.GetName())


def _mask(node: Node, segment_id: str) -> Mask:
    segment = node.GetSegmentation().GetSegment(segment_id)
    if not node.GetSegmentation().ContainsRepresentation("Binary labelmap"):
        node.CreateBinaryLabelmapRepresentation()
    labels = node.GetBinaryLabelmapInternalRepresentation(segment_id)
    if labels is None or labels.IsEmpty():
        return Mask(Volume(np.zeros((0, 0, 0), bool), np.eye(4)), segment.GetName())
    matrix, from_extent = vtk.vtkMatrix4x4(), np.eye(4)
    labels.GetImageToWorldMatrix(matrix)
    from_extent[:3, 3] = labels.GetExtent()[::2]
    voxels = numpy_support.vtk_to_numpy(labels.GetPointData().GetScalars()).reshape(
        labels.GetDimensions()[::-1]
    )
    ijk_to_lps = RAS_TO_LPS @ to_world(node) @ slicer.util.arrayFromVTKMatrix(matrix) @ from_extent
    return Mask(Volume.from_ijk(voxels == segment.GetLabelValue(), ijk_to_lps), segment.GetName())
