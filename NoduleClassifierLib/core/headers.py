"""What a scan's DICOM headers say about it and its patient."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date


@dataclass(frozen=True)
class ImageNumbers:
    """The numbers by which a viewer calls a series' slices, with each one's height along their normal."""

    normal: tuple[float, ...]
    heights_mm: tuple[float, ...]
    numbers: tuple[int, ...]

    def at(self, position: Sequence[float]) -> int:
        height = sum(along * share for along, share in zip(position, self.normal, strict=True))
        return min(zip(self.heights_mm, self.numbers, strict=True), key=lambda image: abs(image[0] - height))[
            1
        ]


@dataclass(frozen=True)
class ScanHeaders:
    """A value that the headers lack is empty. Those that name the patient stay out of `repr`."""

    series_uid: str = field(default="", repr=False)
    series_number: str = ""
    slice_thickness_mm: float | None = None
    is_projection: bool = False
    patient_id: str = field(default="", repr=False)
    patient_name: str = field(default="", repr=False)
    birth_date: date | None = field(default=None, repr=False)
    sex: str | None = None  # as `PatientFacts` spells it
    age: int | None = None
    study_date: date | None = field(default=None, repr=False)
    image_numbers: ImageNumbers | None = field(default=None, repr=False)

    def identity(self) -> dict[str, str]:
        """What an export shows only when it is asked to."""
        day = self.study_date.strftime("%Y%m%d") if self.study_date else ""
        return {"patient_name": self.patient_name, "patient_id": self.patient_id, "study_date": day}

    def without_names(self) -> "ScanHeaders":
        return replace(self, series_uid="", patient_id="", patient_name="", birth_date=None)

    def other_patient_in(self, other: "ScanHeaders") -> str:
        """Which value shows that the two are different people, in words. Anonymisers may give all one ID."""
        values = {
            "patient IDs": (self.patient_id.strip().casefold(), other.patient_id.strip().casefold()),
            "birth dates": (self.birth_date, other.birth_date),
            "sexes": (self.sex, other.sex),
        }
        if not (self.patient_id and other.patient_id):
            values["patient names"] = self.patient_name.casefold(), other.patient_name.casefold()
        return next(
            (what for what, (ours, theirs) in values.items() if ours and theirs and ours != theirs), ""
        )
