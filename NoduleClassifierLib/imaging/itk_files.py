"""What SimpleITK reads and writes."""

import errno
import math
import os
import re
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from NoduleClassifierLib.core.errors import InputError, Status
from NoduleClassifierLib.core.limits import require_size
from NoduleClassifierLib.core.volume import Volume
from NoduleClassifierLib.storage.atomic import replacing

# Without one of these, ITK assumes 1 mm.
_SPACING = re.compile(
    rb"^(space ?directions|spacings|ElementSpacing|ElementSize)\b(?!.*nan nan)", re.M | re.I
)
# ITK's NRRD reader crashes when it quotes a long faulty line. Comments and `key:=value` lines are safe.
_OVERLONG_FIELD = re.compile(rb"^(?!#|[^:\n]{1,200}:=).{500}", re.M)
_META_DATA_FILE = re.compile(rb"^ElementDataFile *= *(?!LIST|.*%)(.+?) *\r?\n", re.M)
_NRRD_DATA_FILE = re.compile(rb"^data ?file: *(?!LIST|.*%)(.+?) *\r?\n", re.M | re.I)
_HEADER_BYTES, _CHUNK_BYTES = 2**20, 2**16


class _Pixels:
    """Lets an array use an image's memory, and keeps the image alive meanwhile."""

    def __init__(self, image: sitk.Image) -> None:
        self._image, self.__array_interface__ = image, sitk.GetArrayViewFromImage(image).__array_interface__


def read_itk(path: Path) -> tuple[Volume | None, dict[str, str]]:
    """No volume if it has no spacing."""
    with path.open("rb") as file:
        start = file.read(_HEADER_BYTES)
    if start.startswith(b"NRRD") and _OVERLONG_FIELD.search(re.split(rb"\r?\n\r?\n", start, maxsplit=1)[0]):
        raise ValueError("a header field is too long")
    _require_voxel_file(path, start)
    reader = sitk.ImageFileReader()
    reader.SetFileName(_name(path))
    reader.ReadImageInformation()
    if reader.GetDimension() != 3:
        raise InputError(
            f"{path} has {reader.GetDimension()} dimensions. Give a 3D volume.", Status.UNREADABLE
        )
    value_bytes = sitk.Image([1, 1, 1], reader.GetPixelID()).GetSizeOfPixelComponent()
    value_bytes *= reader.GetNumberOfComponents()
    require_size(reader.GetSize()[::-1], path, value_bytes)
    if not _SPACING.search(start):
        return None, {}
    if source := _META_DATA_FILE.search(start):
        _require_whole_metaimage(path, source, value_bytes * math.prod(reader.GetSize()))
    image, ijk_to_lps = reader.Execute(), np.eye(4)
    ijk_to_lps[:3, :3] = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
    ijk_to_lps[:3, 3] = image.GetOrigin()
    header = {key: image.GetMetaData(key) for key in image.GetMetaDataKeys()}
    return Volume.from_ijk(np.asarray(_Pixels(image)), ijk_to_lps), header


def write_itk(volume: Volume, path: Path, header: Mapping[str, str]) -> None:
    grid, voxels = volume.grid, volume.voxels
    image = sitk.GetImageFromArray(
        voxels.view(np.uint8) if voxels.dtype == bool else voxels, voxels.ndim == 4
    )
    for key, value in header.items():
        image.SetMetaData(key, value)
    spacing = grid.spacing[::-1]
    image.SetSpacing(spacing.tolist())
    image.SetDirection((grid.ijk_to_lps[:3, :3] / spacing).ravel().tolist())
    image.SetOrigin(grid.affine[:3, 3].tolist())
    with replacing(path) as partial:
        try:
            sitk.WriteImage(image, _name(partial), useCompression=True, compressionLevel=1)
        except RuntimeError as error:
            raise OSError(errno.EIO, os.strerror(errno.EIO)) from error


def _require_voxel_file(path: Path, header: bytes) -> None:
    named = _META_DATA_FILE.search(header) or _NRRD_DATA_FILE.search(header)
    if named and named[1].upper() != b"LOCAL" and not (file := path.parent / os.fsdecode(named[1])).exists():
        raise InputError(
            f"{path} is only a header, and its voxels, {file.name}, are missing. Put that file beside it.",
            Status.UNREADABLE,
        )


def _require_whole_metaimage(path: Path, source: re.Match[bytes], size: int) -> None:
    """ITK takes damaged compressed voxels for good ones."""
    is_local = source[1].upper() == b"LOCAL"
    with (path if is_local else path.parent / os.fsdecode(source[1])).open("rb") as file:
        start = file.seek(source.end() if is_local else 0)
        if re.search(rb"CompressedData *= *[T1]", source.string[: source.start()], re.I):
            inflater, found = zlib.decompressobj(zlib.MAX_WBITS | 32), 0
            while found <= size and (chunk := file.read(_CHUNK_BYTES)):
                found += len(inflater.decompress(chunk))
            is_whole = found == size and inflater.eof
        else:
            is_whole = file.seek(0, os.SEEK_END) - start >= size
    if not is_whole:
        raise EOFError


def _name(path: Path) -> str:
    """SimpleITK ends the process on a name that is not Unicode."""
    if re.search("[\ud800-\udfff]", str(path)):
        raise InputError(f"The name of {path} is not UTF-8. Rename it.", Status.UNREADABLE)
    return str(path)
