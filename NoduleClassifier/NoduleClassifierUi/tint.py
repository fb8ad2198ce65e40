"""A nodule's outline, with each slice filled in the colour of its probability."""

import numpy as np
import slicer
from vtk.util import numpy_support

from NoduleClassifierLib.core.finding import Finding
from NoduleClassifierLib.core.volume import Volume
from NoduleClassifierLib.reports.colors import OUTLINE_COLOR, TINT_OPACITY, probability_color
from NoduleClassifierUi.nodes import Node, ijk_to_ras

_LABELMAP = "Binary labelmap"


def add_tint(finding: Finding) -> Node:
    """A segmentation no larger than the nodule. It leaves the user's view layers alone, and is not saved."""
    assert finding.outline
    node = _transient("vtkMRMLSegmentationNode")
    display = _transient("vtkMRMLSegmentationDisplayNode")
    node.SetAndObserveDisplayNodeID(display.GetID())
    display.SetOpacity2DFill(TINT_OPACITY)
    display.SetSliceIntersectionThickness(2)
    mask = finding.outline.voxels
    with slicer.util.NodeModify(display):
        if finding.slices:
            numbers = mask * np.cumsum(mask.any(axis=(1, 2)))[:, None, None]
            slices = _labelmap(Volume(numbers, finding.outline.affine))
            for number, score in enumerate(finding.slices, 1):
                color = probability_color(score.probability).tolist()
                _add_segment(node, f"slice{number}", slices, number, color)
                display.SetSegmentVisibility2DOutline(f"slice{number}", False)
        _add_segment(node, "outline", _labelmap(finding.outline), 1, list(OUTLINE_COLOR))
        display.SetSegmentVisibility2DFill("outline", False)
    return node


def _transient(node_class: str) -> Node:
    node = getattr(slicer, node_class)()
    node.SetName(slicer.mrmlScene.GenerateUniqueName("NoduleClassifier tint"))
    node.SetHideFromEditors(True)
    node.SetSaveWithScene(False)
    return slicer.mrmlScene.AddNode(node)


def _labelmap(volume: Volume) -> Node:
    image = slicer.vtkOrientedImageData()
    # Views draw nothing outside an image, so the outline needs a border.
    voxels = np.pad(volume.voxels, 1).astype(np.uint16)
    image.SetExtent([end for size in volume.voxels.shape[::-1] for end in (-1, size)])
    image.GetPointData().SetScalars(numpy_support.numpy_to_vtk(voxels.ravel(), deep=True))
    image.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(ijk_to_ras(volume)))
    return image


def _add_segment(node: Node, segment_id: str, labelmap: Node, label: int, color: list[float]) -> None:
    segment = slicer.vtkSegment()
    segment.SetName(segment_id)
    segment.SetColor(color)
    segment.SetLabelValue(label)
    segment.AddRepresentation(_LABELMAP, labelmap)
    node.GetSegmentation().AddSegment(segment, segment_id)
