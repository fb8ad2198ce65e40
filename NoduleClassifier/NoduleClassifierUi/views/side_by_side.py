"""The earlier CT beside the present one, both centred on the chosen pair."""

import numpy as np
import slicer
from slicer.i18n import tr as _

from NoduleClassifierLib.core.volume import Array
from NoduleClassifierUi.scene.nodes import Node, to_ras

EARLIER_VIEW, _PRESENT_VIEW = "Earlier", "Red"
_LAYOUT_ID = 7316  # any that no other module uses
_FIELD_MM = 150.0
_VIEW = """<item><view class="vtkMRMLSliceNode" singletontag="{name}">
<property name="orientation" action="default">Axial</property>
<property name="viewlabel" action="default">{label}</property>
<property name="viewcolor" action="default">{color}</property>
<property name="viewgroup" action="default">{group}</property>
</view></item>"""


class SideBySide:
    def __init__(self) -> None:
        self._layouts = slicer.app.layoutManager()  # there is none without a main window
        self._readers_layout: int | None = None
        self._shown: object = None

    @property
    def is_on(self) -> bool:
        return bool(self._layouts) and self._layouts.layout == _LAYOUT_ID

    def switch(self, *, on: bool) -> None:
        """Switching it off brings back the reader's own layout."""
        if not self._layouts or on == self.is_on:
            return
        node, self._shown = self._layouts.layoutLogic().GetLayoutNode(), None
        if on:
            self._readers_layout = self._layouts.layout
            if not node.IsLayoutDescription(_LAYOUT_ID):
                earlier = _VIEW.format(
                    name=EARLIER_VIEW, label=_("Earlier"), color="#8C8C8C", group=_LAYOUT_ID
                )
                present = _VIEW.format(name=_PRESENT_VIEW, label="R", color="#F34A33", group=0)
                node.AddLayoutDescription(
                    _LAYOUT_ID, f'<layout type="horizontal">{earlier}{present}</layout>'
                )
        self._layouts.setLayout(_LAYOUT_ID if on else self._readers_layout or node.SlicerLayoutFourUpView)

    def show(self, earlier_ct: Node, earlier_place: Array | None, present_place: Array | None) -> None:
        """The views move only when the pair changes, so that the reader can scroll in both."""
        if not (self.is_on and earlier_ct and (widget := self._layouts.sliceWidget(EARLIER_VIEW))):
            return
        layers = widget.mrmlSliceCompositeNode()
        layers.SetBackgroundVolumeID(earlier_ct.GetID())
        layers.SetForegroundVolumeID(None)
        pair = (
            earlier_ct,
            earlier_place is not None and earlier_place.tolist(),
            present_place is not None and present_place.tolist(),
        )
        if pair == self._shown:
            return
        is_first, self._shown = self._shown is None, pair
        present = self._layouts.sliceWidget(_PRESENT_VIEW).mrmlSliceNode()
        width_mm = _FIELD_MM if is_first else present.GetFieldOfView()[0]
        for view, place in ((widget.mrmlSliceNode(), earlier_place), (present, present_place)):
            width, height, _depth = np.maximum(view.GetDimensions(), 1)
            view.SetFieldOfView(width_mm, width_mm * height / width, view.GetFieldOfView()[2])
            if place is not None:
                view.JumpSliceByCentering(*to_ras(place))

    def recentre(self) -> None:
        self._shown = self._shown and True
