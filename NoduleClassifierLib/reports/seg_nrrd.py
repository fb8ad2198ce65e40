"""All outlines as one Slicer segmentation."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from NoduleClassifierLib.core.finding import Finding
from NoduleClassifierLib.core.volume import Array, Grid, Volume
from NoduleClassifierLib.imaging.volume_files import write_volume
from NoduleClassifierLib.reports.colors import OUTLINE_COLOR

_TERMINOLOGY = (
    "TerminologyEntry:Segmentation category and type - DICOM master list"
    "~SCT^49755003^Morphologically Altered Structure~SCT^27925004^Nodule~^^"
    "~Anatomic codes - DICOM master list~SCT^39607008^Lung~^^|"
)


def write_seg_nrrd(findings: Sequence[Finding], grid: Grid, path: Path) -> None:
    """On the CT's grid. Outlines that overlap go into further layers."""
    layers: list[Array] = []
    header = {"Segmentation_SourceRepresentation": "Binary labelmap"}
    for n, finding in enumerate(findings):
        assert finding.outline
        region = grid.region(finding.outline.grid.corners())
        mask = finding.outline.mask_on(grid).voxels[region]
        layer = next((i for i, own in enumerate(layers) if not own[region][mask].any()), len(layers))
        if layer == len(layers):
            layers.append(np.zeros(grid.shape, np.min_scalar_type(len(findings))))
        layers[layer][region][mask] = n + 1
        segment = {
            "ID": f"Nodule_{n + 1}",
            "Name": finding.name,
            "Layer": layer,
            "LabelValue": n + 1,
            "Color": "{} {} {}".format(*OUTLINE_COLOR),
            "Extent": " ".join(f"{span.start} {span.stop - 1}" for span in region[::-1]),
            "Tags": _TERMINOLOGY,
        }
        header |= {f"Segment{n}_{key}": str(value) for key, value in segment.items()}
    write_volume(Volume(layers[0] if len(layers) == 1 else np.stack(layers, -1), grid.affine), path, header)
