"""The nodules in a label map or a `.seg.nrrd`."""

from collections.abc import Iterator, Mapping
from itertools import count, islice, takewhile
from pathlib import Path

import numpy as np
from scipy import ndimage

from NoduleClassifierLib.core.errors import InputError, Status
from NoduleClassifierLib.core.limits import MAX_LABELS, MAX_MARKS
from NoduleClassifierLib.core.marks import WIDEST_GAP_MM, Mark, Mask
from NoduleClassifierLib.core.volume import Volume
from NoduleClassifierLib.imaging.volume_files import read_volume


def read_masks(path: Path) -> list[Mark]:
    volume, header = read_volume(path)
    if not volume.voxels.any():
        raise InputError(f"The mask {path} is empty. Mark the nodule's voxels in it.", Status.EMPTY_MASK)
    if "Segment0_ID" in header:
        return _segments(volume, header)
    if volume.voxels.ndim == 3:
        tight = volume.trimmed()
        labels = np.unique(tight.voxels[tight.voxels != 0])
        if len(labels) <= MAX_LABELS and ((labels > 0) & (labels == labels.round())).all():
            return list(islice(_nodules(tight, labels.tolist()), MAX_MARKS + 1))
    raise InputError(
        f"{path} is not a mask. Give one with 0 outside, and up to {MAX_LABELS} whole numbers inside."
    )


def _nodules(tight: Volume, labels: list[int]) -> Iterator[Mark]:
    numbered = np.stack([np.searchsorted([0, *labels], plane).astype(np.uint8) for plane in tight.voxels])
    for label, region in zip(labels, ndimage.find_objects(numbered), strict=True):
        own = tight.crop(region)
        parts = list(islice(_far_apart(Volume(own.voxels == label, own.affine)), MAX_MARKS + 1))
        parts.sort(key=lambda part: part.grid.corners().mean(0)[::-1].round(1).tolist())
        for n, part in enumerate(parts, 1):
            name = f"Label {label:g}" + f" part {n}" * (len(parts) > 1)
            yield Mask(part, name if len(labels) > 1 else "")


def _far_apart(mask: Volume) -> Iterator[Volume]:
    """One value often marks all nodules of a scan."""
    tight = mask.trimmed()
    for axis, spacing in enumerate(tight.grid.spacing):
        used = np.flatnonzero(tight.voxels.any(axis=tuple({0, 1, 2} - {axis})))
        if len(runs := np.split(used, 1 + np.flatnonzero((np.diff(used) - 1) * spacing > WIDEST_GAP_MM))) > 1:
            region = [slice(0, n) for n in tight.voxels.shape]
            for run in runs:
                region[axis] = slice(run[0], run[-1] + 1)
                yield from _far_apart(tight.crop(tuple(region)))
            return
    yield tight


def _segments(volume: Volume, header: Mapping[str, str]) -> list[Mark]:
    """Overlapping segments lie in layers. Files from before Slicer 4.11 have a layer for each."""
    layers = [
        Volume(layer, volume.affine).trimmed()
        for layer in np.moveaxis(volume.voxels.reshape(*volume.voxels.shape[:3], -1), -1, 0)
    ]
    masks: list[Mark] = []
    for n in takewhile(lambda n: f"Segment{n}_ID" in header and n <= MAX_MARKS, count()):
        layer, label = layers[int(header.get(f"Segment{n}_Layer", n))], header.get(f"Segment{n}_LabelValue")
        voxels = layer.voxels == int(label) if label else layer.voxels
        masks.append(Mask(Volume(voxels, layer.affine), header.get(f"Segment{n}_Name", "")))
    return masks
