"""The frames of a CT image in HU."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.utils import iter_pixels

from NoduleClassifierLib.core.errors import InputError, Status
from NoduleClassifierLib.core.volume import Array
from NoduleClassifierLib.imaging.dicom.frames import damaged, parsing, read_dataset
from NoduleClassifierLib.imaging.dicom.images import CtImage

_PADDING_HU = -2000
_INT16 = np.iinfo(np.int16)


def read_hu(image: CtImage, indices: Sequence[int]) -> dict[int, Array]:
    """By index. `indices` rise."""
    if not can_decode(image):
        raise InputError(
            f"{image.path} is compressed as {image.syntax.name}, which is not supported here. Export "
            "the series uncompressed.",
            Status.UNREADABLE,
        )
    with parsing(image.path):
        planes = zip(indices, _stored_values(image, indices), strict=True)
        return {index: _as_hu(image, index, plane) for index, plane in planes}


def can_decode(image: CtImage) -> bool:
    with suppress(NotImplementedError):
        return get_decoder(image.syntax).is_available
    return False


def _stored_values(image: CtImage, indices: Sequence[int]) -> Iterable[Array]:
    can_seek = image.has_preamble and not image.syntax.is_deflated
    return iter_pixels(
        image.path if can_seek else read_dataset(image.path, with_pixels=True), indices=indices, raw=True
    )


def _as_hu(image: CtImage, index: int, stored: Array) -> Array:
    if stored.shape != image.frames[index].shape:
        raise damaged(image.path)
    slope, intercept = image.rescales[index].tolist()
    hu = np.rint(stored.astype(np.float32) * slope + intercept)
    hu[(hu > _INT16.max) | (hu < _INT16.min)] = _PADDING_HU  # such as -2000 among unsigned values
    return hu.astype(np.int16)
