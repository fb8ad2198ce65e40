"""Findings drawn over their CT, in every slice view that shows it and in no other."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import slicer
import vtk

from NoduleClassifierLib.core.finding import Finding
from NoduleClassifierLib.reports.pictures.solid_core import core_mm_of, solid_core
from NoduleClassifierUi.scene.nodes import Node, read_ct, shows, view_to_lps
from NoduleClassifierUi.views.labels import label_actor, legend_actor, place_beside, place_legend
from NoduleClassifierUi.views.tint import Drawing, tint_actor


class Overlay(slicer.util.VTKObservationMixin):
    """It adds nothing to the scene, and leaves the views' layers to the user."""

    def __init__(self, on_view_change: Callable[[], None]) -> None:
        super().__init__()
        self._after_view_change, self._fill = on_view_change, 0.0
        self._drawings: dict[Node, list[Drawing]] = {}
        self._views: dict[str, _ViewOverlay] = {}
        self._layout = slicer.app.layoutManager()  # there is none without a main window
        if self._layout:
            self._layout.connect("layoutChanged(int)", self._draw_all)

    def show(self, findings: Mapping[Node, Sequence[Finding]], fill: float) -> None:
        """By their CT."""
        cores = {_core_key(old.finding): old.core for drawings in self._drawings.values() for old in drawings}
        self._fill, self._drawings = (
            fill,
            {
                ct: [
                    Drawing(
                        found,
                        cores[key] if (key := _core_key(found)) in cores else solid_core(found, read_ct(ct)),
                    )
                    for found in of_ct
                ]
                for ct, of_ct in findings.items()
            },
        )
        self._draw_all()

    def close(self) -> None:
        self.show({}, 0)
        self.removeObservers()
        if self._layout:
            self._layout.disconnect("layoutChanged(int)", self._draw_all)

    def _draw_all(self) -> None:
        self.removeObservers()
        for name in self._layout.sliceViewNames() if self._layout else ():
            widget = self._layout.sliceWidget(name)
            for node in (widget.mrmlSliceNode(), widget.mrmlSliceCompositeNode()):
                self.addObserver(node, vtk.vtkCommand.ModifiedEvent, self._on_view_change)
            self._draw(name)

    def _on_view_change(self, node: Node, event: str) -> None:
        self._draw(node.GetLayoutName())
        self._after_view_change()

    def _draw(self, name: str) -> None:
        if widget := self._layout.sliceWidget(name):
            if name not in self._views:
                self._views[name] = _ViewOverlay()
            shown = (drawings for ct, drawings in self._drawings.items() if shows(widget.sliceLogic(), ct))
            self._views[name].draw(widget, next(shown, []), self._fill)


def _core_key(finding: Finding) -> object:
    return finding.fingerprint, core_mm_of(finding)


class _ViewOverlay:
    def __init__(self) -> None:
        self._legend = legend_actor()
        self._actors: list[Any] = []
        self._made: dict[object, tuple[Any, Any]] = {}  # a tint and a label, by all that they show

    def draw(self, widget: Any, drawings: Sequence[Drawing], fill: float) -> None:
        if not drawings and not self._actors:
            return
        renderer = widget.sliceView().renderWindow().GetRenderers().GetFirstRenderer()
        to_lps, view = (
            view_to_lps(widget.mrmlSliceNode()),
            np.array(widget.mrmlSliceNode().GetDimensions()[:2]),
        )
        known, self._made = self._made, {}
        for drawing in drawings if np.linalg.det(to_lps) else ():
            finding = drawing.finding
            assert finding.outline
            corners = np.linalg.solve(to_lps[:3, :3], (finding.outline.grid.corners() - to_lps[:3, 3]).T).T
            low, high = np.maximum(corners.min(0)[:2], 0), np.minimum(corners.max(0)[:2], view)
            if corners[:, 2].min() <= 0 < corners[:, 2].max() and (low < high).all():
                key = (
                    _core_key(finding),
                    finding.name,
                    finding.is_unconfirmed,
                    fill,
                    to_lps.tobytes(),
                    view.tobytes(),
                )
                if key not in known:
                    known[key] = tint_actor(drawing, to_lps, low, high, fill), label_actor(finding, to_lps)
                    place_beside(known[key][1], renderer, low, high, view)
                self._made[key] = known[key]
        actors = [pair[n] for n in (0, 1) for pair in self._made.values()]
        if any(drawing.finding.slices for drawing in drawings):
            place_legend(self._legend, renderer, view)
            actors.append(self._legend)
        if actors != self._actors:
            for actor in self._actors:
                renderer.RemoveViewProp(actor)
            for actor in actors:
                renderer.AddViewProp(actor)
            self._actors = actors
            widget.sliceView().scheduleRender()
