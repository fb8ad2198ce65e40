"""A prepared set from a manifest."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.measurements import measure
from NoduleClassifierLib.core.volume import Scan, Volume
from NoduleClassifierLib.datasets.manifest import Row
from NoduleClassifierLib.datasets.prepared import PreparedSet, Record, Skipped
from NoduleClassifierLib.datasets.recognition import keys_of, plain_id
from NoduleClassifierLib.datasets.row_marks import read_row_mark, require_marks
from NoduleClassifierLib.datasets.row_runner import resume_rows
from NoduleClassifierLib.datasets.whole_scans import store_whole_scan
from NoduleClassifierLib.imaging.ct import read_ct
from NoduleClassifierLib.inference.bundled import find_segmenter
from NoduleClassifierLib.inference.loading import ModelName, load_segmenter
from NoduleClassifierLib.inference.model_card import ModelCard
from NoduleClassifierLib.pipeline import outline_nodule
from NoduleClassifierLib.storage.documents import from_document
from NoduleClassifierLib.storage.journal import Journal


def prepare_manifest(
    rows: Sequence[Row],
    out: Path,
    *,
    segmenter: ModelName | None = None,
    workers: int | None = None,
    on_row: Callable[[], None] = lambda: None,
) -> tuple[PreparedSet, list[Skipped]]:
    """Write the set to `out`. Return it with the rows that were left out. The same call resumes."""
    if nodules := [row for row in rows if not row.is_whole_scan]:
        require_marks(nodules, None)
    _require_one_fold_a_patient(rows)
    skipped = []
    with PreparedSet.writing(out) as data:
        for row, result in resume_rows(
            rows,
            partial(_store, out, segmenter),
            Journal(data.unfinished),
            (rows[0].label_column, ModelCard.read(find_segmenter(segmenter)).checksums),
            workers=workers,
            on_row=on_row,
            is_kept=lambda row, record: data.holds(record["content"]),
        ):
            if isinstance(result, InputError):
                skipped.append(Skipped(row.nodule_id, str(result)))
            else:
                data.records.append(from_document(result, Record))
        _require_one_patient_a_scan(data.records)
        data.finish(skipped)
    return data, skipped


def _store(out: Path, segmenter: ModelName | None, row: Row, ct: Scan) -> dict[str, Any]:
    patient, truth = row.required("patient_id"), row.truth()
    if row.is_whole_scan:
        return asdict(store_whole_scan(PreparedSet(out, []), row, ct))
    nodule = outline_nodule(ct, read_row_mark(row, None, ct), load_segmenter(segmenter))
    others = None
    if row.text("others"):
        labels = read_ct(row.path("others"))
        others = Volume(labels.voxels != 0, labels.affine).resampled(nodule.grid).voxels > 0
    diameter = row.diameter_mm() or measure(nodule).long_axis_mm
    content, keys = (
        PreparedSet(out, []).store(nodule, others),
        keys_of(ct, nodule.outline, row.text("series_uid")),
    )
    return asdict(Record(row.nodule_id, patient, row.fold(), truth, diameter, content, keys))


def _require_one_patient_a_scan(records: Sequence[Record]) -> None:
    """Otherwise one patient could be in two folds."""
    first: dict[str, Record] = {}
    for record in records:
        for key in record.keys:
            if (other := first.setdefault(key, record)).patient_id != record.patient_id:
                raise InputError(
                    f"'{other.nodule_id}' of patient {other.patient_id} and '{record.nodule_id}' of patient "
                    f"{record.patient_id} are of the same {key.split()[0]}. Give both rows one patient_id."
                )


def _require_one_fold_a_patient(rows: Sequence[Row]) -> None:
    first: dict[str, Row] = {}
    has_folds = any(row.text("fold") for row in rows)
    for row in rows:
        patient = row.text("patient_id")
        if not patient or row.fault:
            continue
        other = first.setdefault(plain_id(patient), row)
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
