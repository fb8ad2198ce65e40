"""Loading markup and segmentation files with Slicer's own readers."""

from pathlib import Path

import slicer
from slicer.i18n import tr as _

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierUi.scene.nodes import Node

FILE_PATTERNS = "*.mrk.json *.fcsv *.nrrd *.nhdr *.nii *.nii.gz *.mha *.mhd"


def load_marks(path: str) -> list[Node]:
    nodes = (
        _load_markups(path) if Path(path).suffix.lower() in (".json", ".fcsv") else _load_segmentation(path)
    )
    if not nodes:
        raise InputError(_("{path} is no markup or segmentation that Slicer can read.").format(path=path))
    return nodes


def _load_markups(path: str) -> list[Node]:
    """The reader adds every markup in the file, but returns only the first."""
    before = slicer.util.getNodesByClass("vtkMRMLMarkupsNode")
    slicer.modules.markups.logic().LoadMarkups(path)
    return [node for node in slicer.util.getNodesByClass("vtkMRMLMarkupsNode") if node not in before]


def _load_segmentation(path: str) -> list[Node]:
    node = slicer.modules.segmentations.logic().LoadSegmentationFromFile(path)
    if node is None:
        return []
    node.CreateDefaultDisplayNodes()
    node.GetDisplayNode().SetVisibility2DFill(False)  # it would mix with the tint
    return [node]
