"""The labels and the legend of one slice view.

They are actors of the module's own: Data Probe rewrites the corner annotations, and a markup's label
would cover the nodule.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _

from NoduleClassifierLib.core.finding import Finding
from NoduleClassifierLib.core.volume import Array
from NoduleClassifierLib.reports.colors import probability_color
from NoduleClassifierLib.reports.text import percent
from NoduleClassifierUi.nodes import to_ras

_GAP_PX = 12
_LEGEND_PX = 84
_AXIAL_COSINE = 0.98
_LONGEST_NAME = 28


class ViewLabels:
    def __init__(self, slice_widget: Any) -> None:
        self.slice_node = slice_widget.mrmlSliceNode()
        self._view = slice_widget.sliceView()
        self._renderer = self._view.renderWindow().GetRenderers().GetFirstRenderer()
        self._legend = _legend()
        self._actors: list[Any] = []

    def show(self, findings: Sequence[Finding]) -> None:
        """Label the findings that the view cuts through."""
        for actor in self._actors:
            self._renderer.RemoveViewProp(actor)
        self._actors = [label for finding in findings if (label := self._label(finding))]
        if any(finding.slices for finding in findings):
            width, height, _depth = self.slice_node.GetDimensions()
            self._legend.SetPosition(1 - _LEGEND_PX / max(width, _LEGEND_PX), 0.3)
            self._legend.SetPosition2(
                (_LEGEND_PX - _GAP_PX) / max(width, _LEGEND_PX), min(0.45, 240 / max(height, 1))
            )
            self._actors.append(self._legend)
        for actor in self._actors:
            self._renderer.AddViewProp(actor)
        self._view.scheduleRender()

    def _label(self, finding: Finding) -> Any:
        assert finding.outline and finding.probability is not None
        ras_to_view = np.linalg.inv(slicer.util.arrayFromVTKMatrix(self.slice_node.GetXYToRAS()))
        corners = to_ras(finding.outline.grid.corners()) @ ras_to_view[:3, :3].T + ras_to_view[:3, 3]
        low, high = corners.min(0), corners.max(0)
        view = np.array(self.slice_node.GetDimensions()[:2])
        if not low[2] <= 0 < high[2] or (high[:2] < 0).any() or (low[:2] > view).any():
            return None
        name = (
            finding.name if len(finding.name) <= _LONGEST_NAME else finding.name[: _LONGEST_NAME - 3] + "..."
        )
        lines = [f"{name}: {percent(finding.probability)}"]
        if (probability := self._slice_probability(finding)) is not None:
            lines.append(_("This slice: {probability}").format(probability=percent(probability)))
        actor = vtk.vtkTextActor()
        # VTK reads text between dollar signs as mathematics, and a bar as a column break.
        actor.SetInput("\n".join(lines).replace("$", r"\$").replace("|", r"\|"))
        _style(actor.GetTextProperty(), 15)
        size = [0.0, 0.0]
        actor.GetSize(self._renderer, size)
        actor.SetPosition(*_beside(low[:2], high[:2], np.array(size), view - (_LEGEND_PX, 0)))
        return actor

    def _slice_probability(self, finding: Finding) -> float | None:
        assert finding.outline
        plane = slicer.util.arrayFromVTKMatrix(self.slice_node.GetSliceToRAS())
        normal, origin = plane[:3, 2], plane[:3, 3]
        if abs(normal[2]) < _AXIAL_COSINE:
            return None
        center = to_ras(finding.outline.grid.corners().mean(0))
        z = center[2] + (origin - center) @ normal / normal[2]
        reach = finding.outline.grid.spacing[0] / 2
        return next(
            (own.probability for own in finding.slices if -reach <= z - own.position_mm < reach), None
        )


def _beside(low: Array, high: Array, size: Array, room: Array) -> Array:
    """The lower left corner of a label to the right of a box, or else left of it, above or below."""
    centered = np.clip((low + high - size) / 2, 0, np.maximum(room - size, 0))
    places = [
        np.array([high[0] + _GAP_PX, centered[1]]),
        np.array([low[0] - _GAP_PX - size[0], centered[1]]),
        np.array([centered[0], high[1] + _GAP_PX]),
        np.array([centered[0], low[1] - _GAP_PX - size[1]]),
    ]
    fitting = (place for place in places if (place >= 0).all() and (place + size <= room).all())
    return next(fitting, np.full(2, _GAP_PX))


def _style(text: Any, size: int) -> None:
    text.SetFontSize(size)
    text.SetColor(1, 1, 1)
    text.SetBackgroundColor(0, 0, 0)
    text.SetBackgroundOpacity(0.65)
    text.ShadowOff()
    text.BoldOff()
    text.ItalicOff()


def _legend() -> Any:
    table = vtk.vtkLookupTable()
    table.SetNumberOfTableValues(101)
    table.SetTableRange(0, 100)
    for n, color in enumerate(probability_color(np.linspace(0, 1, 101))):
        table.SetTableValue(n, *color, 1)
    legend = vtk.vtkScalarBarActor()
    legend.SetLookupTable(table)
    legend.SetTitle(_("Slice\nmalignancy"))
    legend.SetLabelFormat("{:.0f}%")
    legend.SetNumberOfLabels(3)
    legend.SetBarRatio(0.22)
    legend.SetVerticalTitleSeparation(12)
    legend.UnconstrainedFontSizeOn()
    legend.SetTextPad(3)
    _style(legend.GetTitleTextProperty(), 12)
    _style(legend.GetLabelTextProperty(), 12)
    return legend
