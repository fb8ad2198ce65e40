"""A CT in HU, from any supported source."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, cast

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.volume import Scan, Volume
from NoduleClassifierLib.imaging.volume_files import is_volume_file, read_volume
from NoduleClassifierLib.storage.files import opening

if TYPE_CHECKING:
    from NoduleClassifierLib.imaging.dicom.series import DicomSeries


def read_ct(source: str | PathLike[str], series: str | int | None = None) -> Volume:
    """Read a DICOM folder or one of its files, a ZIP archive, or a NIfTI, NRRD or MetaImage volume.

    >>> ct = read_ct("ct-folder")
    >>> ct.voxels.shape, ct.grid.spacing

    Args:
        series: the number or UID of the one to use, if the folder holds several.
            "3:2" is acquisition 2 of series 3.
    """
    scan = open_ct(Path(source), series)
    return scan.whole()


def open_ct(path: Path, series: str | int | None = None) -> "Volume | DicomSeries":
    """As `read_ct`, but DICOM slices are decoded only when they are needed."""
    with opening(path):
        if path.suffix.lower() == ".zip" and path.is_file():
            from NoduleClassifierLib.imaging.archives import open_zipped

            return open_zipped(path, lambda unpacked: open_ct(unpacked, series))
        if path.is_dir() or not is_volume_file(path):
            from NoduleClassifierLib.imaging.dicom.folder import open_series  # pydicom is slow to import

            return open_series(path, None if series is None else str(series))
        if series is not None:
            raise InputError(f"`series` is for DICOM, and {path} is one volume. Leave it out.")
        ct, _ = read_volume(path)
    if ct.voxels.ndim != 3:
        raise InputError(f"{path} has several values for each voxel. Give a CT in HU.")
    return ct


def series_of(ct: Scan) -> "DicomSeries | None":
    return getattr(ct, "series", None) if isinstance(ct, Volume) else cast("DicomSeries", ct)
