"""Handing a nodule's outline to Segment Editor."""

import numpy as np
import slicer

from NoduleClassifierLib.reports.pictures.colors import OUTLINE_COLOR
from NoduleClassifierUi.scene.entries import Entry
from NoduleClassifierUi.scene.nodes import Node, read_ct
from NoduleClassifierUi.scene.store import SceneStore
from NoduleClassifierUi.scene.stored_reading import MarkNode

_SEGMENT_ID = "Nodule"


def as_segment(store: SceneStore, entry: Entry) -> tuple[MarkNode, str]:
    """The nodule's segmentation and segment. A point or box gives way to a new one that holds its outline."""
    source = entry.mark.source
    if source.node.IsA("vtkMRMLSegmentationNode"):
        return source, entry.mark.item
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", entry.name)
    node.CreateDefaultDisplayNodes()
    node.GetDisplayNode().SetVisibility2DFill(False)  # it would mix with the tint
    node.SetAndObserveTransformNodeID(store.ct.GetTransformNodeID())
    node.SetReferenceImageGeometryParameterFromVolumeNode(store.ct)
    node.GetSegmentation().AddEmptySegment(_SEGMENT_ID, entry.name, OUTLINE_COLOR)
    if entry.finding and entry.finding.outline:
        voxels = entry.finding.outline.mask_on(read_ct(store.ct).grid).voxels.view(np.uint8)
        slicer.util.updateSegmentBinaryLabelmapFromArray(voxels, node, _SEGMENT_ID, store.ct)
    segment = MarkNode(node, _SEGMENT_ID, is_own=True)
    store.open_reading().exchange(source, entry.mark.key, segment, segment.key(_SEGMENT_ID))
    store.rescan()
    for same in (other for other in store.entries if other.mark.key == segment.key(_SEGMENT_ID)):
        store.note(same, facts=entry.note.facts)  # corrected sizes hold until the outline changes
    return segment, _SEGMENT_ID


def open_segment_editor(ct: Node, segmentation: Node, segment_id: str) -> None:
    slicer.util.selectModule("SegmentEditor")
    editor = slicer.util.getModuleWidget("SegmentEditor").editor
    editor.setSegmentationNode(segmentation)
    editor.setSourceVolumeNode(ct)
    editor.setCurrentSegmentID(segment_id)
    editor.setActiveEffectByName("Paint")
