"""The nodules marked in a markup or segmentation file."""

import csv
from pathlib import Path

from NoduleClassifierLib.core.errors import MALFORMED, InputError, Status
from NoduleClassifierLib.core.limits import MAX_MARKS, MAX_MARKUP_MB, require_megabytes
from NoduleClassifierLib.core.marks import Mark
from NoduleClassifierLib.core.volume import Scan
from NoduleClassifierLib.imaging.ct import series_of
from NoduleClassifierLib.imaging.label_maps import read_masks
from NoduleClassifierLib.imaging.markups import read_fcsv, read_markups_json
from NoduleClassifierLib.imaging.volume_files import is_volume_file
from NoduleClassifierLib.storage.files import opening

_MARKUP_READERS = {".json": read_markups_json, ".fcsv": read_fcsv}


def read_marks(path: Path, ct: Scan | None = None) -> list[Mark]:
    """One mark for each point, line, box, segment or label value. A SEG must be that of a DICOM `ct`.

    None is named after the file, whose name often holds the patient's.
    """
    with opening(path):
        try:
            marks = _read_any(path, ct)
        except (*MALFORMED, csv.Error) as error:
            raise InputError(
                f"{path} cannot be read ({type(error).__name__}: {error!s:.200}). Save it from Slicer again.",
                Status.UNREADABLE,
            ) from error
    if not marks:
        raise InputError(f"{path} holds no placed point, box or segment. Mark the nodule and save it again.")
    if len(marks) > MAX_MARKS:
        raise InputError(
            f"{path} has over {MAX_MARKS} marks. Give one with only the nodules.", Status.TOO_LARGE
        )
    return marks


def _read_any(path: Path, ct: Scan | None) -> list[Mark]:
    if is_volume_file(path):
        return read_masks(path)
    if read := _MARKUP_READERS.get(path.suffix.lower()):
        require_megabytes(path, path.stat().st_size, MAX_MARKUP_MB)
        return read(path)
    from pydicom.misc import is_dicom

    from NoduleClassifierLib.imaging.dicom.segments import read_segments

    if path.is_file() and is_dicom(path):
        return read_segments(path, series_of(ct) if ct else None)
    raise InputError(
        f"{path} is not a markup or segmentation file. "
        "Give .mrk.json, .fcsv, .seg.nrrd, DICOM SEG, NIfTI, NRRD or MetaImage.",
        Status.UNREADABLE,
    )
