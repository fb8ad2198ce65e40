"""Where the results go: a folder, the clipboard, or the scene."""

from pathlib import Path
from typing import Any

import qt
from slicer.i18n import tr as _

from NoduleClassifierLib.reports.dictation import dictation
from NoduleClassifierUi.panel.facts_tabs import UserAction
from NoduleClassifierUi.scene.result_nodes import add_results
from NoduleClassifierUi.scene.store import SceneStore
from NoduleClassifierUi.worker.exam_jobs import export_job
from NoduleClassifierUi.worker.scoring import Scoring


class OutputRow:
    def __init__(
        self, ui: Any, parent: Any, store: SceneStore, scoring: Scoring, user_action: UserAction
    ) -> None:
        self.ui, self._parent, self._store, self._scoring = ui, parent, store, scoring
        self._user_action = user_action
        ui.exportButton.connect("clicked()", self._on_export)
        ui.copyButton.connect("clicked()", self._on_copy)
        ui.toSceneButton.connect("clicked()", self._on_to_scene)

    def show(self) -> None:
        store = self._store
        for button in (self.ui.exportButton, self.ui.copyButton, self.ui.toSceneButton):
            button.enabled = store.case is not None and bool(store.entries or store.patient.no_nodules)

    def _on_export(self) -> None:
        if parent := qt.QFileDialog.getExistingDirectory(self._parent, _("Export into a new folder within")):
            with self._user_action():
                self._scoring.prepare_worker()
                identify, to_database = self.ui.identifyBox.checked, self.ui.databaseBox.checked
                self._scoring.start(
                    export_job(self._store, Path(parent), identify=identify, to_database=to_database)
                )

    def _on_copy(self) -> None:
        with self._user_action():
            qt.QApplication.clipboard().setText(dictation(self._store.finished_case()))

    def _on_to_scene(self) -> None:
        with self._user_action():
            add_results(self._store.ct, self._store.finished_case())
