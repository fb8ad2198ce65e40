"""Results as ordinary nodes, which other modules can use: a segmentation and a table."""

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _
from vtk.util import numpy_support

from NoduleClassifierLib.core.case import Case
from NoduleClassifierLib.core.finding import Finding
from NoduleClassifierLib.reports.pictures.colors import OUTLINE_COLOR
from NoduleClassifierLib.reports.table_rows import case_table
from NoduleClassifierLib.reports.terminology import terminology
from NoduleClassifierLib.reports.text import title
from NoduleClassifierUi.scene.nodes import Node, read_ct


def add_results(ct: Node, case: Case) -> tuple[Node, Node]:
    """A new table and a new segmentation, filed beside the CT. They are copies, and do not follow changes."""
    name = _("{ct} nodules").format(ct=ct.GetName())
    segmentation = new_segmentation(ct, name)
    for n, finding in enumerate(case.findings, 1):
        if finding.outline:
            add_segment(segmentation, ct, f"Nodule_{n}", title(finding), finding)
    table, (columns, rows) = (
        slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTableNode", name),
        case_table(case, {}),
    )
    for heading in columns:
        column = vtk.vtkStringArray()
        column.SetName(heading)
        for row in rows:
            column.InsertNextValue("" if row.get(heading) is None else str(row[heading]))
        table.AddColumn(column)
    _file_beside(ct, table)
    return table, segmentation


def new_segmentation(ct: Node, name: str) -> Node:
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", name)
    node.CreateDefaultDisplayNodes()
    node.GetDisplayNode().SetVisibility2DFill(False)  # it would hide the nodule
    node.SetAndObserveTransformNodeID(ct.GetTransformNodeID())
    node.SetReferenceImageGeometryParameterFromVolumeNode(ct)
    _file_beside(ct, node)
    return node


def add_segment(node: Node, ct: Node, segment_id: str, name: str, finding: Finding | None) -> None:
    """Its label map covers only the nodule, on the CT's voxels."""
    segment = slicer.vtkSegment()
    segment.SetName(name)
    segment.SetColor(OUTLINE_COLOR)
    segment.SetTag(segment.GetTerminologyEntryTagName(), terminology(finding.side if finding else None))
    labels, matrix = slicer.vtkOrientedImageData(), vtk.vtkMatrix4x4()
    ct.GetIJKToRASMatrix(matrix)
    labels.SetGeometryFromImageToWorldMatrix(matrix)
    if finding and finding.outline:
        region, mask = finding.outline.mask_within(read_ct(ct).grid)
        labels.SetExtent([int(end) for span in region[::-1] for end in (span.start, span.stop - 1)])
        labels.GetPointData().SetScalars(numpy_support.numpy_to_vtk(mask.astype(np.uint8).ravel(), deep=True))
    segment.AddRepresentation(slicer.vtkSegmentationConverter.GetBinaryLabelmapRepresentationName(), labels)
    node.GetSegmentation().AddSegment(segment, segment_id)


def _file_beside(ct: Node, node: Node) -> None:
    tree = slicer.mrmlScene.GetSubjectHierarchyNode()
    if item := tree.GetItemByDataNode(ct):
        study = tree.GetItemParent(item)
        tree.SetItemParent(tree.GetItemByDataNode(node) or tree.CreateItem(study, node), study)
