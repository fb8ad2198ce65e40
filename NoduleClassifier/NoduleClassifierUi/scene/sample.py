"""The sample case, and the window that any CT gets at its first use."""

import slicer
from slicer.i18n import tr as _

from NoduleClassifierLib.reports.pictures.colors import LUNG_WINDOW_HU
from NoduleClassifierUi.scene.nodes import Node, ijk_to_ras


def add_phantom() -> Node:
    from NoduleClassifierLib.imaging.phantom import make_phantom  # imports SciPy

    phantom = make_phantom()
    ct = slicer.util.addVolumeFromArray(phantom.voxels, ijk_to_ras(phantom), _("Synthetic phantom"))
    use_lung_window(ct)
    slicer.util.setSliceViewerLayers(background=ct, fit=True)
    return ct


def use_lung_window(ct: Node) -> None:
    if display := ct.GetDisplayNode():
        display.AutoWindowLevelOff()
        display.SetWindowLevelMinMax(*LUNG_WINDOW_HU)
