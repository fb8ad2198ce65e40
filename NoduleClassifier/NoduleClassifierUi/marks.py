"""The nodules that a reading's nodes mark right now, and the events that can change them."""

from dataclasses import dataclass

import slicer
import vtk

from NoduleClassifierLib.core.block import cut_block
from NoduleClassifierLib.core.encoding import digest
from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.roi import Roi
from NoduleClassifierLib.core.volume import Volume
from NoduleClassifierUi.nodes import Node, read_ct, read_marks
from NoduleClassifierUi.reading import Source

SEGMENT_LIST_EVENTS = (
    slicer.vtkSegmentation.SegmentAdded,
    slicer.vtkSegmentation.SegmentRemoved,
    slicer.vtkSegmentation.SegmentModified,
)


@dataclass(frozen=True)
class Request:
    block: Volume
    roi: Roi
    digest: str


@dataclass(frozen=True)
class Mark:
    source: Source
    item: str  # the ID of its point or segment
    name: str
    request: Request | InputError

    @property
    def key(self) -> str:
        return self.source.key(self.item)

    @property
    def digest(self) -> str:
        return self.request.digest if isinstance(self.request, Request) else ""


def current_marks(ct_node: Node, source: Source) -> list[Mark]:
    try:
        ct, rois = read_ct(ct_node), read_marks(source.node, source.segment_id)
    except InputError as error:
        return [Mark(source, source.segment_id, source.node.GetName(), error)]
    return [
        Mark(source, item, source.node.GetName() if source.is_own else roi.name, _request(ct, roi))
        for item, roi in rois.items()
    ]


def change_events(node: Node) -> list[int]:
    events = [vtk.vtkCommand.ModifiedEvent, node.TransformModifiedEvent]
    if node.IsA("vtkMRMLSegmentationNode"):
        return [*events, slicer.vtkSegmentation.SourceRepresentationModified, *SEGMENT_LIST_EVENTS]
    if node.IsA("vtkMRMLMarkupsNode"):
        return [*events, node.PointAddedEvent, node.PointModifiedEvent, node.PointRemovedEvent]
    return [*events, node.ImageDataModifiedEvent]


def _request(ct: Volume, roi: Roi) -> Request | InputError:
    try:
        block = cut_block(ct, roi)
    except InputError as error:
        return error
    return Request(block, roi, digest(block, roi))
