"""The nodules that a reading's nodes mark right now, and the events that can change them."""

from dataclasses import dataclass

import slicer
import vtk

from NoduleClassifierLib.core.block import cut_block
from NoduleClassifierLib.core.encoding import digest
from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.marks import Mark
from NoduleClassifierLib.core.volume import Volume
from NoduleClassifierUi.scene.nodes import Node, marks_in_node, read_ct
from NoduleClassifierUi.scene.stored_reading import MarkNode

SEGMENT_LIST_EVENTS = (
    slicer.vtkSegmentation.SegmentAdded,
    slicer.vtkSegmentation.SegmentRemoved,
    slicer.vtkSegmentation.SegmentModified,
)


@dataclass(frozen=True)
class Request:
    block: Volume
    mark: Mark
    digest: str


@dataclass(frozen=True)
class SceneMark:
    source: MarkNode
    item: str  # the ID of its point or segment
    name: str
    request: Request | InputError

    @property
    def key(self) -> str:
        return self.source.key(self.item)

    @property
    def digest(self) -> str:
        return self.request.digest if isinstance(self.request, Request) else ""


def current_marks(ct_node: Node, source: MarkNode) -> list[SceneMark]:
    try:
        ct, marks = read_ct(ct_node), marks_in_node(source.node, source.segment_id)
    except InputError as error:
        return [SceneMark(source, source.segment_id, source.node.GetName(), error)]
    return [
        SceneMark(source, item, source.node.GetName() if source.is_own else mark.name, _request(ct, mark))
        for item, mark in marks.items()
    ]


def change_events(node: Node) -> list[int]:
    events = [vtk.vtkCommand.ModifiedEvent, node.TransformModifiedEvent]
    if node.IsA("vtkMRMLSegmentationNode"):
        return [*events, slicer.vtkSegmentation.SourceRepresentationModified, *SEGMENT_LIST_EVENTS]
    if node.IsA("vtkMRMLMarkupsNode"):
        return [*events, node.PointAddedEvent, node.PointModifiedEvent, node.PointRemovedEvent]
    return [*events, node.ImageDataModifiedEvent]


def _request(ct: Volume, mark: Mark) -> Request | InputError:
    try:
        block = cut_block(ct, mark)
    except InputError as error:
        return error
    return Request(block, mark, digest(block, mark))
