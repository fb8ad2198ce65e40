"""Marking a nodule with the pointer."""

from collections.abc import Callable, Collection

import slicer
from slicer.i18n import tr as _

from NoduleClassifierLib.core.marks import free_name
from NoduleClassifierUi.scene.new_marks import POINT, new_mark
from NoduleClassifierUi.scene.nodes import Node, views_showing


class Placing(slicer.util.VTKObservationMixin):
    """`on_end` gets the new markup, or None if the user gave up."""

    def __init__(self, on_end: Callable[[Node], None]) -> None:
        super().__init__()
        self._on_end = on_end
        self.node: Node = None
        self._users_persistence = 0

    def start(self, node_class: str, ct: Node, names_in_use: Collection[str]) -> None:
        self.stop()
        self.node = new_mark(node_class, free_name(_("Nodule"), names_in_use))
        # A click in a view of another scan would be scored on this one.
        self.node.GetDisplayNode().SetViewNodeIDs([view.GetID() for view in views_showing(ct)])
        logic = slicer.app.applicationLogic()
        selection, interaction = logic.GetSelectionNode(), logic.GetInteractionNode()
        selection.SetReferenceActivePlaceNodeClassName(node_class)
        selection.SetActivePlaceNodeID(self.node.GetID())
        self._users_persistence = interaction.GetPlaceModePersistence()
        interaction.SetPlaceModePersistence(0)
        interaction.SetCurrentInteractionMode(interaction.Place)
        self.addObserver(interaction, interaction.InteractionModeChangedEvent, self._on_mode_change)

    def stop(self) -> None:
        if self.node:
            interaction = slicer.app.applicationLogic().GetInteractionNode()
            self.node.RemoveAllControlPoints()
            interaction.SetCurrentInteractionMode(interaction.ViewTransform)

    def _on_mode_change(self, interaction: Node, event: str) -> None:
        if interaction.GetCurrentInteractionMode() == interaction.Place:
            return
        self.removeObservers()
        interaction.SetPlaceModePersistence(self._users_persistence)
        node, self.node = self.node, None
        present = slicer.mrmlScene.IsNodePresent(node)
        # A box shrinks to one control point, its centre, when its second corner is placed.
        placed = node.GetNumberOfDefinedControlPoints() == node.GetNumberOfControlPoints() > 0
        if present and placed and (node.IsA(POINT) or min(node.GetSize()) > 0):
            node.GetDisplayNode().RemoveAllViewNodeIDs()
            self._on_end(node)
            return
        if present:
            slicer.mrmlScene.RemoveNode(node)
        self._on_end(None)
