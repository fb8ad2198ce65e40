"""All outlines as one Slicer segmentation."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from NoduleClassifierLib.core.finding import Finding
from NoduleClassifierLib.core.volume import Grid, Volume
from NoduleClassifierLib.imaging.volume_files import write_volume
from NoduleClassifierLib.reports.label_layers import label_layers
from NoduleClassifierLib.reports.pictures.colors import OUTLINE_COLOR
from NoduleClassifierLib.reports.text import title

_TERMINOLOGY = (
    "TerminologyEntry:Segmentation category and type - DICOM master list"
    "~SCT^49755003^Morphologically Altered Structure~SCT^27925004^Nodule~^^"
    "~Anatomic codes - DICOM master list~SCT^39607008^Lung~^^|"
)


def write_seg_nrrd(findings: Sequence[Finding], grid: Grid, path: Path) -> None:
    """On the CT's grid."""
    masks = [finding.outline.mask_within(grid) for finding in findings if finding.outline]
    layers, places = label_layers(masks, grid.shape)
    header = {"Segmentation_SourceRepresentation": "Binary labelmap"}
    for n, (finding, (region, _), layer) in enumerate(zip(findings, masks, places, strict=True)):
        segment = {
            "ID": f"Nodule_{n + 1}",
            "Name": title(finding),
            "Layer": layer,
            "LabelValue": n + 1,
            "Color": "{} {} {}".format(*OUTLINE_COLOR),
            "Extent": " ".join(f"{span.start} {span.stop - 1}" for span in region[::-1]),
            "Tags": _TERMINOLOGY,
        }
        header |= {f"Segment{n}_{key}": str(value) for key, value in segment.items()}
    write_volume(Volume(layers[0] if len(layers) == 1 else np.stack(layers, -1), grid.affine), path, header)
