"""Findings drawn over their CT, in every slice view that shows it and in no other."""

from collections.abc import Sequence

import slicer
import vtk

from NoduleClassifierLib.core.finding import Finding, Fingerprint
from NoduleClassifierUi.labels import ViewLabels
from NoduleClassifierUi.nodes import Node
from NoduleClassifierUi.tint import add_tint


class Overlay(slicer.util.VTKObservationMixin):
    def __init__(self) -> None:
        super().__init__()
        self._ct: Node = None
        self._findings: list[Finding] = []
        self._tints: dict[Fingerprint | None, Node] = {}
        self._labels: dict[str, ViewLabels] = {}
        self._layout = slicer.app.layoutManager()  # there is none without a main window
        if self._layout:
            self._layout.connect("layoutChanged(int)", self._on_layout_change)

    def show(self, ct: Node, findings: Sequence[Finding]) -> None:
        self._ct, self._findings = ct, [finding for finding in findings if finding.outline]
        wanted = {finding.fingerprint: finding for finding in self._findings}
        for fingerprint, node in list(self._tints.items()):
            if not slicer.mrmlScene.IsNodePresent(node):
                del self._tints[fingerprint]
            elif fingerprint not in wanted:
                slicer.mrmlScene.RemoveNode(self._tints.pop(fingerprint))
        self._tints |= {key: add_tint(finding) for key, finding in wanted.items() if key not in self._tints}
        self._on_layout_change()

    def close(self) -> None:
        self.show(None, [])
        self.removeObservers()
        if self._layout:
            self._layout.disconnect("layoutChanged(int)", self._on_layout_change)

    def _on_layout_change(self) -> None:
        self.removeObservers()
        widgets = {name: self._layout.sliceWidget(name) for name in self._view_names()}
        self._labels = {name: labels for name, labels in self._labels.items() if name in widgets}
        showing = set()
        for name, widget in widgets.items():
            if name not in self._labels or self._labels[name].slice_node is not widget.mrmlSliceNode():
                self._labels[name] = ViewLabels(widget)
            self.addObserver(widget.mrmlSliceNode(), vtk.vtkCommand.ModifiedEvent, self._on_view_move)
            self.addObserver(
                widget.mrmlSliceCompositeNode(), vtk.vtkCommand.ModifiedEvent, self._on_layer_change
            )
            if self._draw_labels(name):
                showing.add(widget.mrmlSliceNode().GetID())
        for display in filter(None, (node.GetDisplayNode() for node in self._tints.values())):
            if set(display.GetViewNodeIDs()) != showing:
                display.SetViewNodeIDs(sorted(showing))
            display.SetVisibility(bool(showing))  # an empty list of views would mean all

    def _on_layer_change(self, caller: Node, event: str) -> None:
        self._on_layout_change()

    def _on_view_move(self, slice_node: Node, event: str) -> None:
        self._draw_labels(slice_node.GetLayoutName())

    def _view_names(self) -> Sequence[str]:
        return self._layout.sliceViewNames() if self._layout else ()

    def _draw_labels(self, name: str) -> bool:
        """Return whether the view shows the CT."""
        widget = self._layout.sliceWidget(name)
        if widget is None:
            return False
        layers = widget.mrmlSliceCompositeNode()
        shown = self._ct is not None and self._ct.GetID() in (
            layers.GetBackgroundVolumeID(),
            layers.GetForegroundVolumeID(),
        )
        self._labels[name].show(self._findings if shown else [])
        return shown
