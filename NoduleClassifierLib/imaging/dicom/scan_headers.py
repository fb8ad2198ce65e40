"""What a DICOM file says about its scan and its patient. A value that is not valid counts as absent."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import date
from pathlib import Path

from pydicom import Dataset

from NoduleClassifierLib.core.headers import ScanHeaders
from NoduleClassifierLib.imaging.dicom.frames import group, parsing, read_dataset

_SEXES = {"F": "female", "M": "male"}


def read_headers(path: Path) -> ScanHeaders:
    with parsing(path):
        return _headers(read_dataset(path))


def headers_of_source(path: Path) -> ScanHeaders:
    """Those of the CT that a SEG or an SR was made for."""
    with parsing(path):
        header = read_dataset(path)
        sources = header.get("ReferencedSeriesSequence") or [Dataset()]
        return replace(
            _headers(header), series_uid=str(sources[0].get("SeriesInstanceUID", "")), series_number=""
        )


def tracking_uids(segmentation: Path) -> list[str]:
    with parsing(segmentation):
        segments = read_dataset(segmentation).SegmentSequence
        return [str(segment.get("TrackingUID", "")) for segment in segments]


def headers_from_identity(identity: Mapping[str, object]) -> ScanHeaders:
    """The reverse of `ScanHeaders.identity`."""
    name, patient_id, day = (
        str(identity.get(key) or "") for key in ("patient_name", "patient_id", "study_date")
    )
    return ScanHeaders(patient_name=name, patient_id=patient_id, study_date=_date(day))


def _headers(header: Dataset) -> ScanHeaders:
    def text(keyword: str) -> str:
        return str(header.get(keyword) or "").strip()

    born, day = _date(text("PatientBirthDate")), _date(text("StudyDate"))
    years = re.fullmatch(r"(\d{1,3})Y?", text("PatientAge"))
    age = int(years[1]) if years else 0
    if not age and born and day:
        age = day.year - born.year - ((day.month, day.day) < (born.month, born.day))
    return ScanHeaders(
        series_uid=text("SeriesInstanceUID"),
        series_number=text("SeriesNumber"),
        slice_thickness_mm=float(group(header, 0, "PixelMeasuresSequence").get("SliceThickness") or 0)
        or None,
        patient_id=text("PatientID"),
        patient_name=text("PatientName"),
        birth_date=born,
        sex=_SEXES.get(text("PatientSex").upper()),
        age=age if 1 <= age <= 120 else None,
        study_date=day,
    )


def _date(text: str) -> date | None:
    with suppress(ValueError):
        return date.fromisoformat(text.replace(".", ""))
    return None
