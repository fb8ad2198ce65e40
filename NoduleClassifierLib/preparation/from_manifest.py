"""A prepared set from a manifest."""

from collections.abc import Callable, Sequence
from pathlib import Path

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.measuring import measure
from NoduleClassifierLib.core.roi import cut_block
from NoduleClassifierLib.datasets.manifest import Row
from NoduleClassifierLib.datasets.marked_scans import Marked, marked_scans, require_marks
from NoduleClassifierLib.datasets.prepared import PreparedSet, Record, Skipped
from NoduleClassifierLib.pipeline import outline_nodule


def prepare_manifest(
    rows: Sequence[Row], out: Path, on_row: Callable[[], None] = lambda: None
) -> tuple[PreparedSet, list[Skipped]]:
    """Write the set to `out`. Return it with the rows that were left out."""
    data = PreparedSet.create(out)
    require_marks(rows, None)
    _require_one_fold_a_patient(rows)
    records, skipped = {}, []
    for row, marked in marked_scans(rows, None):
        try:
            if isinstance(marked, InputError):
                raise marked
            records[row.line] = _store(data, row, marked)
        except InputError as error:
            skipped.append(Skipped(row.nodule_id, str(error)))
        on_row()
    data.records.extend(record for _, record in sorted(records.items()))
    data.finish(skipped)
    return data, skipped


def _store(data: PreparedSet, row: Row, marked: Marked) -> Record:
    patient, truth = row.required("patient_id"), row.truth()
    ct, roi = marked
    nodule = outline_nodule(cut_block(ct, roi), roi)
    diameter = row.number("diameter_mm") if row.text("diameter_mm") else measure(nodule).long_axis_mm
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
