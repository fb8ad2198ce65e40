"""The chosen nodule's long and short axis, as lines that the reader can drag."""

from dataclasses import replace

import numpy as np
import slicer
from slicer.i18n import tr as _

from NoduleClassifierLib.core.facts import LENGTHS_MM
from NoduleClassifierLib.core.measurements import AxisEnds, as_axes
from NoduleClassifierLib.reports.pictures.colors import AXIS_COLOR
from NoduleClassifierUi.scene.entries import Entry
from NoduleClassifierUi.scene.nodes import Node, add_helper, to_lps, to_ras, views_showing
from NoduleClassifierUi.scene.store import SceneStore


class Axes(slicer.util.VTKObservationMixin):
    def __init__(self, store: SceneStore) -> None:
        super().__init__()
        self._store = store
        self._entry: Entry | None = None
        self._shown: tuple[AxisEnds, AxisEnds] | None = None
        self.lines: list[Node] = []

    def show(self, entry: Entry | None) -> None:
        self._entry = entry
        axes = entry.finding.size.axes if entry and entry.finding and entry.finding.size else None
        if not all(map(slicer.mrmlScene.IsNodePresent, self.lines)):
            self.close()
        if axes and not self.lines:
            self._add_lines()
        if axes and axes != self._shown:
            for line, ends in zip(self.lines, axes, strict=True):
                for n, end in enumerate(to_ras(ends).tolist()):
                    line.SetNthControlPointPosition(n, *end)
        self._shown = axes
        self.follow_views()

    def follow_views(self) -> None:
        views = [view.GetID() for view in views_showing(self._store.ct)]
        for display in (line.GetDisplayNode() for line in self.lines if line.GetScene()):
            if list(display.GetViewNodeIDs()) != views:
                display.SetViewNodeIDs(views)
            display.SetVisibility(bool(self._shown and views))  # no views would mean all

    def close(self) -> None:
        self.removeObservers()
        for line in filter(slicer.mrmlScene.IsNodePresent, self.lines):
            slicer.mrmlScene.RemoveNode(line)
        self.lines, self._shown = [], None

    def _add_lines(self) -> None:
        """Slicer makes each new markup the one to place, which would take the reader's next click."""
        selection = slicer.app.applicationLogic().GetSelectionNode()
        kind, node_id = selection.GetActivePlaceNodeClassName(), selection.GetActivePlaceNodeID()
        self.lines = [self._new_line(name) for name in (_("Long axis"), _("Short axis"))]
        selection.SetReferenceActivePlaceNodeClassName(kind)
        selection.SetActivePlaceNodeID(node_id)

    def _new_line(self, name: str) -> Node:
        line = add_helper(slicer.vtkMRMLMarkupsLineNode(), slicer.vtkMRMLMarkupsDisplayNode(), name)
        for end in ((0, 0, 0), (1, 0, 0)):
            line.AddControlPoint(end)
        line.SetFixedNumberOfControlPoints(True)
        display = line.GetDisplayNode()
        display.SetPropertiesLabelVisibility(False)
        display.SetPointLabelsVisibility(False)
        display.SetSelectedColor(AXIS_COLOR)
        display.SetGlyphScale(1.2)
        display.SetLineThickness(0.3)
        self.addObserver(line, line.PointEndInteractionEvent, self._on_dragged)
        return line

    def _on_dragged(self, line: Node, event: str) -> None:
        ends = to_lps([slicer.util.arrayFromMarkupsControlPoints(axis) for axis in self.lines]).round(3)
        if self._entry and self._shown and not np.allclose(ends, self._shown, rtol=0, atol=0.01):
            lengths = np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1).clip(*LENGTHS_MM)
            long, short = lengths.round(2).tolist()
            facts = replace(
                self._entry.note.facts, long_axis_mm=long, short_axis_mm=short, axes=as_axes(ends)
            )
            self._store.note(self._entry, facts=facts)
