"""The mark that a row of a manifest gives."""

from collections.abc import Sequence

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.marks import Mark, Point
from NoduleClassifierLib.core.volume import Scan
from NoduleClassifierLib.datasets.manifest import MarkSource, Row
from NoduleClassifierLib.imaging.mark_files import read_marks


def require_marks(rows: Sequence[Row], source: MarkSource | None) -> None:
    columns = {column for row in rows for column in row.cells}
    needs = {MarkSource.MASK: {"mask"}, MarkSource.POINT: {"x", "y", "z"}}
    if not any(needs[kind] <= columns for kind in ([source] if source else MarkSource)):
        wanted = " or ".join(
            f"'{','.join(sorted(needs[kind]))}'" for kind in ([source] if source else MarkSource)
        )
        raise InputError(f"{rows[0].manifest} marks no nodules. Add {wanted} to its columns.")


def read_row_mark(row: Row, source: MarkSource | None, ct: Scan) -> Mark:
    if source is MarkSource.POINT or (source is None and not row.text("mask")):
        return Point(
            row.position(), confirmed=row.is_confirmed() or bool(row.text("score"))
        )  # as a suggestion is
    marks = read_marks(row.path("mask"), ct, row.text("mask_label") or None, row.text("image"))
    if len(marks) > 1 and all(map(row.text, "xyz")):
        marks = [mark for mark in marks if mark.covers(row.position())] or marks
    if len(marks) > 1:
        raise row.error(
            f"{row.text('mask')} marks {len(marks)} nodules. Give x,y,z inside one, or a mask of its own."
        )
    return marks[0].changed(confirmed=row.is_confirmed())
