"""A CT in HU, from any supported source."""

from os import PathLike
from pathlib import Path

import numpy as np

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.volume import Volume
from NoduleClassifierLib.imaging.volume_files import is_volume_file, opening, read_image, to_volume


def read_ct(source: str | PathLike[str]) -> Volume:
    """Read a DICOM folder, one file of a DICOM series, or a NIfTI, NRRD or MetaImage volume."""
    path = Path(source)
    with opening(path):
        if path.is_dir() or not is_volume_file(path):
            from NoduleClassifierLib.imaging.dicom import read_dicom  # pydicom takes a while to import

            return read_dicom(path)
        ct = to_volume(read_image(path))
    if ct.voxels.ndim != 3 or np.iscomplexobj(ct.voxels):
        raise InputError(f"{path} has several values for each voxel. Give a CT in HU.")
    return ct
