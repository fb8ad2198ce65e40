"""The module's panel. It wires the buttons, and passes each change on to the views."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple

import qt
import slicer
from slicer.i18n import tr as _

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.finding import Finding
from NoduleClassifierUi.panel.corrections import Corrections
from NoduleClassifierUi.panel.earlier_tab import EarlierTab
from NoduleClassifierUi.panel.existing_marks import ExistingMarks
from NoduleClassifierUi.panel.facts_tabs import FactsTabs
from NoduleClassifierUi.panel.follow_up_row import FollowUpRow
from NoduleClassifierUi.panel.model_chooser import ModelChooser
from NoduleClassifierUi.panel.nodule_table import NoduleTable
from NoduleClassifierUi.panel.output_row import OutputRow
from NoduleClassifierUi.panel.placing import Placing
from NoduleClassifierUi.panel.results_text import ResultsText
from NoduleClassifierUi.panel.review import Review
from NoduleClassifierUi.panel.slice_chart import SliceChart
from NoduleClassifierUi.panel.wording import for_the_panel
from NoduleClassifierUi.scene.new_marks import BOX, POINT, new_mark
from NoduleClassifierUi.scene.nodes import Node, to_ras, views_showing
from NoduleClassifierUi.scene.sample import add_phantom, use_lung_window
from NoduleClassifierUi.scene.segment_editing import as_segment, open_segment_editor
from NoduleClassifierUi.scene.store import SceneStore
from NoduleClassifierUi.scene.stored_reading import MarkNode, StoredReading, show_own_marks
from NoduleClassifierUi.scene.transforms import is_warped
from NoduleClassifierUi.timers import later
from NoduleClassifierUi.views.axes import Axes
from NoduleClassifierUi.views.overlay import Overlay
from NoduleClassifierUi.views.surfaces import Surfaces
from NoduleClassifierUi.worker.exam_jobs import search_job
from NoduleClassifierUi.worker.scoring import Scoring


class Panel(slicer.util.VTKObservationMixin):
    def __init__(self, ui_file: str, store: SceneStore, scoring: Scoring) -> None:
        super().__init__()
        self.widget = slicer.util.loadUI(ui_file)
        self.ui = ui = slicer.util.childWidgetVariables(self.widget)
        self.store, self.scoring, self.placing = store, scoring, Placing(self._on_placed)
        self.table, self.chart = NoduleTable(ui, store, self._on_nodule_picked), SliceChart(ui)
        self.facts, self._pairing = FactsTabs(ui, store, self._user_action), EarlierTab(ui, store)
        self.axes, self.surfaces, self._overlay = Axes(store), Surfaces(), Overlay(self._follow_views)
        self.existing = ExistingMarks(ui, self._user_action, self._classify)
        self._results, self._models = ResultsText(ui, store, scoring), ModelChooser(ui, self._on_model_chosen)
        self._message, self._is_entered = "", True
        self.corrections = Corrections(ui, store, self._user_action)
        self._review = Review(ui, store, scoring, self.table, self._user_action)
        self.follow_up = FollowUpRow(ui, store, scoring, self._user_action, self._get_ready_to_mark)
        self._output = OutputRow(ui, self.widget, store, scoring, self._user_action)
        store.listeners.append(self._refresh)
        scoring.on_progress = self._results.show_progress
        self._after_import = later(self._choose_displayed_ct)
        # A refresh may come from within a node selector's update, where the scene must not change.
        self._after_refresh = later(self._update_helper_nodes)
        self.addObserver(slicer.mrmlScene, slicer.mrmlScene.EndImportEvent, self._on_scene_imported)

        # Not in the .ui file: a translated text would clear them.
        ui.clickButton.setShortcut(qt.QKeySequence("N"))
        ui.undoButton.setShortcut(qt.QKeySequence("U"))
        # On the main window, since the panel is hidden in Segment Editor and other modules.
        self._hide_key = qt.QShortcut(slicer.util.mainWindow() or self.widget)
        self._hide_key.key = qt.QKeySequence("H")
        self._hide_key.connect("activated()", lambda: ui.overlayBox.toggle())
        ui.ctSelector.setMRMLScene(slicer.mrmlScene)
        ui.ctSelector.connect("currentNodeChanged(vtkMRMLNode*)", self._on_ct_chosen)
        ui.ctSelector.connect("nodeActivated(vtkMRMLNode*)", self._show_ct)
        ui.clickButton.connect("clicked(bool)", lambda on: self._place(POINT, on))
        ui.boxButton.connect("clicked(bool)", lambda on: self._place(BOX, on))
        ui.findButton.connect("clicked()", self._on_find)
        ui.sampleButton.connect("clicked()", self.load_sample)
        ui.editButton.connect("clicked()", self._on_edit)
        ui.removeButton.connect("clicked()", self._on_remove)
        ui.cancelButton.connect("clicked()", scoring.cancel)
        ui.retryButton.connect("clicked()", self._on_retry)
        ui.overlayBox.connect("toggled(bool)", self._refresh)
        ui.fillSlider.connect("valueChanged(int)", self._refresh)
        ui.hardenButton.connect("clicked()", self._on_harden)
        store.set_ct(ui.ctSelector.currentNode())
        self._choose_displayed_ct()

    def set_entered(self, is_entered: bool) -> None:
        """In other modules the overlay stays, but the axes would catch the pointer."""
        self._is_entered = is_entered
        self.placing.stop()
        self._refresh()

    def close(self) -> None:
        self.placing.stop()
        self.removeObservers()
        self.ui.ctSelector.disconnect("currentNodeChanged(vtkMRMLNode*)", self._on_ct_chosen)
        self.store.listeners.remove(self._refresh)
        self.scoring.on_progress = lambda: None
        self._after_refresh.stop()
        self._hide_key.enabled = False  # two shortcuts on one key would block each other after a reload
        self.surfaces.show([])
        for part in (self.existing, self.corrections, self._overlay, self.axes):
            part.close()

    @contextmanager
    def _user_action(self) -> Iterator[None]:
        self._message = self.scoring.job_outcome = ""
        try:
            yield
        except InputError as error:
            self._message = str(error)
        self._refresh()

    def _refresh(self) -> None:
        store, scoring, ui = self.store, self.scoring, self.ui
        if slicer.mrmlScene.IsBatchProcessing():
            return  # its end brings a refresh
        if store.ct and store.ct is not ui.ctSelector.currentNode():  # a script has chosen it
            ui.ctSelector.setCurrentNode(store.ct)
        self._review.follow_search()
        self.table.refresh()
        entry, usable = self.table.chosen, store.ct is not None and not store.problem
        for button, node_class in ((ui.clickButton, POINT), (ui.boxButton, BOX)):
            button.enabled = usable
            button.checked = bool(self.placing.node and self.placing.node.IsA(node_class))
        ui.loadButton.enabled = usable
        ui.findButton.enabled = usable and not scoring.job
        self._review.show(entry)
        ui.removeButton.enabled = ui.renameButton.enabled = entry is not None
        ui.editButton.enabled = entry is not None and not entry.waiting
        self._output.show()
        self.follow_up.show(self._message)
        ui.hardenButton.visible = bool(self._warped_nodes())
        self._models.show(store.models)
        ui.messageLabel.text = for_the_panel(store.problem or self._message or scoring.job_outcome)
        if scoring.is_from_another_version and not ui.messageLabel.text:
            ui.messageLabel.text = _(
                "These results come from another version of the model. A new mark scores all again."
            )
        ui.messageLabel.visible = bool(ui.messageLabel.text)
        self.facts.show(entry, self._results.show(entry))
        self._pairing.show(entry)
        self.corrections.show(entry, is_active=self._is_entered and not self.placing.node)
        self.chart.show(store.ct, entry.finding if entry else None)
        cts = filter(None, (store.ct, self.follow_up.views.is_on and self.follow_up.earlier_ct(entry)))
        self._overlay.show({ct: self._to_draw(ct) for ct in cts}, ui.fillSlider.value / 100)
        self._after_refresh.start(0)

    def _update_helper_nodes(self) -> None:
        if not slicer.mrmlScene.IsBatchProcessing():
            shown = self.ui.overlayBox.checked
            self.follow_up.update_views(self.table.chosen)
            self.surfaces.show(self._to_draw(self.store.ct))
            self.axes.show(self.table.chosen if shown and self._is_entered else None)
            show_own_marks([entry.mark.source for entry in self.store.entries if shown])

    def _to_draw(self, ct: Node) -> list[Finding]:
        entries = self.store.entries_by_ct.get(ct, []) if self.ui.overlayBox.checked else []
        return [entry.finding for entry in entries if entry.finding and entry.finding.outline]

    def _follow_views(self) -> None:
        self.chart.follow_views()
        self.axes.follow_views()

    def _on_nodule_picked(self) -> None:
        self.follow_up.views.recentre()
        self._refresh()

    def _warped_nodes(self) -> list[Node]:
        nodes = dict.fromkeys([self.store.ct, *(entry.mark.source.node for entry in self.store.entries)])
        return [node for node in nodes if node and is_warped(node)]

    def _on_harden(self) -> None:
        with self._user_action(), slicer.util.WaitCursor():
            for node in self._warped_nodes():
                node.HardenTransform()
            self.store.rescan()

    def _on_ct_chosen(self) -> None:
        with self._user_action():
            self.placing.stop()
            self.ui.identifyBox.checked = self.ui.onePersonBox.checked = False
            self.store.set_ct(self.ui.ctSelector.currentNode())

    def _show_ct(self) -> None:
        """Only at the user's own action, since the selector also changes while volumes and scenes load."""
        ct = self.ui.ctSelector.currentNode()
        if ct and ct.GetImageData() and not views_showing(ct):
            slicer.util.setSliceViewerLayers(background=ct, fit=True)

    def _get_ready_to_mark(self) -> None:
        self.scoring.prepare_worker()
        self.store.open_reading()
        if not self.store.case and not self.store.entries:
            use_lung_window(self.store.ct)
        self.ui.overlayBox.checked = True
        self._show_ct()

    def _on_scene_imported(self, scene: Node, event: str) -> None:
        self._after_import.start(0)  # the selector has yet to list the new nodes

    def _choose_displayed_ct(self) -> None:
        """Prefer a CT that is both displayed and has nodules."""
        read = [reading.ct for reading in StoredReading.all_in_scene() if reading.ct]
        volumes = slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
        displayed = [node for node in (*read, *volumes) if views_showing(node)]
        if choices := displayed or read:
            self.ui.ctSelector.setCurrentNode(choices[0])

    def _on_model_chosen(self, model: str) -> None:
        if model not in astuple(self.store.models):
            with self._user_action():
                self.scoring.choose(model)

    def _place(self, node_class: str, on: bool) -> None:
        with self._user_action():
            self.placing.stop()
            if on:
                self._get_ready_to_mark()
                self.placing.start(node_class, self.store.ct, [entry.name for entry in self.store.entries])

    def _on_placed(self, node: Node) -> None:
        with self._user_action():
            if node:
                self.store.add(MarkNode(node, is_own=True))

    def _classify(self, source: MarkNode) -> None:
        self._get_ready_to_mark()
        self.store.add(source)
        marks = [entry.mark for entry in self.store.entries if entry.mark.source.node is source.node]
        if not marks:
            message = _("'{name}' marks nothing yet. Place a point or add a segment in it.")
            raise InputError(message.format(name=source.node.GetName()))
        self.table.reveal(next((mark for mark in marks if mark.item == source.segment_id), marks[0]).key)

    def _on_find(self) -> None:
        with self._user_action():
            self.placing.stop()
            self._get_ready_to_mark()
            self.scoring.start(search_job(self.store))

    def load_sample(self) -> None:
        from NoduleClassifierLib.imaging.phantom import NODULES  # imports SciPy

        self.ui.ctSelector.setCurrentNode(add_phantom())
        with self._user_action():
            self._get_ready_to_mark()
            for nodule in NODULES:
                node = new_mark(POINT, nodule.name)
                node.AddControlPoint(to_ras(nodule.center).tolist())
                self.store.add(MarkNode(node, is_own=True))
            self.table.reveal(self.store.entries[0].mark.key)

    def _on_edit(self) -> None:
        with self._user_action():
            if entry := self.table.chosen:
                source, segment_id = as_segment(self.store, entry)
                self.table.reveal(source.key(segment_id))
                self.ui.overlayBox.checked = True
                open_segment_editor(self.store.ct, source.node, segment_id)

    def _on_remove(self) -> None:
        with self._user_action():
            if entry := self.table.chosen:
                self.store.remove(entry)

    def _on_retry(self) -> None:
        with self._user_action():
            self.scoring.prepare_worker()
            self.scoring.retry()
