"""The list of nodules, and which of them is chosen."""

import html
from collections.abc import Callable
from typing import Any

import qt
from slicer.i18n import tr as _

from NoduleClassifierLib.core.finding import Finding
from NoduleClassifierLib.reports.advice import short_advice
from NoduleClassifierLib.reports.pictures.colors import SUGGESTION_TEXT_COLOR, as_hex
from NoduleClassifierLib.reports.text import short_change, summary_cells
from NoduleClassifierUi.scene.entries import Entry
from NoduleClassifierUi.scene.store import SceneStore
from NoduleClassifierUi.views.navigation import centre_views_on

_PLACE, _VOLUME, _CHANGE, _CATEGORY = 1, 3, 6, 7
_OPTIONAL_COLUMNS = (_PLACE, _CHANGE, _CATEGORY)


class NoduleTable:
    def __init__(self, ui: Any, store: SceneStore, on_chosen: Callable[[], None]) -> None:
        self.ui, self._store, self._on_chosen = ui, store, on_chosen
        self._keys: list[str] = []
        self._rows: list[tuple[tuple[str, ...], bool]] = []  # as they are shown
        self._chosen: str | None = None
        self._to_reveal: str | None = None
        ui.noduleTable.horizontalHeader().setSectionResizeMode(qt.QHeaderView.ResizeToContents)
        ui.noduleTable.horizontalHeader().setSectionResizeMode(0, qt.QHeaderView.Stretch)
        ui.noduleTable.connect("itemSelectionChanged()", self._on_picked)
        ui.noduleTable.connect("cellClicked(int,int)", self._on_picked)  # the same row again jumps back
        ui.noduleTable.connect("cellChanged(int,int)", self._on_renamed)
        ui.renameButton.connect("clicked()", self._start_renaming)

    @property
    def chosen(self) -> Entry | None:
        return next((entry for entry in self._store.entries if entry.mark.key == self._chosen), None)

    def reveal(self, key: str) -> None:
        """Choose a nodule, and centre the views on it once it has an outline."""
        self._chosen = self._to_reveal = key
        self._keys = [entry.mark.key for entry in self._store.entries]

    def refresh(self) -> None:
        entries, table = self._store.entries, self.ui.noduleTable
        keys = [entry.mark.key for entry in entries]
        new = [key for key in keys if key not in self._keys]
        if new or self._chosen not in keys:
            self._chosen = next(iter(new or keys), None)
        self._keys = keys
        table.blockSignals(True)
        table.rowCount = len(entries)
        cells = _cells(self._store)
        for column in _OPTIONAL_COLUMNS:
            table.setColumnHidden(column, not any(row[column] for row in cells))
        table.setColumnHidden(_VOLUME, any(row[_CHANGE] or row[_CATEGORY] for row in cells))  # for room
        before, self._rows = (
            self._rows,
            [(texts, entry.note.is_unconfirmed) for texts, entry in zip(cells, entries, strict=True)],
        )
        for row, entry in enumerate(entries):
            if before[row : row + 1] == [self._rows[row]]:
                continue
            for column, text in enumerate(cells[row]):
                # Cells that stay the same are left, so that typing a name goes on.
                if not (item := table.item(row, column)):
                    item = qt.QTableWidgetItem(text)
                    if column:
                        item.setFlags(qt.Qt.ItemIsEnabled | qt.Qt.ItemIsSelectable)
                    table.setItem(row, column, item)
                elif item.text() != text:
                    item.setText(text)
                item.setToolTip(html.escape(text))
                item.setForeground(
                    qt.QBrush(qt.QColor(as_hex(SUGGESTION_TEXT_COLOR)))
                    if entry.note.is_unconfirmed
                    else qt.QBrush()
                )
        if table.currentRow() != (row := keys.index(self._chosen) if self._chosen else -1):
            table.setCurrentCell(row, 0)
        table.blockSignals(False)
        if self.chosen and self.chosen.finding and self._chosen == self._to_reveal:
            self._to_reveal = None
            centre_views_on(self.chosen.finding)

    def _on_picked(self) -> None:
        if (row := self.ui.noduleTable.currentRow()) >= 0:
            self.reveal(self._keys[row])
            self._on_chosen()

    def _start_renaming(self) -> None:
        table = self.ui.noduleTable
        table.editItem(table.item(table.currentRow(), 0))

    def _on_renamed(self, row: int, column: int) -> None:
        entry, name = self._store.entries[row], " ".join(self.ui.noduleTable.item(row, 0).text().split())
        self._rows = []  # the cell no longer shows what it was given
        if entry.mark.source.is_own and name:
            entry.mark.source.node.SetName(name)
        self._store.note(entry, name="" if entry.mark.source.is_own else name)


def _cells(store: SceneStore) -> list[tuple[str, ...]]:
    """The case has a finding for each entry that has one."""
    nodules, rows = iter(store.assessment.nodules), list[tuple[str, ...]]()
    for entry in store.entries:
        if not (finding := entry.finding):
            rows.append(
                (
                    entry.name,
                    "",
                    "",
                    "",
                    "",
                    "\N{HORIZONTAL ELLIPSIS}" if entry.waiting else _("no result"),
                    "",
                    "",
                )
            )
            continue
        nodule, (size, volume, kind, chance) = next(nodules, None), summary_cells(finding)
        advice = nodule.guideline if nodule and store.assessment.exam else None
        category = (
            short_advice(advice)
            .replace("provisional ", "?")
            .replace("at least ", "\N{GREATER-THAN OR EQUAL TO}")
            .replace(" or ", "/")
            if advice
            else ""
        )
        change = short_change(finding, nodule)
        rows.append(
            (
                entry.name,
                _short_place(finding),
                size,
                volume,
                kind.replace(" (predicted)", "?"),
                "" if chance == change else chance,
                change,
                category + "*" * bool(advice and advice.borderline),
            )
        )
    return rows


def _short_place(finding: Finding) -> str:
    """Such as RUL, for the right upper lobe."""
    side, lobe = (finding.side or "")[:1].upper(), finding.facts.lobe
    return f"{side}{lobe[0].upper()}L" if lobe else side
