"""The lower half of the panel: progress, the nodules, and the chosen nodule's slices."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import qt
import slicer
from slicer.i18n import tr as _

from NoduleClassifierLib.core.finding import SliceScore
from NoduleClassifierLib.reports.colors import probability_color
from NoduleClassifierLib.reports.text import describe_details, describe_probability, percent
from NoduleClassifierUi.nodes import to_ras
from NoduleClassifierUi.scoring import Entry, Scoring

_STAGES = ("", "outlining", "scoring")


class ResultsView:
    def __init__(self, ui: Any, scoring: Scoring) -> None:
        self.ui, self._scoring = ui, scoring
        self._keys: list[tuple[str, str]] = []
        self._chosen: tuple[str, str] | None = None
        self._slices: Sequence[SliceScore] = ()
        self._to_reveal: tuple[str, str] | None = None
        for table, on_pick in (
            (ui.noduleTable, self._on_nodule_picked),
            (ui.sliceTable, self._on_slice_picked),
        ):
            table.horizontalHeader().setSectionResizeMode(qt.QHeaderView.ResizeToContents)
            table.horizontalHeader().setSectionResizeMode(0, qt.QHeaderView.Stretch)
            table.connect("itemSelectionChanged()", on_pick)
            table.connect("cellClicked(int,int)", on_pick)  # picking the same row again jumps back

    @property
    def chosen(self) -> Entry | None:
        return next((entry for entry in self._scoring.entries if entry.mark.key == self._chosen), None)

    def refresh(self) -> None:
        entries = self._scoring.entries
        keys = [entry.mark.key for entry in entries]
        new = [key for key in keys if key not in self._keys]
        if new or self._chosen not in keys:
            self._chosen = next(iter(new or keys), None)
        self._keys = keys
        self.show_progress()
        _fill(
            self.ui.noduleTable,
            [_summary(entry) for entry in entries],
            keys.index(self._chosen) if self._chosen else -1,
        )
        self._show_chosen()
        if self.chosen and not self.chosen.waiting and self._chosen == self._to_reveal:
            self._to_reveal = None
            self._jump(None)

    def reveal(self, entry: Entry) -> None:
        """Choose a nodule, and centre the views on it once it has an outline."""
        self._chosen = self._to_reveal = entry.mark.key

    def show_progress(self) -> None:
        entries = self._scoring.entries
        done = sum(not entry.waiting for entry in entries)
        stage = _STAGES.index(self._scoring.stage)
        self.ui.progressRow.visible = done < len(entries)
        self.ui.progressBar.maximum = len(_STAGES) * max(len(entries), 1)
        self.ui.progressBar.value = len(_STAGES) * done + stage
        self.ui.progressBar.format = (_("Starting"), _("Outlining"), _("Scoring"))[
            stage
        ] + f" {done + 1}/{len(entries)}"
        self.ui.retryButton.visible = any(entry.failure for entry in entries)

    def _show_chosen(self) -> None:
        entry, case = self.chosen, self._scoring.case
        finding = entry.finding if entry else None
        self.ui.removeButton.enabled = entry is not None
        self.ui.noticeLabel.text = case.model.notice if case else ""
        self.ui.probabilityLabel.text = ""
        if finding and finding.probability is not None:
            self.ui.probabilityLabel.text = _("Malignancy probability: {probability}").format(
                probability=describe_probability(finding)
            )
        if entry:
            self.ui.detailsLabel.text = "\n".join(describe_details(finding)) if finding else entry.failure
        else:
            self.ui.detailsLabel.text = _("Press 'Click a nodule', then click inside one in a slice view.")
        slices = finding.slices[::-1] if finding else ()  # head first, as on a coronal view
        self.ui.sliceTable.visible = bool(slices)
        if slices != self._slices:
            self._slices = slices
            _fill(
                self.ui.sliceTable,
                [(f"{own.position_mm:.2f} mm", percent(own.probability)) for own in slices],
                -1,
            )
            for row, own in enumerate(slices):
                color = np.rint(255 * probability_color(own.probability)).astype(int).tolist()
                self.ui.sliceTable.item(row, 1).setData(qt.Qt.DecorationRole, qt.QColor(*color))

    def _on_nodule_picked(self) -> None:
        if (row := self.ui.noduleTable.currentRow()) >= 0:
            self._chosen = self._keys[row]
            self._show_chosen()
            self._jump(None)

    def _on_slice_picked(self) -> None:
        if (row := self.ui.sliceTable.currentRow()) >= 0:
            self._jump(self._slices[row].position_mm)

    def _jump(self, z: float | None) -> None:
        """To the chosen nodule's slice at `z`, or else to its largest one, centred."""
        outline = self.chosen.finding.outline if self.chosen and self.chosen.finding else None
        if outline is None:
            return
        grid = outline.grid
        if z is None:
            k = int(outline.voxels.sum(axis=(1, 2)).argmax())
        else:
            k = round((z - grid.to_lps([0, 0, 0])[2]) / grid.spacing[0])
        center = grid.to_lps([k, *np.argwhere(outline.voxels[k]).mean(0).round()])
        slicer.modules.markups.logic().JumpSlicesToLocation(*to_ras(center), z is None)


def _summary(entry: Entry) -> tuple[str, str, str]:
    finding = entry.finding
    if finding and (size := finding.measurements):
        length = ("\N{GREATER-THAN OR EQUAL TO} " if size.lower_bound else "") + f"{size.long_axis_mm:.1f} mm"
        return (
            entry.mark.name,
            length,
            _("none") if finding.probability is None else percent(finding.probability),
        )
    return entry.mark.name, "", "\N{HORIZONTAL ELLIPSIS}" if entry.waiting else _("no result")


def _fill(table: Any, rows: Sequence[Sequence[str]], chosen_row: int) -> None:
    table.blockSignals(True)
    table.rowCount = len(rows)
    for row, cells in enumerate(rows):
        for column, text in enumerate(cells):
            table.setItem(row, column, qt.QTableWidgetItem(text))
    table.setCurrentCell(chosen_row, 0)
    table.blockSignals(False)
