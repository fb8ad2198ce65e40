"""The tab that pairs the chosen nodule with its counterpart on an earlier CT."""

from typing import Any

from slicer.i18n import tr as _

from NoduleClassifierLib.follow_up.pairing import days_between
from NoduleClassifierLib.reports.text import summary_cells
from NoduleClassifierUi.panel.wording import for_the_panel
from NoduleClassifierUi.scene.entries import Entry
from NoduleClassifierUi.scene.nodes import read_ct
from NoduleClassifierUi.scene.store import SceneStore


class EarlierTab:
    def __init__(self, ui: Any, store: SceneStore) -> None:
        self.ui, self._store = ui, store
        self._entry: Entry | None = None
        self._listed: dict[str, str] = {}
        ui.pairSelector.connect("currentIndexChanged(int)", self._on_change)
        ui.samePatientBox.connect("clicked(bool)", self._on_change)
        ui.daysField.connect("valueChanged(int)", self._on_change)

    def show(self, entry: Entry | None) -> None:
        self._entry = None  # the signals that follow are not the reader's
        pair, days = (entry.note.pair, entry.note.days) if entry else ("", None)
        choices = {"": _("not paired")} | {
            other.mark.key: f"{ct.GetName()}: {other.name}, {summary_cells(other.finding)[0]}"
            for ct, others in self._store.entries_by_ct.items()
            for other in others
            if self._store.ct not in (None, ct) and other.finding and other.finding.size
        }
        if len(choices) == 1:
            hint = _(
                "Load this patient's earlier CT, choose it above and click the nodule there. "
                "Then come back here."
            )
        else:
            hint = for_the_panel(entry.pair_problem) if entry else ""
        if pair not in choices:
            choices[pair] = _("without a result")
            hint = _("The paired nodule has changed or is gone. Choose its CT above to score it again.")
        if choices != self._listed:
            self._listed = choices
            self.ui.pairSelector.clear()
            for key, title in choices.items():
                self.ui.pairSelector.addItem(title, key)
        self.ui.pairSelector.currentIndex = list(choices).index(pair)
        if self.ui.daysField.value != (days or 0):
            self.ui.daysField.value = days or 0
        self.ui.pairSelector.enabled = self.ui.daysField.enabled = entry is not None
        self.ui.samePatientBox.checked = is_stated = bool(entry and entry.note.same_patient)
        self.ui.samePatientBox.visible = is_stated or bool(entry and "same_patient" in entry.pair_problem)
        self.ui.pairHint.text = hint
        self._entry = entry

    def _on_change(self) -> None:
        """A new pair takes its days from the headers, which a scene that is opened again may lack."""
        if entry := self._entry:
            pair, days = self.ui.pairSelector.currentData, self.ui.daysField.value
            is_same = pair == entry.note.pair
            days = days if is_same else self._days_by_headers(pair) or days
            same_patient = is_same and self.ui.samePatientBox.checked
            self._store.note(entry, pair=pair, days=days or None, same_patient=same_patient)

    def _days_by_headers(self, pair: str) -> int:
        for ct, others in self._store.entries_by_ct.items():
            if any(other.mark.key == pair and other.finding and other.finding.size for other in others):
                return max(days_between(read_ct(ct).headers, read_ct(self._store.ct).headers) or 0, 0)
        return 0
