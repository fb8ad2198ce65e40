"""Moving the views to a nodule."""

import numpy as np
import slicer

from NoduleClassifierLib.core.finding import Finding
from NoduleClassifierLib.core.volume import Array
from NoduleClassifierUi.scene.nodes import to_ras

_CAMERA_DISTANCE_MM = 160.0
_MAIN_VIEWS = 0  # the earlier CT's view is in a group of its own


def centre_views_on(finding: Finding) -> None:
    """On the long axis, so that the slice of the measurements shows. 3D views keep their direction."""
    if (place := key_position(finding)) is not None:
        center = to_ras(place)
        _jump(center, centred=True)
        for camera in slicer.util.getNodesByClass("vtkMRMLCameraNode"):
            offset = np.subtract(camera.GetPosition(), camera.GetFocalPoint())
            offset *= _CAMERA_DISTANCE_MM / np.linalg.norm(offset)
            camera.SetPosition((center + offset).tolist())
            camera.SetFocalPoint(center.tolist())
            camera.ResetClippingRange()


def key_position(finding: Finding) -> Array | None:
    """A nodule that is gone has only its place."""
    if finding.size and finding.outline:
        grid = finding.outline.grid
        return grid.to_lps(grid.to_index(np.mean(finding.size.axes[0], axis=0)).round())
    return np.array(finding.center) if finding.center else None


def show_slice(finding: Finding, position_mm: float) -> None:
    assert finding.outline
    grid = finding.outline.grid
    k = round((position_mm - grid.to_lps([0, 0, 0])[2]) / grid.spacing[0])
    _jump(to_ras(grid.to_lps([k, *np.argwhere(finding.outline.voxels[k]).mean(0).round()])), centred=False)


def _jump(ras: Array, *, centred: bool) -> None:
    slicer.modules.markups.logic().JumpSlicesToLocation(*ras, centred, _MAIN_VIEWS)
