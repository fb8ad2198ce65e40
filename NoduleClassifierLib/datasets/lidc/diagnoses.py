"""LIDC-IDRI's diagnosis sheet, tcia-diagnosis-data-2012-04-20.xls."""

from dataclasses import dataclass
from pathlib import Path

from NoduleClassifierLib.core.errors import InputError, Status
from NoduleClassifierLib.datasets.labels import DIAGNOSES
from NoduleClassifierLib.datasets.sheets import read_table

_BY_CODE = {str(code): name for code, name in enumerate((None, *DIAGNOSES))}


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
    (_, headings), *lines = read_table(path, "TCIA Patient ID", "TCIA Patient ID")
    names = [" ".join(heading.lower().split()) for heading in headings]
    try:
        (patient,), nodules = (
            [n for n, name in enumerate(names) if f"diagnosis at the {level} level" in name]
            for level in ("patient", "nodule")
        )
        column, rows = names.index("tcia patient id"), [dict(enumerate(cells)) for _, cells in lines]
        return {
            row[column].upper(): Diagnosis(
                _BY_CODE[row[patient]], tuple(_BY_CODE[row[n]] for n in nodules if row.get(n))
            )
            for row in rows
            if row.get(column)
        }
    except (ValueError, KeyError) as error:
        raise InputError(
            f"{path} is not LIDC-IDRI's diagnosis sheet. Give tcia-diagnosis-data-2012-04-20.xls.",
            Status.UNREADABLE,
        ) from error
