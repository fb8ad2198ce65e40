"""The module's panel: choosing the CT and the model, and marking nodules."""

from collections.abc import Iterator
from contextlib import contextmanager

import qt
import slicer
from slicer.i18n import tr as _

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierUi.mark_files import FILE_PATTERNS, load_marks
from NoduleClassifierUi.marks import SEGMENT_LIST_EVENTS
from NoduleClassifierUi.model_chooser import ModelChooser
from NoduleClassifierUi.nodes import Node, views_showing
from NoduleClassifierUi.overlay import Overlay
from NoduleClassifierUi.placing import BOX, POINT, Placing
from NoduleClassifierUi.reading import Reading, Source
from NoduleClassifierUi.results_view import ResultsView
from NoduleClassifierUi.scoring import Scoring


class Panel(slicer.util.VTKObservationMixin):
    def __init__(self, ui_file: str, scoring: Scoring) -> None:
        super().__init__()
        self.widget = slicer.util.loadUI(ui_file)
        self.ui = slicer.util.childWidgetVariables(self.widget)
        self.scoring, self.placing = scoring, Placing(self._on_placed)
        self._overlay, self._results = Overlay(), ResultsView(self.ui, scoring)
        self._complaint = ""
        scoring.on_change, scoring.on_progress = self._refresh, self._results.show_progress
        self._after_import = qt.QTimer()
        self._after_import.setSingleShot(True)
        self._after_import.connect("timeout()", self._choose_displayed_ct)
        self.addObserver(slicer.mrmlScene, slicer.mrmlScene.EndImportEvent, self._on_scene_imported)

        self._models = ModelChooser(self.ui, self._on_model_chosen)
        self.ui.ctSelector.setMRMLScene(slicer.mrmlScene)
        self.ui.markSelector.setMRMLScene(slicer.mrmlScene)
        self.ui.ctSelector.connect("currentNodeChanged(vtkMRMLNode*)", self._on_ct_chosen)
        self.ui.ctSelector.connect("nodeActivated(vtkMRMLNode*)", self._show_ct)
        self.ui.markSelector.connect("currentNodeChanged(vtkMRMLNode*)", self._on_existing_chosen)
        self.ui.clickButton.connect("clicked(bool)", lambda on: self._place(POINT, on))
        self.ui.boxButton.connect("clicked(bool)", lambda on: self._place(BOX, on))
        self.ui.loadButton.connect("clicked()", self._on_load)
        self.ui.classifyButton.connect("clicked()", self._on_classify)
        self.ui.removeButton.connect("clicked()", self._on_remove)
        self.ui.cancelButton.connect("clicked()", scoring.cancel)
        self.ui.retryButton.connect("clicked()", self._on_retry)
        self._on_existing_chosen()
        scoring.set_ct(self.ui.ctSelector.currentNode())
        self._choose_displayed_ct()

    def close(self) -> None:
        self.placing.stop()
        self.removeObservers()
        self.ui.ctSelector.disconnect("currentNodeChanged(vtkMRMLNode*)", self._on_ct_chosen)
        self.ui.markSelector.disconnect("currentNodeChanged(vtkMRMLNode*)", self._on_existing_chosen)
        self.scoring.on_change = self.scoring.on_progress = lambda: None
        self._overlay.close()

    def load(self, path: str) -> None:
        """Load a markup or segmentation file into the scene, and classify what it marks."""
        with self._user_action():
            for node in load_marks(path):
                self.ui.markSelector.setCurrentNode(node)
                self._classify(Source(node))

    @contextmanager
    def _user_action(self) -> Iterator[None]:
        self._complaint = ""
        try:
            yield
        except InputError as error:
            self._complaint = str(error)
        self._refresh()

    def _refresh(self) -> None:
        usable = self.scoring.ct is not None and not self.scoring.problem
        for button, node_class in ((self.ui.clickButton, POINT), (self.ui.boxButton, BOX)):
            button.enabled = usable
            button.checked = bool(self.placing.node and self.placing.node.IsA(node_class))
        self.ui.loadButton.enabled = usable
        self.ui.classifyButton.enabled = usable and self.ui.markSelector.currentNode() is not None
        self._models.show(self.scoring.model)
        self.ui.messageLabel.text = self.scoring.problem or self._complaint
        if self.scoring.is_from_another_version and not self.ui.messageLabel.text:
            self.ui.messageLabel.text = _(
                "These results come from another version of the model. A new mark scores all again."
            )
        self.ui.messageLabel.visible = bool(self.ui.messageLabel.text)
        self._results.refresh()
        self._overlay.show(
            self.scoring.ct, [entry.finding for entry in self.scoring.entries if entry.finding]
        )

    def _on_ct_chosen(self) -> None:
        with self._user_action():
            self.placing.stop()
            self.scoring.set_ct(self.ui.ctSelector.currentNode())

    def _show_ct(self) -> None:
        """Only at the user's own action, since the selector also changes while volumes and scenes load."""
        ct = self.ui.ctSelector.currentNode()
        if ct and ct.GetImageData() and not views_showing(ct):
            slicer.util.setSliceViewerLayers(background=ct, fit=True)

    def _on_scene_imported(self, scene: Node, event: str) -> None:
        self._after_import.start(0)  # the selector has yet to list the new nodes

    def _choose_displayed_ct(self) -> None:
        """Prefer a CT that is both displayed and has nodules."""
        read = [reading.ct for reading in Reading.all_in_scene() if reading.ct]
        volumes = slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
        displayed = [node for node in (*read, *volumes) if views_showing(node)]
        if choices := displayed or read:
            self.ui.ctSelector.setCurrentNode(choices[0])

    def _on_model_chosen(self, model: str) -> None:
        if model != self.scoring.model:
            with self._user_action():
                self.scoring.set_model(model)

    def _place(self, node_class: str, on: bool) -> None:
        with self._user_action():
            self.placing.stop()
            if on:
                self.scoring.prepare_worker()
                self._show_ct()
                self.placing.start(node_class, self.scoring.ct)

    def _on_placed(self, node: Node) -> None:
        with self._user_action():
            if node:
                self.scoring.add(Source(node, is_own=True))

    def _on_existing_chosen(self) -> None:
        self.removeObservers(self._list_segments)
        node = self.ui.markSelector.currentNode()
        if node and node.IsA("vtkMRMLSegmentationNode"):
            for event in SEGMENT_LIST_EVENTS:
                self.addObserver(node, event, self._list_segments)
        self._list_segments()
        self._refresh()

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
        if path := qt.QFileDialog.getOpenFileName(self.widget, _("Load a markup or segmentation"), "", kinds):
            self.load(path)

    def _on_classify(self) -> None:
        with self._user_action():
            self._classify(Source(self.ui.markSelector.currentNode(), self.ui.segmentSelector.currentData))

    def _classify(self, source: Source) -> None:
        self.scoring.prepare_worker()
        self._show_ct()
        self.scoring.add(source)
        own = [entry for entry in self.scoring.entries if entry.mark.source.node is source.node]
        if not own:
            message = _("'{name}' marks nothing yet. Place a point or add a segment in it.")
            raise InputError(message.format(name=source.node.GetName()))
        self._results.reveal(next((entry for entry in own if entry.mark.source == source), own[0]))

    def _on_remove(self) -> None:
        if entry := self._results.chosen:
            self.scoring.remove(entry.mark.source)

    def _on_retry(self) -> None:
        with self._user_action():
            self.scoring.prepare_worker()
            self.scoring.retry()
