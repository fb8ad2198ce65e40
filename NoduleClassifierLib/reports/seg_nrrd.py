"""All outlines as one Slicer segmentation."""

import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from NoduleClassifierLib.core.errors import one_line
from NoduleClassifierLib.core.finding import Finding
from NoduleClassifierLib.core.volume import Grid
from NoduleClassifierLib.reports.label_layers import layers_of, paint_slice
from NoduleClassifierLib.reports.pictures.colors import OUTLINE_COLOR
from NoduleClassifierLib.reports.terminology import terminology
from NoduleClassifierLib.reports.text import title
from NoduleClassifierLib.storage.atomic import replacing


def write_seg_nrrd(findings: Sequence[Finding], grid: Grid, path: Path) -> None:
    """On the CT's grid, or with several layers on the part of it that they need.

    It is written slice by slice, since a library would want every layer whole in memory.
    """
    masks = [finding.outline.mask_within(grid) for finding in findings if finding.outline]
    layers = layers_of(masks)
    count, kind = max(layers) + 1, np.dtype("u1" if len(masks) < 256 else "<u2")
    spans = np.array([[(span.start, span.stop) for span in region] for region, _ in masks])
    first, stop = (
        (spans[..., 0].min(0), spans[..., 1].max(0))
        if count > 1
        else (np.zeros(3, int), np.array(grid.shape))
    )
    placement = grid.cropped(tuple(map(slice, first, stop))).ijk_to_lps[:3].T
    *steps, origin = ("({!r},{!r},{!r})".format(*vector) for vector in placement.tolist())
    is_layered = count > 1
    lines = [
        "NRRD0004",
        f"type: uint{8 * kind.itemsize}",
        f"dimension: {3 + is_layered}",
        "space: left-posterior-superior",
        f"sizes: {f'{count} ' * is_layered}{' '.join(map(str, (stop - first)[::-1]))}",
        f"space directions: {'none ' * is_layered}{' '.join(steps)}",
        f"kinds: {'list ' * is_layered}domain domain domain",
        "endian: little",
        "encoding: gzip",
        f"space origin: {origin}",
        "Segmentation_SourceRepresentation:=Binary labelmap",
    ]
    for n, finding in enumerate(findings):
        segment = {
            "ID": f"Nodule_{n + 1}",
            "Name": one_line(title(finding)).replace("\\", "\\\\"),
            "Layer": layers[n],
            "LabelValue": n + 1,
            "Color": "{} {} {}".format(*OUTLINE_COLOR),
            "Extent": " ".join(map(str, (spans[n] - first[:, None] - (0, 1))[::-1].ravel())),
            "Tags": f"TerminologyEntry:{terminology(finding.side)}|",
        }
        lines += [f"Segment{n}_{key}:={value}" for key, value in segment.items()]
    packer = zlib.compressobj(1, wbits=16 + zlib.MAX_WBITS, strategy=zlib.Z_RLE)
    with replacing(path) as partial, partial.open("wb") as file:
        file.write("\n".join([*lines, "", ""]).encode())
        for k in range(first[0], stop[0]):
            plane = np.zeros((*(stop - first)[1:], count), kind)
            for n, mask in enumerate(masks):
                paint_slice(plane[..., layers[n]], k, {n + 1: mask}, first[1:].tolist())
            file.write(packer.compress(plane.data))
        file.write(packer.flush())
