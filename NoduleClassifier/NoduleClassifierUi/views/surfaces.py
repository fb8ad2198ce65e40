"""The nodules in the 3D views, in the colour of their probability."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import slicer
import vtk
from vtk.util import numpy_support

from NoduleClassifierLib.core.finding import Finding, Fingerprint
from NoduleClassifierLib.core.volume import Volume
from NoduleClassifierLib.reports.pictures.colors import OUTLINE_COLOR, probability_color
from NoduleClassifierUi.scene.nodes import Node, add_helper, ijk_to_ras


class Surfaces:
    def __init__(self) -> None:
        self.nodes: dict[Fingerprint | None, Node] = {}

    def show(self, findings: Sequence[Finding]) -> None:
        wanted = {finding.fingerprint: finding for finding in findings}
        present = {key: node for key, node in self.nodes.items() if slicer.mrmlScene.IsNodePresent(node)}
        self.nodes = {key: node for key, node in present.items() if key in wanted}
        for key in present.keys() - wanted.keys():
            slicer.mrmlScene.RemoveNode(present[key])
        for key, finding in wanted.items():
            if key not in self.nodes:
                self.nodes[key] = _model_node(finding)


def _model_node(finding: Finding) -> Node:
    assert finding.outline
    node = add_helper(slicer.vtkMRMLModelNode(), slicer.vtkMRMLModelDisplayNode(), "NoduleSurface")
    node.SetAndObservePolyData(_surface(finding.outline))
    node.SetSelectable(False)
    color = OUTLINE_COLOR if finding.probability is None else probability_color(finding.probability)
    node.GetDisplayNode().SetColor(*color)
    node.GetDisplayNode().SetAmbient(0.25)
    return node


def _surface(outline: Volume) -> Any:
    mask, image = outline.padded((1, 1, 1)), vtk.vtkImageData()
    image.SetDimensions(mask.voxels.shape[::-1])
    image.GetPointData().SetScalars(
        numpy_support.numpy_to_vtk(mask.voxels.astype(np.uint8).ravel(), deep=True)
    )
    edges, placement = vtk.vtkDiscreteFlyingEdges3D(), vtk.vtkTransform()
    edges.SetValue(0, 1)
    edges.ComputeScalarsOff()
    edges.ComputeNormalsOff()
    placement.SetMatrix(ijk_to_ras(mask).ravel())
    smoothing, placing = vtk.vtkWindowedSincPolyDataFilter(), vtk.vtkTransformFilter()
    smoothing.NormalizeCoordinatesOn()
    placing.SetTransform(placement)
    data = image
    for step in (edges, smoothing, placing, vtk.vtkPolyDataNormals()):
        step.SetInputData(data)
        step.Update()
        data = step.GetOutput()
    return data
