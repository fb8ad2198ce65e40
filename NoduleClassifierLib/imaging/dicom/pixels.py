"""The frames of a CT image in HU."""

from collections.abc import Iterable, Sequence

import numpy as np
from pydicom import dcmread
from pydicom.pixels.utils import iter_pixels

from NoduleClassifierLib.core.volume import Array
from NoduleClassifierLib.imaging.dicom.frames import damaged, parsing
from NoduleClassifierLib.imaging.dicom.images import CtImage

_PADDING_HU = -2000
_INT16 = np.iinfo(np.int16)


def read_hu(image: CtImage, indices: Sequence[int]) -> dict[int, Array]:
    """By index. `indices` rise."""
    with parsing(image.path):
        planes = zip(indices, _stored_values(image, indices), strict=True)
        return {index: _as_hu(image, index, plane) for index, plane in planes}


def _stored_values(image: CtImage, indices: Sequence[int]) -> Iterable[Array]:
    return iter_pixels(
        dcmread(image.path) if image.syntax.is_deflated else image.path, indices=indices, raw=True
    )


def _as_hu(image: CtImage, index: int, stored: Array) -> Array:
    if stored.shape != image.frames[index].shape:
        raise damaged(image.path)
    slope, intercept = image.rescales[index].tolist()
    hu = np.rint(stored.astype(np.float32) * slope + intercept)
    hu[(hu > _INT16.max) | (hu < _INT16.min)] = _PADDING_HU  # such as -2000 among unsigned values
    return hu.astype(np.int16)
