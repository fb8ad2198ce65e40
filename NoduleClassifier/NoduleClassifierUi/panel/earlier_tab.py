"""The tab that pairs the chosen nodule with its counterpart on an earlier CT."""

from typing import Any

from slicer.i18n import tr as _

from NoduleClassifierLib.reports.text import summary_cells
from NoduleClassifierUi.scene.entries import Entry
from NoduleClassifierUi.scene.nodes import Node, are_different_patients
from NoduleClassifierUi.scene.store import Scoring


class EarlierTab:
    def __init__(self, ui: Any, scoring: Scoring) -> None:
        self.ui, self._scoring = ui, scoring
        self._entry: Entry | None = None
        self._listed: dict[str, str] = {}
        ui.pairSelector.connect("currentIndexChanged(int)", self._on_change)
        ui.daysField.connect("valueChanged(int)", self._on_change)

    def show(self, entry: Entry | None) -> None:
        self._entry = None  # the signals that follow are not the reader's
        pair, days = (entry.note.pair, entry.note.days) if entry else ("", None)
        choices = {"": _("not paired")} | {
            other.mark.key: f"{ct.GetName()}: {other.name}, {summary_cells(other.finding)[0]}"
            for ct, others in self._scoring.entries_by_ct.items()
            for other in others
            if self._is_comparable(ct) and other.finding and other.finding.size
        }
        if len(choices) == 1:
            hint = _(
                "Load this patient's earlier CT, choose it above and click the nodule there. "
                "Then come back here."
            )
        else:
            hint = _("Give the days between the two CTs.") if pair and not days else ""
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
        self.ui.pairHint.text = hint
        self._entry = entry

    def _is_comparable(self, ct: Node) -> bool:
        return self._scoring.ct not in (None, ct) and not are_different_patients(ct, self._scoring.ct)

    def _on_change(self) -> None:
        if self._entry:
            pair, days = self.ui.pairSelector.currentData, self.ui.daysField.value
            self._scoring.note(self._entry, pair=pair, days=days or None)
