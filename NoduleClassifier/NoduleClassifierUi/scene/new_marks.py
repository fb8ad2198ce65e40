"""The markups that the module makes."""

from dataclasses import replace
from typing import Any

import slicer

from NoduleClassifierLib.core.volume import Position
from NoduleClassifierLib.reports.pictures.colors import OUTLINE_COLOR
from NoduleClassifierUi.scene.nodes import Node, marks_in_node, to_ras
from NoduleClassifierUi.scene.notes import Adjustments
from NoduleClassifierUi.scene.stored_reading import MarkNode, StoredReading

POINT = "vtkMRMLMarkupsFiducialNode"
BOX = "vtkMRMLMarkupsROINode"


def new_mark(node_class: str, name: str) -> Node:
    node = slicer.mrmlScene.AddNewNodeByClass(node_class, name)
    node.CreateDefaultDisplayNodes()
    display = node.GetDisplayNode()
    # Nothing may cover the nodule.
    display.SetPointLabelsVisibility(False)
    display.SetPropertiesLabelVisibility(False)
    display.SetFillOpacity(0)
    display.SetGlyphType(display.Cross2D)
    display.SetGlyphScale(1.5)
    display.SetSelectedColor(OUTLINE_COLOR)
    if node_class == POINT:
        node.SetMaximumNumberOfControlPoints(1)
    else:
        display.SetInteractionHandleScale(1.5)
    return node


def add_confirmed_point(reading: StoredReading, name: str, position: Position, **note: Any) -> None:
    """A point that the finder or an earlier exam has placed. It is scored even if it looks like a vessel."""
    node = new_mark(POINT, name)
    node.SetDisplayVisibility(False)
    node.AddControlPoint(to_ras(position).tolist())
    reading.add(source := MarkNode(node, is_own=True))
    ((item, mark),) = marks_in_node(node, "").items()
    reading.note(source.key(item), adjustments=replace(Adjustments().for_mark(mark), confirmed=True), **note)
