"""NIfTI, NRRD and MetaImage files. Each format's library is imported when it is needed."""

from collections.abc import Mapping
from pathlib import Path

from NoduleClassifierLib.core.errors import InputError, Status, refusing_damage
from NoduleClassifierLib.core.limits import require_spacing
from NoduleClassifierLib.core.volume import Grid, Volume

_NIFTI_SUFFIXES = (".nii", ".nii.gz")
_VOLUME_SUFFIXES = (*_NIFTI_SUFFIXES, ".nrrd", ".nhdr", ".mha", ".mhd")


def is_volume_file(path: Path) -> bool:
    return path.name.lower().endswith(_VOLUME_SUFFIXES)


def read_volume(path: Path) -> tuple[Volume, dict[str, str]]:
    """The voxels, with a last axis if each has several values, and the header's other fields."""
    damaged = f"{path} cannot be read as a volume. It is truncated or damaged: copy or export it again."
    with refusing_damage(InputError(damaged, Status.UNREADABLE)):
        if path.name.lower().endswith(_NIFTI_SUFFIXES):
            from NoduleClassifierLib.imaging.nifti import read_nifti

            volume, header = read_nifti(path), dict[str, str]()
        else:
            from NoduleClassifierLib.imaging.itk_files import read_itk

            volume, header = read_itk(path)
    if volume is None:
        raise InputError(f"{path} has no spacing in its header. Convert the scan again with its geometry.")
    if volume.voxels.dtype.kind not in "iuf":
        raise InputError(f"{path} has several values for each voxel. Give a CT in HU, or a mask.")
    require_spacing(Grid(volume.voxels.shape[:3], volume.affine), path)
    return volume, header


def write_volume(volume: Volume, path: Path, header: Mapping[str, str] | None = None) -> None:
    if path.name.lower().endswith(_NIFTI_SUFFIXES):
        from NoduleClassifierLib.imaging.nifti import write_nifti

        write_nifti(volume, path)
    else:
        from NoduleClassifierLib.imaging.itk_files import write_itk

        write_itk(volume, path, header or {})


def write_mask(outline: Volume, grid: Grid, path: Path) -> None:
    """Write an outline on the grid of the CT that it came from."""
    if grid.is_sheared:  # ITK opens no sheared NIfTI
        grid = outline.grid
    write_volume(outline.mask_on(grid), path)
