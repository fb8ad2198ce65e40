"""`find`: the suggestions for many scans, as a manifest."""

import os
import shutil
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from NoduleClassifierLib.core.errors import InputError, Status
from NoduleClassifierLib.core.volume import Scan
from NoduleClassifierLib.datasets.manifest import Row
from NoduleClassifierLib.datasets.row_runner import resume_rows
from NoduleClassifierLib.inference.bundled import find_finder, find_segmenter, model_checksum
from NoduleClassifierLib.inference.loading import ModelName, load_finder, load_segmenter
from NoduleClassifierLib.reports.csv_file import csv_writer
from NoduleClassifierLib.search import suggest
from NoduleClassifierLib.storage.atomic import not_ours, require_not_an_input, sole_writer, workspace, writing
from NoduleClassifierLib.storage.journal import Journal
from NoduleClassifierLib.storage.signed_rows import CHECKSUM_COLUMN, is_signed_table, row_checksum

COLUMNS = ("nodule_id", "image", "x", "y", "z", "score", "size_mm", "status", "message")
_NOTHING = "Nothing is suggested. That does not show that the scan is clear."


def search_scans(
    scans: Sequence[Path],
    out: Path,
    *,
    min_score: float | None = None,
    finder: ModelName | None = None,
    segmenter: ModelName | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    on_scan: Callable[[], None] = lambda: None,
) -> tuple[int, dict[Path, str]]:
    """Returns the number of suggestions, and why each refused scan was refused. The same call resumes."""
    load_finder(finder), load_segmenter(segmenter)  # so that a wrong model is refused once
    scans = list(dict.fromkeys(scans))
    rows = [
        Row(out, n, {"nodule_id": str(n), "image": str(scan.absolute()), "findings": "none"})
        for n, scan in enumerate(scans, 1)
    ]
    require_not_an_input([out], scans)
    settings = min_score, model_checksum(find_finder(finder), find_segmenter(segmenter))
    count, refusals = 0, {}
    with sole_writer(out.parent, out.name):
        if not overwrite and os.path.lexists(out) and not is_signed_table(out, COLUMNS):
            raise not_ours(out, "is not as a search wrote it")
        with writing(out):
            unfinished = workspace(out, "find")
        work = partial(_search_row, finder, segmenter, min_score)
        results = resume_rows(rows, work, Journal(unfinished), settings, workers=workers, on_row=on_scan)
        with csv_writer(out, [*COLUMNS, CHECKSUM_COLUMN]) as write:
            for scan, (row, result) in zip(scans, results, strict=True):
                if isinstance(result, InputError):
                    refusals[scan], lines = str(result), [{"status": result.status, "message": str(result)}]
                else:
                    count += len(result["found"])
                    lines = result["found"] or [{"status": Status.OK, "message": _NOTHING}]
                for n, cells in enumerate(lines, 1):
                    cells = cells | {"nodule_id": f"scan{row.line}-{n}", "image": _as_seen_from(out, scan)}
                    write([*(values := list(map(cells.get, COLUMNS))), row_checksum(values)])
            if len(refusals) == len(scans):
                shutil.rmtree(unfinished)
                raise InputError(next(iter(refusals.values())))
        shutil.rmtree(unfinished)
    return count, refusals


def _search_row(
    finder: ModelName | None, segmenter: ModelName | None, min_score: float | None, row: Row, ct: Scan
) -> dict[str, Any]:
    return {
        "found": [
            dict(zip("xyz", found.position, strict=True))
            | {"score": found.score, "size_mm": found.diameter_mm, "status": Status.OK}
            for found in suggest(ct, load_finder(finder), load_segmenter(segmenter), min_score)
        ]
    }


def _as_seen_from(table: Path, scan: Path) -> str:
    """A manifest's paths are relative to its folder. A leading sign would get a spreadsheet's apostrophe."""
    is_same = (table.parent / scan).resolve() == scan.resolve()
    path = str(scan if is_same else scan.absolute())
    return path if path[0] not in "=+-@" else f"./{path}"
