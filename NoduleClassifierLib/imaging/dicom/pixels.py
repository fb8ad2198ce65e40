"""The frames of a CT image in HU."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from pydicom import Dataset, dcmread, uid
from pydicom.dataset import FileMetaDataset
from pydicom.encaps import encapsulate, generate_frames
from pydicom.pixels.utils import iter_pixels

from NoduleClassifierLib.core.volume import Array
from NoduleClassifierLib.imaging.dicom.frames import damaged, parsing
from NoduleClassifierLib.imaging.dicom.images import CtImage

_PADDING_HU = -2000
_INT16 = np.iinfo(np.int16)
_PIXEL_FORMAT = ("Rows", "Columns", "BitsAllocated", "BitsStored", "HighBit", "PixelRepresentation")


def read_hu(image: CtImage, indices: Sequence[int]) -> dict[int, Array]:
    """By index. `indices` rise."""
    with parsing(image.path):
        planes = zip(indices, _stored_values(image, indices), strict=True)
        return {index: _as_hu(image, index, plane) for index, plane in planes}


def _stored_values(image: CtImage, indices: Sequence[int]) -> Iterable[Array]:
    if image.syntax.is_compressed:
        return _decompressed(image, set(indices))
    return iter_pixels(
        dcmread(image.path) if image.syntax.is_deflated else image.path, indices=indices, raw=True
    )


def _decompressed(image: CtImage, indices: set[int]) -> Iterator[Array]:
    """ITK has every codec. It gets each frame bare, since it would misuse a header's rescale and spacing."""
    from NoduleClassifierLib.imaging.itk_files import read_dicom_pixels

    source, bare = dcmread(image.path), Dataset()
    for keyword in _PIXEL_FORMAT:
        bare.add(source[keyword])
    bare.SamplesPerPixel, bare.PhotometricInterpretation = 1, "MONOCHROME2"
    bare.SOPClassUID, bare.SOPInstanceUID = uid.SecondaryCaptureImageStorage, uid.generate_uid()
    bare.file_meta = FileMetaDataset()
    bare.file_meta.TransferSyntaxUID = image.syntax
    with tempfile.TemporaryDirectory() as folder:
        for index, frame in enumerate(generate_frames(source.PixelData, number_of_frames=image.count)):
            if index in indices:
                bare.PixelData = encapsulate([frame])
                bare.save_as(path := Path(folder, "frame.dcm"), enforce_file_format=True)
                yield read_dicom_pixels(path)[0]


def _as_hu(image: CtImage, index: int, stored: Array) -> Array:
    if stored.shape != image.frames[index].shape:
        raise damaged(image.path)
    slope, intercept = image.rescales[index].tolist()
    hu = np.rint(stored.astype(np.float32) * slope + intercept)
    hu[(hu > _INT16.max) | (hu < _INT16.min)] = _PADDING_HU  # such as -2000 among unsigned values
    return hu.astype(np.int16)
