"""The points in a table such as `find` writes, as marks."""

from pathlib import Path

from NoduleClassifierLib.core.errors import InputError, Status
from NoduleClassifierLib.core.limits import MAX_MARKS
from NoduleClassifierLib.core.marks import Mark, Point
from NoduleClassifierLib.datasets.manifest import read_manifest

SUFFIXES = (".csv", ".xlsx", ".xlsm", ".xls")


def read_table_marks(path: Path, scan: Path | None) -> dict[Mark, float | None]:
    """Each with the finder's score, unless its row is `confirmed`.

    Rows that name another scan are passed over.
    """
    rows = read_manifest(path, ("x", "y", "z"))
    images = {row.path("image").resolve() for row in rows if row.text("image")}
    if scan and images:
        scan = scan.resolve()
        rows = [
            row
            for row in rows
            if row.text("image") and scan in (image := row.path("image").resolve(), image.parent)
        ]
        if not rows:
            raise InputError(f"{path} has no row for {scan}. Give the scan as its 'image' column names it.")
    elif len(images) > 1:
        raise InputError(
            f"{path} marks several scans. Give the CT as a path, so that its rows can be chosen."
        )
    if len(rows) > MAX_MARKS:
        raise InputError(f"{path} has over {MAX_MARKS} marks. Give one with only the nodules.")
    for row in rows:
        if row.is_empty_search and row.text("status") not in ("", Status.OK):
            raise row.error(f"this scan was not searched. {row.text('message')}")
    marks: dict[Mark, float | None] = {}
    for row in (row for row in rows if not row.is_empty_search):
        score = row.number("score") if row.text("score") and not row.is_confirmed() else None
        marks[Point(row.position(), row.nodule_id, confirmed=row.is_confirmed() or score is not None)] = score
    return marks
