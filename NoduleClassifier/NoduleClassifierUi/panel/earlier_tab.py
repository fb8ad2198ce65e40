"""The tab that pairs the chosen nodule with its counterpart on an earlier CT."""

from dataclasses import replace
from typing import Any

import qt
from slicer.i18n import tr as _

from NoduleClassifierLib.core.finding import Match
from NoduleClassifierLib.reports.pictures.growth_chart import growth_chart
from NoduleClassifierLib.reports.text import describe_match, summary_cells
from NoduleClassifierUi.panel.wording import for_the_panel
from NoduleClassifierUi.scene.entries import Entry
from NoduleClassifierUi.scene.store import SceneStore


class EarlierTab:
    def __init__(self, ui: Any, store: SceneStore) -> None:
        self.ui, self._store = ui, store
        self._entry: Entry | None = None
        self._listed: dict[str, str] = {}
        ui.pairSelector.connect("currentIndexChanged(int)", self._on_pair)
        ui.sameNoduleButton.connect("clicked()", self._on_same_nodule)
        ui.samePatientBox.connect("clicked(bool)", self._on_same_patient)
        ui.daysField.connect("valueChanged(int)", self._on_days)

    def show(self, entry: Entry | None) -> None:
        self._entry = None  # the signals that follow are not the reader's
        finding = entry and entry.finding
        earlier = finding and finding.facts.earlier
        pair, days = (entry.note.pair, earlier.days if earlier else entry.note.days) if entry else ("", None)
        choices = {"": _("not paired")} | {
            other.mark.key: f"{ct.GetName()}: {other.name}, {summary_cells(other.finding)[0]}"
            + (f", {other.finding.side}" if other.finding.side else "")
            for ct, others in self._store.entries_by_ct.items()
            for other in others
            if self._store.ct not in (None, ct) and other.finding and other.finding.size
        }
        if len(choices) == 1:
            hint = _(
                "Load this patient's earlier CT with its nodules, or mark them there. "
                "Then choose the present CT, and press 'Follow up'."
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
        self.ui.pairHint.text = hint or (describe_match(finding) if finding else "")
        self.ui.sameNoduleButton.visible = bool(
            earlier and finding and finding.size and finding.match is Match.DOUBTFUL
        )
        self._show_chart(growth_chart(finding) if finding else "")
        self._entry = entry

    def _show_chart(self, svg: str) -> None:
        self.ui.growthChart.visible = bool(svg)
        if svg:
            picture = qt.QPixmap()
            picture.loadFromData(qt.QByteArray(svg.encode()))
            self.ui.growthChart.setPixmap(picture)

    def _on_pair(self) -> None:
        """An earlier nodule has one counterpart. A mark that only stood in for it goes."""
        if not (entry := self._entry):
            return
        pair, reading = self.ui.pairSelector.currentData, self._store.open_reading()
        for other in [other for other in self._store.entries if pair and other.note.pair == pair]:
            if other.note.sighting and other.finding and not other.finding.size:
                reading.remove(other.mark.source)
            else:
                reading.note(other.mark.key, pair="", sighting=None)
        days = None if entry.note.pair else entry.note.days  # those of another pair may be of another CT
        self._store.note(entry, pair=pair, days=days, sighting=None, same_patient=False)

    def _on_same_nodule(self) -> None:
        if (entry := self._entry) and entry.note.sighting:
            self._store.note(entry, sighting=replace(entry.note.sighting, match=Match.FOUND))

    def _on_same_patient(self, is_stated: bool) -> None:
        if self._entry:
            self._store.note(self._entry, same_patient=is_stated)

    def _on_days(self, days: int) -> None:
        """After a follow-up, they hold for all its nodules."""
        if not (entry := self._entry):
            return
        reading = self._store.open_reading()
        if (follow_up := reading.follow_up) and entry.earlier_ct is reading.earlier_ct:
            reading.set_follow_up(reading.earlier_ct, replace(follow_up, days=days or None))
            days = 0
        self._store.note(entry, days=days or None)
