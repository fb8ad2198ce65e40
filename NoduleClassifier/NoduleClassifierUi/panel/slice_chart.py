"""The chosen nodule's slices as bars. A table takes clicks without a Qt subclass."""

from typing import Any

import qt
from slicer.i18n import tr as _

from NoduleClassifierLib.core.finding import Finding, SliceScore
from NoduleClassifierLib.reports.pictures.colors import as_hex, probability_color
from NoduleClassifierLib.reports.text import percent
from NoduleClassifierUi.scene.nodes import Node, view_to_lps, views_showing
from NoduleClassifierUi.views.labels import slice_in_view
from NoduleClassifierUi.views.navigation import show_slice

_LOWEST_BAR, _EDGE = 0.03, 0.001  # shares of the height


class SliceChart:
    def __init__(self, ui: Any) -> None:
        self.ui = ui
        self.current: SliceScore | None = None
        self._ct: Node = None
        self._finding: Finding | None = None
        self._drawn: object = None
        for header in (ui.sliceChart.horizontalHeader(), ui.sliceChart.verticalHeader()):
            header.minimumSectionSize = 1
            header.setSectionResizeMode(qt.QHeaderView.Stretch)
        ui.sliceChart.connect("cellClicked(int,int)", self._on_click)

    def show(self, ct: Node, finding: Finding | None) -> None:
        self._ct, self._finding = ct, finding
        self.follow_views()

    def follow_views(self) -> None:
        finding = self._finding
        slices = finding.slices if finding else ()
        in_views = (slice_in_view(finding, view_to_lps(view)) for view in views_showing(self._ct) if finding)
        self.current = next(filter(None, in_views), None)
        if self._drawn == (slices, self.current):
            return
        self._drawn = slices, self.current
        self.ui.chartBox.visible = bool(slices)
        self.ui.sliceChart.columnCount = len(slices)
        for column, score in enumerate(slices):
            bar = qt.QTableWidgetItem("")
            bar.setBackground(_bar(score.probability))
            bar.setToolTip(_describe(score))
            self.ui.sliceChart.setItem(0, column, bar)
        self._point_at(slices.index(self.current) if self.current else None)
        self.ui.sliceLabel.text = _describe(self.current) if self.current else _("Click a bar to go there")

    def _point_at(self, column: int | None) -> None:
        """With an arrowhead under the chart, which cannot be taken for a bar."""
        self.ui.sliceMark.text = "" if column is None else "\N{BLACK UP-POINTING TRIANGLE}"
        if column is not None:
            share = (column + 0.5) / self.ui.sliceChart.columnCount
            self.ui.markRow.layout().setStretch(0, round(1000 * share))
            self.ui.markRow.layout().setStretch(2, round(1000 * (1 - share)))

    def _on_click(self, row: int, column: int) -> None:
        if self._finding:
            show_slice(self._finding, self._finding.slices[column].position_mm)


def _describe(score: SliceScore) -> str:
    return _("Slice at {position} mm: {probability}").format(
        position=f"{score.position_mm:.1f}", probability=percent(score.probability)
    )


def _bar(probability: float) -> Any:
    top = 1 - max(probability, _LOWEST_BAR) * (1 - 2 * _EDGE)
    gradient = qt.QLinearGradient(0, 0, 0, 1)
    gradient.setCoordinateMode(qt.QGradient.ObjectBoundingMode)
    for start, stop, color in (0, top, "#ffffff"), (top, 1, as_hex(probability_color(probability))):
        for place in (start, stop - _EDGE):
            gradient.setColorAt(place, qt.QColor(color))
    return qt.QBrush(gradient)
