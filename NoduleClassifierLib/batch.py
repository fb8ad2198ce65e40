"""`batch`: one row of results for every row of a manifest."""

import shutil
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from NoduleClassifierLib.core.errors import InputError, Status
from NoduleClassifierLib.core.finding import Finding
from NoduleClassifierLib.core.marks import Mark
from NoduleClassifierLib.core.volume import Scan
from NoduleClassifierLib.datasets.manifest import MarkSource, Row
from NoduleClassifierLib.datasets.row_runner import require_marks, resume_rows
from NoduleClassifierLib.imaging.volume_files import write_mask
from NoduleClassifierLib.inference.loading import load_classifier
from NoduleClassifierLib.pipeline import analyse
from NoduleClassifierLib.reports.csv_file import class_columns, csv_writer
from NoduleClassifierLib.reports.table_rows import COLUMNS, finding_cells
from NoduleClassifierLib.storage.files import file_stem, workspace, writing
from NoduleClassifierLib.storage.journal import Journal


def run_batch(
    rows: Sequence[Row],
    out: Path,
    *,
    source: MarkSource | None = None,
    model: str | Path = "default",
    masks: Path | None = None,
    workers: int | None = None,
    on_row: Callable[[], None] = lambda: None,
) -> Counter[Status]:
    """Write the results in the manifest's order, and return how many rows have each status.

    Earlier results and masks stay as they are until all rows are done. The same call resumes.
    """
    require_marks(rows, source)
    _protect_inputs(rows, [out, *(masks / _mask_name(row) for row in rows if masks)])
    classifier, statuses = load_classifier(model), Counter[Status]()
    with writing(out):
        if out.is_dir():
            raise InputError(f"{out} is a folder. Give --out the name of a CSV file.")
        unfinished = workspace(out, "batch")
    with writing(masks or out):
        new_masks = masks and workspace(masks / out.name, "masks")
    results = resume_rows(
        rows,
        source,
        partial(_score, model, new_masks),
        Journal(unfinished),
        (classifier.info, masks),
        workers=workers,
        on_row=on_row,
        is_kept=lambda row, cells: (
            not (new_masks and cells["has_mask"]) or (new_masks / _mask_name(row)).exists()
        ),
    )
    columns = [*COLUMNS, *class_columns(classifier.card.classes)]
    with_mask = set()
    with csv_writer(out, ["nodule_id", *columns]) as write:
        for row, cells in results:
            if isinstance(cells, InputError):
                cells = finding_cells(Finding.refused(row.nodule_id, cells), classifier.info)
            write([row.nodule_id, *map(cells.get, columns)])
            statuses[Status(str(cells["status"]))] += 1
            if cells.get("has_mask"):
                with_mask.add(row.line)
        if statuses[Status.UNREADABLE] == len(rows) and out.exists():
            raise InputError(
                f"No row could be read, so {out} stays as it is. Check that the scans are there."
            )
    if new_masks:
        _move_masks(rows, with_mask, new_masks)
    shutil.rmtree(unfinished)
    return statuses


def _score(model: str | Path, masks: Path | None, row: Row, ct: Scan, mark: Mark) -> dict[str, Any]:
    classifier = load_classifier(model)
    finding = analyse(ct, mark, classifier)
    if masks and finding.outline:
        write_mask(finding.outline, ct.grid, masks / _mask_name(row))
    return finding_cells(finding, classifier.info) | {"has_mask": finding.outline is not None}


def _move_masks(rows: Sequence[Row], with_mask: set[int], unfinished: Path) -> None:
    for row in rows:
        name = _mask_name(row)
        if row.line in with_mask:
            (unfinished / name).replace(unfinished.parent / name)
        elif not row.fault:
            with suppress(OSError):  # a mask from an earlier run must not pass for this one's
                (unfinished.parent / name).unlink()
    shutil.rmtree(unfinished)


def _mask_name(row: Row) -> str:
    return f"{file_stem(row.nodule_id)}.nii.gz"


def _protect_inputs(rows: Sequence[Row], outputs: Sequence[Path]) -> None:
    named = {row.path(column) for row in rows for column in ("image", "mask") if row.text(column)}
    inputs = {_identity(path) for path in (rows[0].manifest, *named)} - {None}
    for output in outputs:
        if _identity(output) in inputs:
            raise InputError(
                f"{output} is one of the inputs, and would be overwritten. Write somewhere else."
            )


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for each name of a file, also where letter case does not count."""
    with suppress(OSError, ValueError):
        return (status := path.stat()).st_dev, status.st_ino
    return None
