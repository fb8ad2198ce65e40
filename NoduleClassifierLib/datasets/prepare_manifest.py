"""A prepared set from a manifest."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.marks import Mark
from NoduleClassifierLib.core.measurements import measure
from NoduleClassifierLib.core.volume import Scan
from NoduleClassifierLib.datasets.manifest import Row
from NoduleClassifierLib.datasets.prepared import PreparedSet, Record, Skipped
from NoduleClassifierLib.datasets.row_runner import require_marks, resume_rows
from NoduleClassifierLib.pipeline import outline_nodule
from NoduleClassifierLib.storage.journal import Journal


def prepare_manifest(
    rows: Sequence[Row], out: Path, *, workers: int | None = None, on_row: Callable[[], None] = lambda: None
) -> tuple[PreparedSet, list[Skipped]]:
    """Write the set to `out`. Return it with the rows that were left out. The same call resumes."""
    require_marks(rows, None)
    _require_one_fold_a_patient(rows)
    data, skipped = PreparedSet.begin(out), []
    for row, result in resume_rows(
        rows,
        None,
        partial(_store, out),
        Journal(data.unfinished),
        rows[0].label_column,
        workers=workers,
        on_row=on_row,
        is_kept=lambda row, record: data.holds(record["content"]),
    ):
        if isinstance(result, InputError):
            skipped.append(Skipped(row.nodule_id, str(result)))
        else:
            data.records.append(Record.from_json(result))
    data.finish(skipped)
    return data, skipped


def _store(out: Path, row: Row, ct: Scan, mark: Mark) -> dict[str, Any]:
    patient, truth, nodule = row.required("patient_id"), row.truth(), outline_nodule(ct, mark)
    diameter = row.diameter_mm() or measure(nodule).long_axis_mm
    return asdict(
        Record(row.nodule_id, patient, row.fold(), truth, diameter, PreparedSet(out, []).store(nodule))
    )


def _require_one_fold_a_patient(rows: Sequence[Row]) -> None:
    first: dict[str, Row] = {}
    has_folds = any(row.text("fold") for row in rows)
    for row in rows:
        patient = row.text("patient_id")
        if not patient or row.fault:
            continue
        other = first.setdefault(patient.casefold(), row)
        if other.text("patient_id") != patient:
            raise row.error(
                f"'{patient}' is spelled '{other.text('patient_id')}' in line {other.line}. Use one spelling."
            )
        if has_folds and row.fold() is None:
            raise row.error("'fold' is empty. Give every row a fold, or none.")
        if row.fold() != other.fold():
            raise row.error(
                f"patient {patient} is in fold {row.fold()} here and in fold {other.fold()} in line "
                f"{other.line}. Keep each patient in one fold."
            )
