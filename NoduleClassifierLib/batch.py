"""`batch`: one row of results for every row of a manifest."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from NoduleClassifierLib.core.errors import InputError, Status
from NoduleClassifierLib.core.files import file_stem
from NoduleClassifierLib.core.finding import Finding
from NoduleClassifierLib.datasets.manifest import MarkSource, Row
from NoduleClassifierLib.datasets.marked_scans import Marked, marked_scans, require_marks
from NoduleClassifierLib.imaging.volume_files import write_mask
from NoduleClassifierLib.inference.classifier import Classifier
from NoduleClassifierLib.inference.loading import load_classifier
from NoduleClassifierLib.pipeline import analyse
from NoduleClassifierLib.reports.csv_file import class_columns, csv_writer
from NoduleClassifierLib.reports.rows import COLUMNS, finding_cells


def run_batch(
    rows: Sequence[Row],
    out: Path,
    *,
    source: MarkSource | None = None,
    model: str | Path = "default",
    masks: Path | None = None,
    on_row: Callable[[], None] = lambda: None,
) -> Counter[Status]:
    """Write the results in the manifest's order, and return how many rows have each status."""
    require_marks(rows, source)
    _protect_inputs(rows, [out, *(_mask_path(masks, row) for row in rows if masks)])
    classifier = load_classifier(model)
    findings, columns = {}, [*COLUMNS, *class_columns(classifier.card.classes)]
    # Opened first, so that a bad path stops the run at its start.
    with csv_writer(out, ["nodule_id", *columns]) as write:
        for row, marked in marked_scans(rows, source):
            findings[row.line] = _finding(row, marked, classifier, masks)
            on_row()
        for row in rows:
            write([row.nodule_id, *map(finding_cells(findings[row.line], classifier.info).get, columns)])
    return Counter(finding.status for finding in findings.values())


def _finding(row: Row, marked: Marked | InputError, classifier: Classifier, masks: Path | None) -> Finding:
    if masks and not row.fault:
        with suppress(OSError):  # a mask from an earlier run must not pass for this one's
            _mask_path(masks, row).unlink()
    if isinstance(marked, InputError):
        return Finding.refused(row.nodule_id, marked)
    ct, roi = marked
    finding = analyse(ct, roi, classifier)
    if masks and finding.outline:
        try:
            write_mask(finding.outline, ct.grid, _mask_path(masks, row))
        except InputError as error:
            return Finding.refused(row.nodule_id, error)
    return replace(finding, outline=None, slices=())  # memory stays flat


def _mask_path(folder: Path, row: Row) -> Path:
    return folder / f"{file_stem(row.nodule_id)}.nii.gz"


def _protect_inputs(rows: Sequence[Row], outputs: Sequence[Path]) -> None:
    named = (row.path(column) for row in rows for column in ("image", "mask") if row.text(column))
    inputs = {path.resolve() for path in (rows[0].manifest, *named)}
    for output in outputs:
        if output.resolve() in inputs:
            raise InputError(
                f"{output} is one of the inputs, and would be overwritten. Write somewhere else."
            )
