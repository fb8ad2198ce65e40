"""`batch`: one row of results for every row of a manifest."""

import os
import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

from NoduleClassifierLib.core.errors import InputError, Status
from NoduleClassifierLib.core.finding import Finding
from NoduleClassifierLib.core.volume import Scan
from NoduleClassifierLib.datasets.manifest import MarkSource, Row
from NoduleClassifierLib.datasets.row_marks import read_row_mark, require_marks
from NoduleClassifierLib.datasets.row_runner import resume_rows
from NoduleClassifierLib.imaging.nifti import is_unedited
from NoduleClassifierLib.imaging.volume_files import write_mask
from NoduleClassifierLib.inference.loading import ModelName, Models, load_models
from NoduleClassifierLib.pipeline import analyse
from NoduleClassifierLib.reports.csv_file import class_columns, csv_writer
from NoduleClassifierLib.reports.table_rows import COLUMNS, finding_cells
from NoduleClassifierLib.storage.atomic import not_ours, require_not_an_input, sole_writer, workspace, writing
from NoduleClassifierLib.storage.files import file_stem
from NoduleClassifierLib.storage.journal import Journal, Outcome
from NoduleClassifierLib.storage.signed_rows import CHECKSUM_COLUMN, is_signed_table, row_checksum


def run_batch(
    rows: Sequence[Row],
    out: Path,
    *,
    source: MarkSource | None = None,
    model: ModelName = "default",
    segmenter: ModelName | None = None,
    masks: Path | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    on_row: Callable[[], None] = lambda: None,
) -> Counter[Status]:
    """Write the results in the manifest's order, and return how many rows have each status.

    Earlier results and masks stay as they are until all rows are done. The same call resumes.
    """
    require_marks(rows, source)
    rows = [row for row in rows if not row.is_empty_search]
    mask_files = [masks / _mask_name(row) for row in rows if masks and not row.fault]
    named = {row.path(column) for row in rows for column in ("image", "mask") if row.text(column)}
    require_not_an_input([out, *mask_files], {row.manifest for row in rows} | named)
    models = load_models(model, segmenter)
    with ExitStack() as locks:
        with writing(out):
            if out.is_dir():
                raise InputError(f"{out} is a folder. Give `out` the name of a CSV file.")
        locks.enter_context(sole_writer(out.parent, out.name))
        if masks:
            locks.enter_context(sole_writer(masks))
        if not overwrite:
            _require_ours(out, mask_files)
        with writing(masks or out):
            unfinished, new_masks = workspace(out, "batch"), masks and workspace(masks / out.name, "masks")
        results = resume_rows(
            rows,
            partial(_score, source, model, segmenter, new_masks),
            Journal(unfinished),
            (source, models.info, masks),
            workers=workers,
            on_row=on_row,
            is_kept=lambda row, cells: (
                not (new_masks and cells["has_mask"]) or (new_masks / _mask_name(row)).exists()
            ),
        )
        statuses, with_mask = _write_table(results, models, out)
        if new_masks:
            _move_masks(rows, with_mask, new_masks)
        shutil.rmtree(unfinished)
    return statuses


def _write_table(
    results: Iterable[tuple[Row, Outcome]], models: Models, out: Path
) -> tuple[Counter[Status], set[int]]:
    """Returns how many rows have each status, and the lines of those with a mask."""
    columns = [*COLUMNS, *class_columns(models.classifier.card.classes)]
    statuses, with_mask = Counter[Status](), set()
    with csv_writer(out, ["nodule_id", *columns, CHECKSUM_COLUMN]) as write:
        for row, cells in results:
            if isinstance(cells, InputError):
                cells = finding_cells(Finding.refused(row.nodule_id, cells), models.info)
            values = [row.nodule_id, *map(cells.get, columns)]
            write([*values, row_checksum(values)])
            statuses[Status(str(cells["status"]))] += 1
            if cells.get("has_mask"):
                with_mask.add(row.line)
        if set(statuses) == {Status.UNREADABLE} and out.exists():
            raise InputError(
                f"No row could be read, so {out} stays as it is. Check that the scans are there."
            )
    return statuses, with_mask


def _require_ours(table: Path, masks: Sequence[Path]) -> None:
    if os.path.lexists(table) and not is_signed_table(table, ("nodule_id", "status")):
        raise not_ours(table, "is not as a batch wrote it")
    for mask in masks:
        if os.path.lexists(mask) and not is_unedited(mask):
            raise not_ours(mask, "is not as a batch wrote it")


def _score(
    source: MarkSource | None,
    model: ModelName,
    segmenter: ModelName | None,
    masks: Path | None,
    row: Row,
    ct: Scan,
) -> dict[str, Any]:
    models = load_models(model, segmenter)
    finding = analyse(ct, read_row_mark(row, source, ct), models)
    if masks and finding.outline:
        write_mask(finding.outline, ct.grid, masks / _mask_name(row))
    return finding_cells(finding, models.info) | {"has_mask": finding.outline is not None}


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
