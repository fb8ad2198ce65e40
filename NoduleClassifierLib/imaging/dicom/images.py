"""What the header of a file says about the CT image in it."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
from pydicom import Dataset, uid
from pydicom.filereader import read_file_meta_info

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.volume import Array
from NoduleClassifierLib.imaging.dicom.frames import (
    PREAMBLE_BYTES,
    Frame,
    damaged,
    frame_count,
    group,
    is_dicom,
    parsing,
    read_dataset,
    read_frame,
)

CT_CLASSES = (uid.CTImageStorage, uid.EnhancedCTImageStorage, uid.LegacyConvertedEnhancedCTImageStorage)
# Converters and anonymisers also write CT slices as secondary captures.
_IMAGE_CLASSES = (
    *CT_CLASSES,
    uid.SecondaryCaptureImageStorage,
    uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage,
)
_PIXEL_DATA = (b"\xe0\x7f\x10\x00", b"\x7f\xe0\x00\x10")  # its tag, in either byte order
_END_OF_FRAGMENTS = b"\xfe\xff\xdd\xe0\0\0\0\0"
_TRAILING_BYTES = 4096
_UNSPECIFIED = "US"
_PROJECTION = re.compile(r"(?<![a-z])(mip|min_?ip|max_?ip)(?![a-z])", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class CtImage:
    path: Path
    series: str
    series_number: str
    number: int
    count: int  # of frames, also if they cannot be used
    syntax: uid.UID
    thickness_mm: float  # 0 if it is not given
    acquisition: str
    is_projection: bool
    has_preamble: bool
    frames: tuple[Frame, ...] = ()
    rescales: tuple[Array, ...] = ()  # each frame's slope and intercept
    fault: InputError | None = None  # it matters only if this series is chosen


def read_ct_image(path: Path) -> CtImage | str:
    """For any other DICOM file, its kind in words. For a file that is not DICOM, no words."""
    if not path.is_file() or not is_dicom(path):
        return ""
    with parsing(path), path.open("rb") as file:
        has_preamble = file.read(PREAMBLE_BYTES + 4).endswith(b"DICM")
        # Before parsing it: reports and segmentations are slow to parse.
        kind = read_file_meta_info(path).MediaStorageSOPClassUID if has_preamble else None
        if kind and kind not in _IMAGE_CLASSES:
            return _in_words(kind)
        file.seek(0)
        header = read_dataset(file)
        kind, syntax = header.file_meta.MediaStorageSOPClassUID, header.file_meta.TransferSyntaxUID
        is_placed = "ImagePositionPatient" in header or "PerFrameFunctionalGroupsSequence" in header
        if (
            kind
            and kind not in CT_CLASSES
            and not (kind in _IMAGE_CLASSES and is_placed and _has_rescale(header))
        ):
            return _in_words(kind)
        if (modality := header.get("Modality") or "CT") != "CT":
            return str(modality)
        if "LOCALIZER" in (header.get("ImageType") or ()):
            return "Localizer"
        number = header.get("InstanceNumber")
        image = CtImage(
            path,
            str(header.SeriesInstanceUID),
            str(header.get("SeriesNumber") or ""),
            int(number) if isinstance(number, int) else 0,
            int(header.get("NumberOfFrames") or 1),
            syntax,
            float(group(header, 0, "PixelMeasuresSequence").get("SliceThickness") or 0),
            str(header.get("AcquisitionNumber") or ""),
            _is_projection(header),
            has_preamble,
        )
        try:
            if not _is_whole(file, header, syntax):
                raise damaged(path)
            indices = range(frame_count(header, path))
            frames = tuple(read_frame(header, index, path) for index in indices)
            return replace(image, frames=frames, rescales=tuple(_rescale(header, n, path) for n in indices))
        except InputError as error:
            return replace(image, fault=error)


def _in_words(kind: uid.UID) -> str:
    return kind.name.partition(" Storage")[0]


def _has_rescale(header: Dataset) -> bool:
    return "RescaleIntercept" in group(header, 0, "PixelValueTransformationSequence")


def _is_projection(header: Dataset) -> bool:
    """An original series may be named after the projection that is to be made from it."""
    kinds = str(header.get("ImageType") or "")
    description = str(header.get("SeriesDescription") or "") if "DERIVED" in kinds else ""
    return bool(
        _PROJECTION.search(f"{kinds} {description} {header.get('VolumeBasedCalculationTechnique', '')}")
    )


def _is_whole(file: BinaryIO, header: Dataset, syntax: uid.UID) -> bool:
    """Only the slices near a nodule are decoded, so the others are judged by their length."""
    if syntax == uid.DeflatedExplicitVRLittleEndian:
        return True  # it was inflated to be read
    start, tag, end = file.tell(), file.read(4), file.seek(0, os.SEEK_END)
    if tag not in _PIXEL_DATA:
        return False
    if syntax in uid.UncompressedTransferSyntaxes:
        pixels = header.Rows * header.Columns * frame_count(header, Path(file.name))
        return end - start >= (8 if syntax.is_implicit_VR else 12) + pixels * header.BitsAllocated // 8
    file.seek(max(start, end - _TRAILING_BYTES))
    return _END_OF_FRAGMENTS in file.read()


def _rescale(header: Dataset, index: int, path: Path) -> Array:
    values = group(header, index, "PixelValueTransformationSequence")
    unit = str(values.get("RescaleType") or _UNSPECIFIED).upper()
    if header.get("SamplesPerPixel", 1) != 1 or not unit.startswith(("HU", "HOUN", _UNSPECIFIED)):
        raise InputError(f"{path} is not in HU, but a derived map or a picture. Give the original CT series.")
    rescale = np.array([values.get("RescaleSlope") or 1, values.get("RescaleIntercept") or 0], float)
    if not np.isfinite(rescale).all():
        raise damaged(path)
    return rescale
