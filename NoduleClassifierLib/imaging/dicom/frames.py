"""Where each frame of a DICOM image lies. A single-frame file is an image of one frame."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from pydicom import Dataset, dcmread, uid

from NoduleClassifierLib.core.errors import InputError, Status, refusing_damage
from NoduleClassifierLib.core.limits import require_size
from NoduleClassifierLib.core.volume import Array

PREAMBLE_BYTES = 128
# Of group 2 or 8, followed by its type's two letters or by a short length.
_FIRST_ATTRIBUTE = re.compile(rb"[\x02\x08]\0[\0-\x20]\0(UL|UI|CS|OB|DA|[\0-\x40]\0\0\0)")


@dataclass(frozen=True, eq=False)
class Frame:
    path: Path
    index: int  # within its file
    shape: tuple[int, int]
    position: Array
    steps: Array  # from one row to the next, and from one column to the next

    @property
    def normal(self) -> Array:
        normal = np.cross(self.steps[1], self.steps[0])
        return normal / np.linalg.norm(normal)

    def affine(self, slice_step: Array) -> Array:
        return np.vstack([np.column_stack([slice_step, *self.steps, self.position]), [0, 0, 0, 1]])


@contextmanager
def parsing(path: Path) -> Iterator[None]:
    """pydicom's warnings quote header values, such as the patient's name."""
    with refusing_damage(damaged(path)), warnings.catch_warnings(action="ignore"):
        yield


def is_dicom(path: Path) -> bool:
    """Some writers leave out the preamble, and begin with the first attribute."""
    with path.open("rb") as file:
        start = file.read(PREAMBLE_BYTES + 4)
    return start[PREAMBLE_BYTES:] == b"DICM" or bool(_FIRST_ATTRIBUTE.match(start))


def read_dataset(source: Path | BinaryIO, *, with_pixels: bool = False) -> Any:
    """A file without a meta header gets one."""
    dataset = dcmread(source, stop_before_pixels=not with_pixels, force=True)
    if not dataset.file_meta:
        is_implicit, is_little_endian = dataset.original_encoding
        explicit = uid.ExplicitVRLittleEndian if is_little_endian else uid.ExplicitVRBigEndian
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if is_implicit else explicit
        dataset.file_meta.MediaStorageSOPClassUID = dataset.get("SOPClassUID", "")
    return dataset


def damaged(path: Path) -> InputError:
    return InputError(
        f"{path} is a truncated or damaged DICOM file. Copy or export it again.", Status.UNREADABLE
    )


def frame_count(header: Dataset, path: Path) -> int:
    count = int(header.get("NumberOfFrames") or 1)
    require_size((count, header.Rows, header.Columns), path)
    return count


def group(header: Dataset, index: int, sequence: str) -> Any:
    """A frame's item of a functional group. A single-frame image has its attributes at the top."""
    for keyword, item in (("PerFrameFunctionalGroupsSequence", index), ("SharedFunctionalGroupsSequence", 0)):
        if (groups := header.get(keyword)) and (found := groups[item].get(sequence)):
            return found[0]
    return header


def read_frame(header: Dataset, index: int, path: Path) -> Frame:
    def numbers(sequence: str, keyword: str, what: str) -> Array:
        values = np.array(group(header, index, sequence).get(keyword) or np.nan, float)
        if not np.isfinite(values).all() or (keyword != "ImagePositionPatient" and not values.any()):
            raise InputError(f"{path} has no {what} ({keyword}). Export the original images again.")
        return values

    spacing = numbers("PixelMeasuresSequence", "PixelSpacing", "pixel spacing").reshape(2, 1)
    directions = numbers("PlaneOrientationSequence", "ImageOrientationPatient", "orientation").reshape(2, 3)
    position = numbers("PlanePositionSequence", "ImagePositionPatient", "position").reshape(3)
    if spacing.min() <= 0 or np.abs(directions @ directions.T - np.eye(2)).max() > 0.01:
        raise InputError(
            f"{path} has an impossible spacing or orientation. Export the original images again."
        )
    return Frame(path, index, (header.Rows, header.Columns), position, directions[::-1] * spacing)
