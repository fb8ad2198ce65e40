"""A CT series from DICOM files, ordered and placed by their positions alone."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom.filereader import read_file_meta_info
from pydicom.misc import is_dicom
from pydicom.uid import CTImageStorage

from NoduleClassifierLib.core.errors import InputError, Status
from NoduleClassifierLib.core.volume import Array, Grid, Volume

_TAGS = [
    "ImageOrientationPatient",
    "ImagePositionPatient",
    "ImageType",
    "InstanceNumber",
    "PixelSpacing",
    "SeriesInstanceUID",
    "SOPInstanceUID",
]
_IDENTITY = {"patient_name": "PatientName", "patient_id": "PatientID", "study_date": "StudyDate"}
_POSITION_TOLERANCE = 0.1  # of the slice spacing; headers round positions


@dataclass(frozen=True)
class DicomSlice:
    path: Path
    series: str
    instance: str
    number: int
    position: Array
    steps: Array  # from one row to the next, and from one column to the next


@dataclass(frozen=True)
class DicomSeries:
    """The images that DICOM results refer to."""

    files: list[Path]  # one for each slice of the grid
    grid: Grid

    @classmethod
    def of_files(cls, files: Iterable[Path]) -> Self | None:
        """Nothing unless they are CT slices."""
        if not (slices := _in_order(filter(None, map(read_slice_header, set(files))))):
            return None
        first = pydicom.dcmread(slices[0].path, stop_before_pixels=True)
        grid = Grid((len(slices), first.Rows, first.Columns), _affine(slices, slices[0].path.parent))
        return cls([one.path for one in slices], grid)

    def holds(self, ct: Volume) -> bool:
        """Whether the CT, in any axis order, lies where these images do and has their middle one's values."""
        offsets = np.linalg.norm(self.grid.corners()[:, None] - ct.grid.corners(), axis=-1).min(1)
        if offsets.max() > _POSITION_TOLERANCE * self.grid.spacing.min():
            return False
        k = len(self.files) // 2
        indices = ct.grid.to_index(
            self.grid.to_lps(np.insert(np.argwhere(np.ones(self.grid.shape[1:])), 0, k, 1))
        )
        own = ct.voxels[tuple(np.rint(indices).astype(int).T)]
        return np.allclose(own, _read_pixels([self.files[k]]).ravel(), rtol=0, atol=1)

    def identity(self) -> dict[str, str]:
        header = pydicom.dcmread(self.files[0], stop_before_pixels=True)
        return {name: str(header.get(keyword, "")) for name, keyword in _IDENTITY.items()}


@dataclass(frozen=True, eq=False)
class DicomVolume(Volume):
    series: DicomSeries


def read_dicom(path: Path) -> DicomVolume:
    """Read the one CT series in a folder and its subfolders, or the series that a file belongs to."""
    slices = _in_order(_only_series(path))
    ct = stack_slices(slices, path)
    return DicomVolume(ct.voxels, ct.affine, DicomSeries([one.path.absolute() for one in slices], ct.grid))


def stack_slices(slices: list[DicomSlice], path: Path) -> Volume:
    """Evenly spaced slices in order, as one volume. Errors name `path`."""
    affine = _affine(slices, path)
    return Volume(_read_pixels([one.path for one in slices]), affine)


def _in_order(slices: Iterable[DicomSlice]) -> list[DicomSlice]:
    return sorted(slices, key=lambda one: float(one.position @ np.cross(one.steps[1], one.steps[0])))


def _affine(slices: list[DicomSlice], path: Path) -> Array:
    affine = np.eye(4)
    affine[:3] = np.column_stack([_slice_step(slices, path), *slices[0].steps, slices[0].position])
    return affine


def _only_series(path: Path) -> list[DicomSlice]:
    files = path.rglob("*") if path.is_dir() else path.parent.iterdir()
    series: dict[str, dict[str, DicomSlice]] = defaultdict(dict)
    for one in filter(None, map(read_slice_header, sorted(files))):
        series[one.series][one.instance] = one  # copies of a file count once
    if not path.is_dir():
        given = read_slice_header(path)
        series = {given.series: series[given.series]} if given else {}
    if not series:
        raise InputError(
            f"{path} holds no CT slices. Give a single-frame DICOM CT series, NIfTI, NRRD or MetaImage.",
            Status.UNREADABLE,
        )
    if len(series) > 1:
        examples = [f"{next(iter(own.values())).path} ({len(own)} slices)" for own in series.values()]
        raise InputError(
            f"{path} holds {len(series)} CT series. "
            f"Give one file of the series to use: {', '.join(examples[:8])}."
        )
    return list(series.popitem()[1].values())


def read_slice_header(path: Path) -> DicomSlice | None:
    """Nothing for a file that is no CT slice."""
    if not path.is_file() or not is_dicom(path):
        return None
    try:
        if read_file_meta_info(path).MediaStorageSOPClassUID != CTImageStorage:
            return None  # before parsing it: reports and segmentations are slow to parse
        header = pydicom.dcmread(path, stop_before_pixels=True, specific_tags=_TAGS)
        if "LOCALIZER" in header.get("ImageType", ()):
            return None
        along_row, along_column = np.reshape(np.array(header.ImageOrientationPatient, float), (2, 3))
        steps = np.array([along_column, along_row]) * np.array(header.PixelSpacing, float)[:, None]
        position = np.array(header.ImagePositionPatient, float).reshape(3)
        number = header.get("InstanceNumber")
        number = number if isinstance(number, int) else 0
        return DicomSlice(path, header.SeriesInstanceUID, header.SOPInstanceUID, number, position, steps)
    except Exception as error:  # pydicom reports damage in many ways
        raise _damaged(path) from error


def _slice_step(slices: list[DicomSlice], path: Path) -> Array:
    if len(slices) < 2:
        raise InputError(f"{path} holds only one slice of its series. Give the whole series.")
    if not all(np.allclose(one.steps, slices[0].steps, atol=1e-3) for one in slices):
        raise InputError(
            f"The slices in {path} differ in orientation or pixel size. Export one plain series."
        )
    step = (slices[-1].position - slices[0].position) / (len(slices) - 1)
    gaps = np.array([np.linalg.norm(b.position - a.position) for a, b in pairwise(slices)])
    even = slices[0].position + np.arange(len(slices))[:, None] * step
    strays = np.linalg.norm([one.position for one in slices] - even, axis=1)
    if not gaps.all() or strays.max() > _POSITION_TOLERANCE * np.linalg.norm(step):
        worst = np.abs(gaps - np.median(gaps)).argmax()
        raise InputError(
            f"The slices in {path} are {np.median(gaps):g} mm apart, but {gaps[worst]:g} mm after "
            f"z = {slices[worst].position[2]:g}. Some are missing or doubled: export the series again."
        )
    return step


def _read_pixels(files: list[Path]) -> Array:
    reader = sitk.ImageFileReader()
    reader.SetImageIO("GDCMImageIO")
    reader.SetOutputPixelType(sitk.sitkInt16)
    voxels: Array | None = None
    for k, path in enumerate(files):
        reader.SetFileName(str(path))
        try:
            plane = sitk.GetArrayFromImage(reader.Execute())
            if voxels is None:
                voxels = np.empty((len(files), *plane.shape[1:]), np.int16)
            voxels[k : k + 1] = plane
        except (RuntimeError, ValueError) as error:
            raise _damaged(path) from error
    assert voxels is not None
    return voxels


def _damaged(path: Path) -> InputError:
    return InputError(f"{path} is a damaged DICOM file. Copy or export the series again.", Status.UNREADABLE)
