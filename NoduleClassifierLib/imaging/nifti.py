"""NIfTI. ITK would fill a truncated file with zeros, straighten a tilted one, and pass over a full disk."""

from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import numpy as np
from isal import igzip, isal_zlib
from nibabel.nifti1 import Nifti1Header, Nifti1Image
from nibabel.nifti2 import Nifti2Header

from NoduleClassifierLib.core.errors import InputError, Status, refusing_damage
from NoduleClassifierLib.core.limits import require_size
from NoduleClassifierLib.core.volume import RAS_TO_LPS, Array, Grid, Volume
from NoduleClassifierLib.storage.atomic import replacing

_MM_BY_UNIT_CODE = {1: 1000.0, 3: 0.001}
_SCANNER_CODE = 1
_WRITER = b"NoduleClassifier"
_HEADER_BYTES, _MOST_SURPLUS_BYTES = 348, 2**20


def read_nifti(path: Path) -> Volume | None:
    """Nothing if it has no spacing."""
    with _open(path, "rb") as file:
        start = file.read(Nifti2Header.sizeof_hdr)
        kind = Nifti2Header if Nifti2Header.may_contain_header(start) else Nifti1Header
        header: Any = kind(start[: kind.sizeof_hdr], check=False)
        if header["magic"] != kind.single_magic or header.get_data_offset() < kind.sizeof_hdr:
            raise ValueError("not NIfTI")
        sides, stored = header.get_data_shape(), header.get_data_dtype()
        if len(sides) < 3 or any(n != 1 for n in sides[3:]):
            raise InputError(f"{path} has {len(sides)} dimensions. Give a 3D volume.", Status.UNREADABLE)
        if stored.kind not in "iuf":
            raise InputError(f"{path} has several values for each voxel. Give a CT in HU, or a mask.")
        require_size(shape := sides[2::-1], path, stored.itemsize)
        if (ijk_to_ras := _placement(header)) is None:
            return None
        slope, intercept = header.get_slope_inter()
        is_scaled = slope is not None and (slope, intercept) != (1, 0)
        voxels = np.empty(shape, np.float32 if is_scaled or stored.kind == "f" else stored.newbyteorder("="))
        file.seek(header.get_data_offset())
        for plane in voxels:  # so that the volume is in memory once
            values = np.frombuffer(file.read(plane.size * stored.itemsize), stored).reshape(plane.shape)
            plane[...] = values * slope + intercept if is_scaled else values
        if len(file.read(_MOST_SURPLUS_BYTES)) == _MOST_SURPLUS_BYTES:  # gzip checks its sum at the end
            raise ValueError("more voxels than the header says")
    return Volume.from_ijk(voxels, RAS_TO_LPS @ ijk_to_ras)


def write_nifti(volume: Volume, path: Path) -> None:
    voxels = volume.voxels.view(np.uint8) if volume.voxels.dtype == bool else volume.voxels
    image = Nifti1Image(voxels.T, affine := RAS_TO_LPS @ volume.grid.ijk_to_lps, dtype=voxels.dtype)
    image.set_qform(affine, _SCANNER_CODE)
    image.set_sform(affine, _SCANNER_CODE)
    image.header.set_xyzt_units("mm")
    image.header["descrip"] = _signature(voxels)
    with replacing(path) as partial, _open(partial, "wb") as file:
        image.to_stream(file)


def is_unedited(path: Path) -> bool:
    """Whether `write_nifti` wrote it. An editor may keep the header, but then the voxels no longer match."""
    with suppress(InputError, OSError), refusing_damage(InputError("")), _open(path, "rb") as file:
        signature = Nifti1Header(file.read(_HEADER_BYTES), check=False)["descrip"].item()
        volume = read_nifti(path) if signature.startswith(_WRITER) else None
        return volume is not None and signature == _signature(volume.voxels)
    return False


def _signature(voxels: Array) -> bytes:
    return b"%s %08x" % (_WRITER, isal_zlib.crc32(np.ascontiguousarray(voxels).data))


def _open(path: Path, mode: Literal["rb", "wb"]) -> Any:
    """ISA-L is many times as fast as zlib on a mask's zeros. Without a time, equal masks are equal files."""
    return (
        igzip.IGzipFile(path, mode, compresslevel=1, mtime=0)
        if path.suffix.lower() == ".gz"
        else path.open(mode)
    )


def _placement(header: Any) -> Array | None:
    """Of the two in a header, the one that ITK and so Slicer take, unless only the other holds the shear."""
    sform, pixdim = header.get_sform(), header["pixdim"]
    has_qform, has_spacing = header["qform_code"] > 0, bool(pixdim[1:4].all())
    prefers_sform = header["sform_code"] == _SCANNER_CODE or not (has_qform and has_spacing)
    if header["sform_code"] > 0 and (prefers_sform or Grid((), sform).is_sheared):
        affine = sform
    elif not has_spacing:
        return None
    elif has_qform:
        pixdim[0], pixdim[1:4] = -1 if pixdim[0] < 0 else 1, np.abs(pixdim[1:4])
        affine = header.get_qform()
    else:
        affine = RAS_TO_LPS @ np.diag([*pixdim[1:4], 1])
    affine[:3] *= _MM_BY_UNIT_CODE.get(int(header["xyzt_units"]) % 8, 1)
    return affine
