"""The nodules in a label map or a `.seg.nrrd`."""

from collections.abc import Iterator, Mapping
from itertools import count, islice, takewhile
from pathlib import Path

import numpy as np
from scipy import ndimage

from NoduleClassifierLib.core.errors import InputError, Status
from NoduleClassifierLib.core.limits import MAX_LABELS, MAX_MARKS
from NoduleClassifierLib.core.marks import Mark, Mask
from NoduleClassifierLib.core.mask_parts import nodules_in
from NoduleClassifierLib.core.volume import Volume
from NoduleClassifierLib.imaging.volume_files import read_volume

_ROUNDING = 0.05  # a label that was stored with a scale factor comes back this far off


def read_masks(path: Path, label: str | None = None) -> list[Mark]:
    """All labels or segments, or the one with that value or name."""
    volume, header = read_volume(path)
    if volume.voxels.dtype.kind == "f" and all(
        np.abs(plane - plane.round()).max() <= _ROUNDING for plane in volume.voxels
    ):
        volume = Volume(volume.voxels.round(), volume.affine)
    if not volume.voxels.any():
        raise InputError(f"The mask {path} is empty. Mark the nodule's voxels in it.", Status.EMPTY_MASK)
    if "Segment0_ID" in header:
        return chosen(_segments(volume, header), label, path)
    if volume.voxels.ndim == 3:
        tight = volume.trimmed() if label is None else _only(label, volume, path)
        labels = np.unique(tight.voxels[tight.voxels != 0])
        if len(labels) <= MAX_LABELS and ((labels > 0) & (labels == labels.round())).all():
            return list(islice(_nodules(tight, labels.tolist()), MAX_MARKS + 1))
    raise InputError(
        f"{path} is not a mask. Give one with 0 outside, and up to {MAX_LABELS} whole numbers inside."
    )


def chosen(marks: list[Mark], label: str | None, path: Path) -> list[Mark]:
    """By name, or else by place, counted from 1."""
    if label is None:
        return marks
    named = [mark for mark in marks if mark.name.casefold() == label.strip().casefold()]
    if not (named := named or [mark for n, mark in enumerate(marks, 1) if str(n) == label.strip()]):
        names = ", ".join(mark.name or str(n) for n, mark in enumerate(marks[:MAX_LABELS], 1))
        raise InputError(f"{path} has no `label` '{label}'. It has: {names}.")
    return named


def _only(label: str, volume: Volume, path: Path) -> Volume:
    value = label.lower().removeprefix("label").strip()
    if not (
        value.isdecimal()
        and int(value)
        and (mask := Volume(volume.voxels == int(value), volume.affine).trimmed()).voxels.size
    ):
        raise InputError(f"{path} has no `label` '{label}'. Give one of the whole numbers in it.")
    return Volume(mask.voxels.view(np.uint8), mask.affine)


def _nodules(tight: Volume, labels: list[int]) -> Iterator[Mark]:
    numbered = np.stack([np.searchsorted([0, *labels], plane).astype(np.uint8) for plane in tight.voxels])
    for label, region in zip(labels, ndimage.find_objects(numbered), strict=True):
        around = tight.crop(region)
        mask = Volume(around.voxels == label, around.affine)
        nodules = sorted(
            nodules_in(mask), key=lambda part: part.mask.grid.corners().mean(0)[::-1].round(1).tolist()
        )
        for n, nodule in enumerate(nodules, 1):
            name = f"Label {label:g}" + f" part {n}" * (len(nodules) > 1)
            yield Mask(nodule.with_specks(mask), name if len(labels) > 1 else "")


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
