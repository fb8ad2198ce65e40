"""NIfTI, NRRD and MetaImage files."""

import gzip
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from NoduleClassifierLib.core.errors import InputError, Status
from NoduleClassifierLib.core.files import replacing
from NoduleClassifierLib.core.volume import Grid, Volume

VOLUME_SUFFIXES = (".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd")


def is_volume_file(path: Path) -> bool:
    return path.name.lower().endswith(VOLUME_SUFFIXES)


@contextmanager
def opening(path: Path) -> Iterator[None]:
    """Whatever the file system has against a path, or a file below it, becomes an `InputError`."""
    try:
        if not path.exists():
            raise InputError(f"{path} does not exist. Check the path.", Status.UNREADABLE)
        yield
    except OSError as error:
        message = (
            f"{error.filename or path} cannot be opened ({error.strerror}). Check the path and its rights."
        )
        raise InputError(message, Status.UNREADABLE) from error


def read_image(path: Path) -> sitk.Image:
    try:
        image = sitk.ReadImage(str(path))
        if path.name.lower().endswith((".nii", ".nii.gz")):
            _require_whole_nifti(path, image)
    except (RuntimeError, OSError, EOFError, zlib.error) as error:
        raise InputError(
            f"{path} cannot be read as a volume. It may be damaged: copy or export it again.",
            Status.UNREADABLE,
        ) from error
    if image.GetDimension() != 3:
        raise InputError(
            f"{path} has {image.GetDimension()} dimensions. Give a 3D volume.", Status.UNREADABLE
        )
    return image


def _require_whole_nifti(path: Path, image: sitk.Image) -> None:
    """ITK fills the missing end of a NIfTI file with zeros, and says nothing."""
    voxel_bytes = int(image.GetMetaData("bitpix")) // 8
    size = int(float(image.GetMetaData("vox_offset"))) + image.GetNumberOfPixels() * voxel_bytes
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        file.seek(size - 1)
        if not file.read(1):
            raise EOFError


def to_volume(image: sitk.Image) -> Volume:
    ijk_to_lps = np.eye(4)
    ijk_to_lps[:3, :3] = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
    ijk_to_lps[:3, 3] = image.GetOrigin()
    return Volume.from_ijk(sitk.GetArrayFromImage(image), ijk_to_lps)


def write_volume(volume: Volume, path: Path, header: Mapping[str, str] | None = None) -> None:
    grid, voxels = volume.grid, volume.voxels
    image = sitk.GetImageFromArray(
        voxels.view(np.uint8) if voxels.dtype == bool else voxels, voxels.ndim == 4
    )
    for key, value in (header or {}).items():
        image.SetMetaData(key, value)
    spacing = grid.spacing[::-1]
    image.SetSpacing(spacing.tolist())
    image.SetDirection((grid.ijk_to_lps[:3, :3] / spacing).ravel().tolist())
    image.SetOrigin(grid.affine[:3, 3].tolist())
    try:
        with replacing(path) as partial:
            sitk.WriteImage(image, str(partial), useCompression=True)
    except (RuntimeError, OSError) as error:
        raise InputError(
            f"{path} cannot be written. Check its name, and the space and rights there."
        ) from error


def write_mask(outline: Volume, grid: Grid, path: Path) -> None:
    """Write an outline on the grid of the CT that it came from."""
    axes = grid.affine[:3, :3] / grid.spacing
    if not np.allclose(axes.T @ axes, np.eye(3), atol=1e-3):
        grid = outline.grid  # NIfTI readers refuse the sheared grid of a tilted gantry
    write_volume(outline.mask_on(grid), path)
