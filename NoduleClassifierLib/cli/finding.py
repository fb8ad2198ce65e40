"""The command that searches scans, and the part of `evaluate` that measures a finder."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from NoduleClassifierLib.cli.data import SegmenterOption, WorkersOption, report_skipped
from NoduleClassifierLib.cli.terminal import EXIT_INCOMPLETE, counting, with_flags
from NoduleClassifierLib.datasets.manifest import Row

FinderOption = Annotated[str | None, Option(metavar="FOLDER", help="A finder of your own.")]
MinScoreOption = Annotated[float | None, Option(min=0, max=1, help="A lower one gives more suggestions.")]


def find(
    scans: Annotated[list[Path], Argument(metavar="CT...", help="DICOM folders or volume files.")],
    out: Annotated[Path, Option(metavar="FOUND.csv", help="Gets a row for each suggestion.")],
    min_score: MinScoreOption = None,
    finder: FinderOption = None,
    segmenter: SegmenterOption = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace a file that no search wrote, too.")
    ] = False,
    workers: WorkersOption = None,
) -> None:
    """Search whole scans for nodules. Run it again to resume."""
    from NoduleClassifierLib.batch_search import search_scans

    with counting("Searching", len(scans)) as advance:
        count, refusals = search_scans(
            scans,
            out,
            min_score=min_score,
            finder=finder,
            segmenter=segmenter,
            overwrite=overwrite,
            workers=workers,
            on_scan=advance,
        )
    for scan, reason in refusals.items():
        print(f"Left out {scan}: {with_flags(reason)}", file=sys.stderr)
    print(f"Wrote {out}: {count} suggestions in {len(set(scans)) - len(refusals)} scans.")
    print(
        "A reader must confirm each, and a search can miss nodules. Research software, not a medical device."
    )
    if refusals:
        raise typer.Exit(EXIT_INCOMPLETE)


def evaluate_finder(
    finder: str,
    rows: Sequence[Row],
    out: Path | None,
    *,
    overwrite: bool,
    segmenter: str | None,
    include_seen: bool,
    workers: int | None,
) -> None:
    from NoduleClassifierLib.evaluation.evaluate_search import (
        evaluate_search,
        evaluate_search_run,
        write_froc,
    )
    from NoduleClassifierLib.inference.bundled import find_finder

    if rows:
        with counting("Searching", len(rows)) as advance:
            froc, skipped = evaluate_search(
                finder, rows, segmenter=segmenter, include_seen=include_seen, workers=workers, on_row=advance
            )
    else:
        froc, skipped = evaluate_search_run(find_finder(finder)), []
    report_skipped(skipped)
    print(
        ("NOT INDEPENDENT of its training, where it has seen these patients. " * include_seen)
        + froc.describe()
    )
    if out:
        write_froc(froc, skipped, out, overwrite=overwrite)
    if skipped:
        raise typer.Exit(EXIT_INCOMPLETE)
