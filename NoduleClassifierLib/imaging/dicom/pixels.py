"""The frames of a CT image in HU."""

from collections.abc import Iterator, Sequence

import numpy as np
from pydicom.pixels.utils import iter_pixels

from NoduleClassifierLib.core.volume import Array
from NoduleClassifierLib.imaging.dicom.frames import damaged, parsing
from NoduleClassifierLib.imaging.dicom.images import CtImage

_PADDING_HU = -2000
_INT16 = np.iinfo(np.int16)


def read_hu(image: CtImage, indices: Sequence[int]) -> dict[int, Array]:
    """By index. A compressed file is decoded whole, and so gives all its frames."""
    with parsing(image.path):
        if image.is_native:
            stored = zip(indices, iter_pixels(image.path, indices=indices, raw=True), strict=True)
            return {index: _as_hu(image, index, plane) for index, plane in stored}
        return {index: _as_hu(image, index, plane) for index, plane in enumerate(_decompressed(image))}


def _decompressed(image: CtImage) -> Iterator[Array]:
    """ITK has every codec, but rescales all frames as it does the first."""
    from NoduleClassifierLib.imaging.itk_files import read_dicom_pixels

    planes, (slope, intercept) = read_dicom_pixels(image.path), image.rescales[0].tolist()
    if len(planes) != len(image.frames):
        raise damaged(image.path)
    return ((plane.astype(np.float32) - intercept) / slope for plane in planes)


def _as_hu(image: CtImage, index: int, stored: Array) -> Array:
    if stored.shape != image.frames[index].shape:
        raise damaged(image.path)
    slope, intercept = image.rescales[index].tolist()
    hu = np.rint(stored.astype(np.float32) * slope + intercept)
    hu[(hu > _INT16.max) | (hu < _INT16.min)] = _PADDING_HU  # such as -2000 among unsigned values
    return hu.astype(np.int16)
