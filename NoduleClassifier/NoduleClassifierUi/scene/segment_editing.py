"""Handing a nodule's outline to Segment Editor."""

import slicer

from NoduleClassifierUi.scene.entries import Entry
from NoduleClassifierUi.scene.nodes import Node
from NoduleClassifierUi.scene.result_nodes import add_segment, new_segmentation
from NoduleClassifierUi.scene.store import SceneStore
from NoduleClassifierUi.scene.stored_reading import MarkNode

_SEGMENT_ID = "Nodule"


def as_segment(store: SceneStore, entry: Entry) -> tuple[MarkNode, str]:
    """The nodule's segmentation and segment. A point or box gives way to a new one that holds its outline."""
    source = entry.mark.source
    if source.node.IsA("vtkMRMLSegmentationNode"):
        return source, entry.mark.item
    node = new_segmentation(store.ct, entry.name)
    add_segment(node, store.ct, _SEGMENT_ID, entry.name, entry.finding)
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
