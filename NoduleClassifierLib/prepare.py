"""`prepare`: from a manifest to a set that can be trained on without the scans."""

from collections.abc import Callable, Sequence
from pathlib import Path

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.measurements import measure
from NoduleClassifierLib.core.roi import cut_block
from NoduleClassifierLib.datasets.manifest import Row
from NoduleClassifierLib.datasets.marked_scans import Marked, marked_scans, require_marks
from NoduleClassifierLib.datasets.prepared import INDEX_FILE, PreparedSet, Record
from NoduleClassifierLib.pipeline import outline_nodule


def prepare(
    rows: Sequence[Row], out: Path, on_row: Callable[[], None] = lambda: None
) -> tuple[PreparedSet, list[tuple[Row, InputError]]]:
    """Write the set to `out`. Return it with the rows that were left out, and why."""
    if (out / INDEX_FILE).exists():
        raise InputError(f"{out} already holds a prepared set. Choose another --out, or delete that folder.")
    require_marks(rows, None)
    _require_one_fold_a_patient(rows)
    data, records, skipped = PreparedSet(out, []), {}, []
    for row, marked in marked_scans(rows, None):
        try:
            if isinstance(marked, InputError):
                raise marked
            records[row.line] = _store(data, row, marked)
        except InputError as error:
            skipped.append((row, error.with_traceback(None)))  # a traceback would keep the scan in memory
        on_row()
    if not records:
        raise InputError(f"No row could be prepared. The first says: {skipped[0][1]}")
    data.records.extend(record for _, record in sorted(records.items()))
    data.save_index()
    return data, skipped


def _store(data: PreparedSet, row: Row, marked: Marked) -> Record:
    patient, truth = row.required("patient_id"), row.truth()
    ct, roi = marked
    nodule = outline_nodule(cut_block(ct, roi), roi)
    diameter = row.number("diameter_mm") if row.text("diameter_mm") else measure(nodule.outline).long_axis_mm
    return Record(row.nodule_id, patient, row.fold(), truth, diameter, data.store(nodule))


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
