"""Loads a DICOM series with Slicer's own reader. The host has no DICOM database."""

from pathlib import Path

import pydicom
import slicer


def load_series(folder):
    files = sorted(Path(folder).rglob("*.dcm"))
    first = next(path for path in files if pydicom.dcmread(path, stop_before_pixels=True).Modality == "CT")
    node = slicer.modules.volumes.logic().AddArchetypeVolume(str(first), "LIDC-IDRI-0003")
    node.GetDisplayNode().AutoWindowLevelOff()
    node.GetDisplayNode().SetWindowLevel(1500, -600)
    slicer.util.setSliceViewerLayers(background=node, fit=True)
    return node
