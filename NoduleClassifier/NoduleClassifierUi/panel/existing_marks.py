"""The section that takes the user's own markups and segments, from the scene or from a file."""

from collections.abc import Callable
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from NoduleClassifierUi.panel.facts_tabs import UserAction
from NoduleClassifierUi.scene.mark_files import FILE_PATTERNS, load_marks
from NoduleClassifierUi.scene.nodes import Node
from NoduleClassifierUi.scene.scene_marks import SEGMENT_LIST_EVENTS
from NoduleClassifierUi.scene.stored_reading import MarkNode


class ExistingMarks(slicer.util.VTKObservationMixin):
    def __init__(self, ui: Any, user_action: UserAction, classify: Callable[[MarkNode], None]) -> None:
        super().__init__()
        self.ui, self._user_action, self._classify = ui, user_action, classify
        ui.markSelector.setMRMLScene(slicer.mrmlScene)
        ui.markSelector.connect("currentNodeChanged(vtkMRMLNode*)", self._on_chosen)
        ui.loadButton.connect("clicked()", self._on_load)
        ui.classifyButton.connect("clicked()", self._on_classify)
        self._on_chosen()

    def close(self) -> None:
        self.removeObservers()
        self.ui.markSelector.disconnect("currentNodeChanged(vtkMRMLNode*)", self._on_chosen)

    def load(self, path: str) -> None:
        """Load a markup or segmentation file into the scene, and classify what it marks."""
        with self._user_action():
            for node in load_marks(path):
                self.ui.markSelector.setCurrentNode(node)
                self._classify(MarkNode(node))

    def _on_chosen(self) -> None:
        self.removeObservers()
        node = self.ui.markSelector.currentNode()
        if node and node.IsA("vtkMRMLSegmentationNode"):
            for event in SEGMENT_LIST_EVENTS:
                self.addObserver(node, event, self._list_segments)
        self.ui.classifyButton.enabled = node is not None
        self._list_segments()

    def _list_segments(self, caller: Node = None, event: str = "") -> None:
        node, selector = self.ui.markSelector.currentNode(), self.ui.segmentSelector
        segmentation = node.GetSegmentation() if node and node.IsA("vtkMRMLSegmentationNode") else None
        chosen = selector.currentData
        selector.clear()
        selector.addItem(_("All segments"), "")
        if segmentation:
            for segment_id in segmentation.GetSegmentIDs():
                selector.addItem(segmentation.GetSegment(segment_id).GetName(), segment_id)
        selector.currentIndex = max(0, selector.findData(chosen))
        selector.visible = segmentation is not None

    def _on_load(self) -> None:
        kinds = _("Markups and segmentations") + f" ({FILE_PATTERNS})"
        title = _("Load a markup or segmentation")
        if path := qt.QFileDialog.getOpenFileName(self.ui.loadButton, title, "", kinds):
            self.load(path)

    def _on_classify(self) -> None:
        with self._user_action():
            self._classify(MarkNode(self.ui.markSelector.currentNode(), self.ui.segmentSelector.currentData))
