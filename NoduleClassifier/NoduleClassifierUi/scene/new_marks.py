"""The markups that the module makes."""

import slicer

from NoduleClassifierLib.reports.pictures.colors import OUTLINE_COLOR
from NoduleClassifierUi.scene.nodes import Node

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
