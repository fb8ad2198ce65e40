"""The nodules that a reading's nodes mark right now, and the events that can change them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import slicer
import vtk

from NoduleClassifierLib.core.block import Block, cut_block
from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.marks import Mark
from NoduleClassifierUi.scene.nodes import Node, marks_in_node
from NoduleClassifierUi.scene.notes import Note
from NoduleClassifierUi.scene.stored_reading import MarkNode, StoredReading

SEGMENT_LIST_EVENTS = (
    slicer.vtkSegmentation.SegmentAdded,
    slicer.vtkSegmentation.SegmentRemoved,
    slicer.vtkSegmentation.SegmentModified,
)


@dataclass(frozen=True)
class SceneMark:
    source: MarkNode
    item: str  # the ID of its point or segment
    name: str
    mark: Mark | None  # with the reader's adjustments
    block: Block | InputError | None = None  # until it is cut

    @property
    def key(self) -> str:
        return self.source.key(self.item)

    @property
    def digest(self) -> str:
        return self.block.digest if isinstance(self.block, Block) else ""

    def cut_from(self, reading: StoredReading) -> "SceneMark":
        assert self.mark
        try:
            return replace(self, block=cut_block(reading.scan(), self.mark))
        except InputError as error:
            return replace(self, block=error)


def current_marks(source: MarkNode, notes: Mapping[str, Note]) -> list[SceneMark]:
    try:
        marks = marks_in_node(source.node, source.segment_id)
    except InputError as error:
        return [SceneMark(source, source.segment_id, source.node.GetName(), None, error)]
    found = []
    for item, drawn in marks.items():
        mark = notes.get(source.key(item), Note()).adjustments.applied_to(drawn)
        name = source.node.GetName() if source.is_own else mark.name
        found.append(SceneMark(source, item, name, mark))
    return found


def change_events(node: Node) -> list[int]:
    events = [vtk.vtkCommand.ModifiedEvent, node.TransformModifiedEvent]
    if node.IsA("vtkMRMLSegmentationNode"):
        return [*events, slicer.vtkSegmentation.SourceRepresentationModified, *SEGMENT_LIST_EVENTS]
    if node.IsA("vtkMRMLMarkupsNode"):
        return [*events, node.PointAddedEvent, node.PointModifiedEvent, node.PointRemovedEvent]
    return [*events, node.ImageDataModifiedEvent]
