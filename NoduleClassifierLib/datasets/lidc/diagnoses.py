"""LIDC-IDRI's diagnosis sheet, tcia-diagnosis-data-2012-04-20.xls."""

import io
from dataclasses import dataclass
from pathlib import Path

import xlrd

from NoduleClassifierLib.core.errors import InputError, Status
from NoduleClassifierLib.datasets.labels import DIAGNOSES

_BY_CODE = dict(enumerate((None, *DIAGNOSES)))


@dataclass(frozen=True)
class Diagnosis:
    """`None` is the sheet's 'unknown'."""

    patient: str | None = None
    nodules: tuple[str | None, ...] = ()

    def of_each(self, nodule_count: int) -> str | None:
        """The sheet gives no positions, so its nodule entries count only if they cover all, and agree."""
        unambiguous = len(self.nodules) >= nodule_count and len(set(self.nodules)) == 1
        return (self.nodules[0] if unambiguous else None) or self.patient


def read_diagnoses(path: Path) -> dict[str, Diagnosis]:
    content = path.read_bytes()
    try:
        sheet = xlrd.open_workbook(file_contents=content, logfile=io.StringIO()).sheet_by_index(0)
        headings, *rows = map(sheet.row_values, range(sheet.nrows))
        (patient,), nodules = (
            [n for n, heading in enumerate(headings) if f"Diagnosis at the {level} Level" in heading]
            for level in ("Patient", "Nodule")
        )
        return {
            row[0].strip(): Diagnosis(
                _BY_CODE[row[patient]], tuple(_BY_CODE[row[n]] for n in nodules if str(row[n]).strip())
            )
            for row in rows
            if row[0].strip()
        }
    except Exception as error:  # xlrd reports damage in many ways
        raise InputError(
            f"{path} is not LIDC-IDRI's diagnosis sheet. Give tcia-diagnosis-data-2012-04-20.xls unchanged.",
            Status.UNREADABLE,
        ) from error
