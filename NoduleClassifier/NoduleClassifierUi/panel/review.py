"""Reviewing the finder's suggestions: accept, dismiss, show more or fewer, or say that there is no nodule."""

from dataclasses import replace
from typing import Any

import qt
from slicer.i18n import tr as _

from NoduleClassifierLib.core.errors import Status
from NoduleClassifierUi.panel.facts_tabs import UserAction
from NoduleClassifierUi.panel.nodule_table import NoduleTable
from NoduleClassifierUi.scene.entries import Entry
from NoduleClassifierUi.scene.store import SceneStore
from NoduleClassifierUi.scene.suggestions import accept
from NoduleClassifierUi.worker.scoring import Scoring


class Review:
    def __init__(
        self, ui: Any, store: SceneStore, scoring: Scoring, table: NoduleTable, user_action: UserAction
    ) -> None:
        self.ui, self._store, self._scoring, self._table, self._user_action = (
            ui,
            store,
            scoring,
            table,
            user_action,
        )
        self._was_searching = False
        ui.acceptButton.setShortcut(qt.QKeySequence("A"))
        ui.dismissButton.setShortcut(qt.QKeySequence("D"))
        ui.acceptButton.connect("clicked()", lambda: self._decide(is_nodule=True))
        ui.dismissButton.connect("clicked()", lambda: self._decide(is_nodule=False))
        ui.moreSlider.connect("valueChanged(int)", self._on_slider)
        ui.clearBox.connect("clicked(bool)", self._on_clear)

    def follow_search(self) -> None:
        """Go to the first suggestion once a search has ended."""
        has_ended = self._was_searching and not self._scoring.is_searching
        self._was_searching = self._scoring.is_searching
        if has_ended and (waiting := self._suggestions()):
            self._table.reveal(waiting[0].mark.key)

    def show(self, entry: Entry | None) -> None:
        ui, store, left = self.ui, self._store, len(self._suggestions())
        min_score = store.reading.min_score if store.reading else None
        ui.reviewRow.visible = min_score is not None
        ui.acceptButton.enabled = ui.dismissButton.enabled = bool(entry and entry.note.is_unconfirmed)
        ui.moreSlider.blockSignals(True)
        ui.moreSlider.value = round((1 - (min_score or 0)) * ui.moreSlider.maximum)
        ui.moreSlider.blockSignals(False)
        ui.clearBox.checked = bool(store.patient.no_nodules)
        ui.clearBox.visible = ui.clearBox.checked or (
            store.ct is not None
            and all(entry.finding and entry.finding.status is Status.GONE for entry in store.entries)
        )
        text = (
            _("Suggestions to review: {count}.").format(count=left)
            if left
            else _("No suggestion is left. A search can miss nodules, so read the scan yourself.")
        )
        ui.reviewLabel.text = text if min_score is not None else ""
        ui.reviewLabel.visible = bool(ui.reviewLabel.text) and not self._scoring.is_searching

    def _suggestions(self) -> list[Entry]:
        return [entry for entry in self._store.entries if entry.note.is_unconfirmed]

    def _decide(self, *, is_nodule: bool) -> None:
        with self._user_action():
            if not ((entry := self._table.chosen) and entry.note.is_unconfirmed):
                return
            keys = [other.mark.key for other in self._suggestions()]
            place = keys.index(entry.mark.key)
            if is_nodule:
                accept(self._store, entry)
            else:
                self._store.remove(entry)
            if following := keys[place + 1 :] + keys[:place]:
                self._table.reveal(following[0])

    def _on_slider(self, step: int) -> None:
        with self._user_action():
            self._store.open_reading().min_score = round(1 - step / self.ui.moreSlider.maximum, 2)
            self._store.rescan()

    def _on_clear(self, is_clear: bool) -> None:
        with self._user_action():
            self._scoring.begin_case()
            self._store.set_patient(replace(self._store.patient, no_nodules=is_clear or None))
