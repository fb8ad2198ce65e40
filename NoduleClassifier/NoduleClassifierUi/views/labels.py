"""A nodule's label, and the legend of the colours.

They are actors of the module's own: Data Probe rewrites the corner annotations, and a markup's label
would cover the nodule.
"""

from typing import Any

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _

from NoduleClassifierLib.core.finding import Finding, SliceScore
from NoduleClassifierLib.core.volume import Array
from NoduleClassifierLib.reports.pictures.colors import probability_color
from NoduleClassifierLib.reports.text import percent

_GAP_PX = 12
_LEGEND_PX = np.array([84, 240])
_PLAIN_DPI = 72  # text grows with a dense screen's
_AXIAL_COSINE = 0.98
_LONGEST_NAME = 28


def label_actor(finding: Finding, view_to_lps: Array) -> Any:
    name = finding.name if len(finding.name) <= _LONGEST_NAME else finding.name[: _LONGEST_NAME - 3] + "..."
    lines = [name if finding.probability is None else f"{name}: {percent(finding.probability)}"]
    if finding.is_unconfirmed:
        lines = [f"{name}?"]
    elif score := slice_in_view(finding, view_to_lps):
        lines.append(_("This slice: {probability}").format(probability=percent(score.probability)))
    actor = vtk.vtkTextActor()
    # VTK reads text between dollar signs as mathematics, and a bar as a column break.
    actor.SetInput("\n".join(lines).replace("$", r"\$").replace("|", "\N{BROKEN BAR}"))
    _style(actor.GetTextProperty(), 15)
    return actor


def place_beside(label: Any, renderer: Any, low: Array, high: Array, view: Array) -> None:
    """Right of a box, or else left of it, above or below; in a corner if the box fills the view."""
    measured = [0.0, 0.0]
    label.GetSize(renderer, measured)
    size, room = np.array(measured), view - (_legend_size(renderer)[0], 0)
    x, y = np.clip((low + high - size) / 2, 0, np.maximum(room - size, 0))
    before, after = low - _GAP_PX - size, high + _GAP_PX
    places = np.array([(after[0], y), (before[0], y), (x, after[1]), (x, before[1])])
    fitting = (place for place in places if (place >= 0).all() and (place + size <= room).all())
    label.SetPosition(*next(fitting, (_GAP_PX, _GAP_PX)))


def legend_actor() -> Any:
    table = vtk.vtkLookupTable()
    table.SetNumberOfTableValues(101)
    table.SetTableRange(0, 100)
    for n, color in enumerate(probability_color(np.linspace(0, 1, 101))):
        table.SetTableValue(n, *color, 1)
    legend = vtk.vtkScalarBarActor()
    legend.SetLookupTable(table)
    legend.SetTitle(_("Suspicion\nby slice"))
    legend.SetLabelFormat("{:.0f}%")
    legend.SetNumberOfLabels(3)
    legend.SetBarRatio(0.22)
    legend.SetVerticalTitleSeparation(12)
    legend.UnconstrainedFontSizeOn()
    legend.SetTextPad(3)
    _style(legend.GetTitleTextProperty(), 12)
    _style(legend.GetLabelTextProperty(), 12)
    return legend


def place_legend(legend: Any, renderer: Any, view: Array) -> None:
    wide, tall = _legend_size(renderer)
    width, height = np.maximum(view, wide)
    legend.SetPosition(1 - wide / width, 0.3)
    legend.SetPosition2((wide - _GAP_PX) / width, min(0.45, tall / height))


def _legend_size(renderer: Any) -> Array:
    return _LEGEND_PX * renderer.GetRenderWindow().GetDPI() / _PLAIN_DPI


def slice_in_view(finding: Finding, view_to_lps: Array) -> SliceScore | None:
    """Only axial views show one."""
    if not finding.outline or not np.linalg.det(view_to_lps):
        return None
    normal, origin = view_to_lps[:3, 2] / np.linalg.norm(view_to_lps[:3, 2]), view_to_lps[:3, 3]
    if abs(normal[2]) < _AXIAL_COSINE:
        return None
    center = finding.outline.grid.corners().mean(0)
    z = center[2] + (origin - center) @ normal / normal[2]
    reach = finding.outline.grid.spacing[0] / 2
    return next((score for score in finding.slices if -reach <= z - score.position_mm < reach), None)


def _style(text: Any, size: int) -> None:
    text.SetFontSize(size)
    text.SetColor(1, 1, 1)
    text.SetBackgroundColor(0, 0, 0)
    text.SetBackgroundOpacity(0.65)
    text.ShadowOff()
    text.BoldOff()
    text.ItalicOff()
    slicer.app.applicationLogic().UseCustomFontFile(text)  # VTK's own has no Chinese or Japanese
