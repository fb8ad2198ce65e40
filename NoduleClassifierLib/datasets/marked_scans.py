"""The CT and the mark that each row of a manifest refers to."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.roi import Point, Roi
from NoduleClassifierLib.core.volume import Volume
from NoduleClassifierLib.datasets.manifest import MarkSource, Row
from NoduleClassifierLib.imaging.ct import read_ct
from NoduleClassifierLib.imaging.roi_files import read_rois

Marked = tuple[Volume, Roi]


def require_marks(rows: Sequence[Row], source: MarkSource | None) -> None:
    columns = {column for row in rows for column in row.cells}
    needs = {MarkSource.MASK: {"mask"}, MarkSource.POINT: {"x", "y", "z"}}
    if not any(needs[own] <= columns for own in ([source] if source else MarkSource)):
        wanted = " or ".join(
            f"'{','.join(sorted(needs[own]))}'" for own in ([source] if source else MarkSource)
        )
        raise InputError(f"{rows[0].manifest} marks no nodules. Add {wanted} to its columns.")


def marked_scans(rows: Sequence[Row], source: MarkSource | None) -> Iterator[tuple[Row, Marked | InputError]]:
    """Each row with its CT and mark, or with why it has none. Rows come scan by scan, each read once."""
    by_image: dict[Path, list[Row]] = defaultdict(list)
    for row in rows:
        if row.fault or not row.text("image"):
            yield row, row.error(row.fault or "'image' is empty. Fill it in.")
        else:
            by_image[row.path("image")].append(row)
    for image, own_rows in by_image.items():
        try:
            ct = read_ct(image)
        except InputError as error:
            yield from ((row, error) for row in own_rows)
            continue
        for row in own_rows:
            try:
                yield row, (ct, _read_mark(row, source))
            except InputError as error:
                yield row, error


def _read_mark(row: Row, source: MarkSource | None) -> Roi:
    if source is MarkSource.POINT or (source is None and not row.text("mask")):
        return Point((row.number("x"), row.number("y"), row.number("z")))
    marks = read_rois(row.path("mask"))
    if len(marks) > 1:
        raise row.error(f"{row.text('mask')} marks {len(marks)} nodules. Give each row a mask of its own.")
    return marks[0]
