"""Doing something with the CT of each row of a manifest: on all cores, scan by scan."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

from NoduleClassifierLib.core.errors import InputError, Status, WriteError
from NoduleClassifierLib.core.volume import Scan
from NoduleClassifierLib.datasets.manifest import Row
from NoduleClassifierLib.imaging.ct import open_ct
from NoduleClassifierLib.imaging.volume_files import is_volume_file
from NoduleClassifierLib.processes import core_count, in_processes
from NoduleClassifierLib.storage.journal import Journal, file_states, resume, work_key

type Work[Result] = Callable[[Row, Scan], Result]  # it travels to other processes, so it must pickle

_ROWS_WORTH_A_PROCESS = 16
_ROWS_A_JOB = 40  # of one scan; an interruption loses the jobs under way
_VOXEL_SUFFIXES = (".raw", ".zraw", ".raw.gz")

_last_scan: dict[Path, Scan | InputError] = {}  # of this process, for its next job


def run_rows[Result](
    rows: Sequence[Row], work: Work[Result], workers: int | None = None
) -> Iterator[tuple[Row, Result | InputError]]:
    """Each row with its result, or with why it has none, in any order."""
    yield from ((row, row.error(_fault(row))) for row in rows if _fault(row))
    jobs = [
        of_scan[n : n + _ROWS_A_JOB]
        for of_scan in _by_scan(rows)
        for n in range(0, len(of_scan), _ROWS_A_JOB)
    ]
    if workers is None:
        workers = min(
            core_count(),
            math.ceil(
                sum(_ROWS_WORTH_A_PROCESS if row.is_whole_scan else 1 for row in rows) / _ROWS_WORTH_A_PROCESS
            ),
        )
    workers = min(workers, len(jobs)) if len(jobs) > 1 else 0
    try:
        for of_scan, results in in_processes(partial(_run_job, work), jobs, workers):
            yield from zip(
                of_scan, [results] * len(of_scan) if isinstance(results, InputError) else results, strict=True
            )
    finally:
        _last_scan.clear()


def resume_rows(
    rows: Sequence[Row],
    work: Work[dict[str, Any]],
    journal: Journal,
    settings: object,
    *,
    workers: int | None = None,
    on_row: Callable[[], None] = lambda: None,
    is_kept: Callable[[Row, dict[str, Any]], bool] = lambda row, result: True,
) -> Iterator[tuple[Row, dict[str, Any] | InputError]]:
    """As `run_rows`, in the manifest's order, and without the work that the journal holds.

    A row is done again if it failed, or if its cells, its files or the `settings` have changed.
    """
    keys = dict(_keys(rows, settings))
    failures = {}
    for row, result in resume(
        rows,
        lambda row: keys.get(row.line, ""),
        journal,
        lambda undone: run_rows(list(undone), work, workers),
        is_kept,
    ):
        if isinstance(result, InputError):
            failures[row.line] = result
        on_row()
    return ((row, failures.get(row.line) or journal[keys[row.line]]) for row in rows)


def _keys(rows: Sequence[Row], settings: object) -> Iterator[tuple[int, str]]:
    """By line. One DICOM file stands for its neighbours, and a header for its voxels."""
    neighbours = cache(lambda folder: work_key(file_states(filter(Path.is_file, sorted(folder.glob("*"))))))
    for of_scan in _by_scan(rows):
        image = of_scan[0].path("image")
        voxel_files = [image.parent / (image.stem + suffix) for suffix in _VOXEL_SUFFIXES]
        states = file_states([image, *voxel_files])
        is_dicom_file = (
            states and not is_volume_file(image) and image.suffix.lower() != ".zip" and image.is_file()
        )
        scan = work_key(settings, states, is_dicom_file and neighbours(image.parent))
        for row in of_scan:
            yield (
                row.line,
                work_key(
                    scan,
                    row.cells,
                    file_states([row.path(name) for name in ("mask", "others") if row.text(name)]),
                ),
            )


def _fault(row: Row) -> str:
    return row.fault or ("" if row.text("image") else "'image' is empty. Fill it in.")


def _by_scan(rows: Sequence[Row]) -> list[list[Row]]:
    by_image: dict[Path, list[Row]] = defaultdict(list)
    for row in rows:
        if not _fault(row):
            by_image[row.path("image")].append(row)
    return list(by_image.values())


def _run_job[Result](work: Work[Result], rows: list[Row]) -> list[Result | InputError]:
    if (image := rows[0].path("image")) not in _last_scan:
        _last_scan.clear()
        _last_scan[image] = _attempt(open_ct, image)
    if isinstance(ct := _last_scan[image], InputError):
        return [ct] * len(rows)
    return [_attempt(work, row, ct) for row in rows]


def _attempt[Result](step: Callable[..., Result], *arguments: object) -> Result | InputError:
    """Only a full disk stops the run. A new error holds no traceback, which would keep the scan in memory."""
    try:
        return step(*arguments)
    except InputError as error:
        if isinstance(error, WriteError) and error.is_disk_full:
            raise
        return InputError(str(error), error.status)
    except MemoryError:
        return InputError(
            "This scan does not fit in memory. Set `workers` to 1, or crop it.", Status.TOO_LARGE
        )
    except Exception as error:
        return InputError(
            f"NoduleClassifier failed on this row ({type(error).__name__}: {error}).", Status.FAILED
        )
