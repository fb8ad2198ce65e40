"""The nodules marked in a markup or segmentation file."""

import csv
from itertools import count, takewhile
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from NoduleClassifierLib.core.errors import InputError, Status
from NoduleClassifierLib.core.roi import Mask, Roi
from NoduleClassifierLib.core.volume import Volume
from NoduleClassifierLib.imaging.markups import read_fcsv, read_markups_json
from NoduleClassifierLib.imaging.volume_files import is_volume_file, opening, read_image, to_volume

MAX_LABELS = 100


def read_rois(path: Path) -> list[Roi]:
    """One mark for each point, line, box, segment or label value.

    None is named after the file, whose name often holds the patient's.
    """
    with opening(path):
        return _read_any(path)


def _read_any(path: Path) -> list[Roi]:
    suffix = path.suffix.lower()
    if not (is_volume_file(path) or suffix in (".json", ".fcsv")):
        raise InputError(
            f"{path} is not a markup or segmentation that can be read. "
            "Give .mrk.json, .fcsv, .seg.nrrd, NIfTI, NRRD or MetaImage.",
            Status.UNREADABLE,
        )
    try:
        if is_volume_file(path):
            return _read_masks(path)
        rois = read_fcsv(path) if suffix == ".fcsv" else read_markups_json(path)
    except (ValueError, LookupError, TypeError, AttributeError, csv.Error) as error:
        raise InputError(
            f"{path} cannot be read ({type(error).__name__}: {error}). Save it from Slicer again.",
            Status.UNREADABLE,
        ) from error
    if not rois:
        raise InputError(f"{path} holds no placed point or box. Mark the nodule and save it again.")
    return rois


def _read_masks(path: Path) -> list[Roi]:
    image = read_image(path)
    volume = to_volume(image)
    if not volume.voxels.any():
        raise InputError(f"The mask {path} is empty. Mark the nodule's voxels in it.", Status.EMPTY_MASK)
    if image.HasMetaDataKey("Segment0_ID"):
        return _segments(image, volume)
    if volume.voxels.ndim == 3:
        tight = volume.trimmed()
        labels = np.unique(tight.voxels[tight.voxels != 0])
        if len(labels) <= MAX_LABELS and (labels > 0).all() and (labels % 1 == 0).all():
            names = [""] if len(labels) == 1 else [f"Label {label:g}" for label in labels]
            return [_mask(tight, *own) for own in zip(labels, names, strict=True)]
    raise InputError(f"{path} is not a mask. Give one with 0 outside and a whole number for each nodule.")


def _segments(image: sitk.Image, volume: Volume) -> list[Roi]:
    """A `.seg.nrrd` keeps overlapping segments in layers."""
    header = {key: image.GetMetaData(key) for key in image.GetMetaDataKeys()}
    layers = volume.voxels.reshape(*volume.voxels.shape[:3], -1)
    return [
        _mask(
            Volume(layers[..., int(header.get(f"Segment{n}_Layer", n))], volume.affine),
            int(header.get(f"Segment{n}_LabelValue", 1)),
            header.get(f"Segment{n}_Name", ""),
        )
        for n in takewhile(lambda n: f"Segment{n}_ID" in header, count())
    ]


def _mask(labels: Volume, label: int, name: str) -> Mask:
    return Mask(Volume(labels.voxels == label, labels.affine), name)
