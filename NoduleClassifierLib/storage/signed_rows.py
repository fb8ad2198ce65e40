"""Telling a table that `batch` or `find` wrote, and that nobody has changed since, from any other."""

import csv
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

CHECKSUM_COLUMN = "checksum"


def row_checksum(cells: Iterable[object]) -> str:
    """It begins with a letter, so that no spreadsheet takes it for a number."""
    text = "\x1f".join("" if cell is None else str(cell).lstrip("'") for cell in cells)
    return f"c{zlib.crc32(text.encode(errors='replace')):08x}"


def is_signed_table(path: Path, first_columns: Sequence[str]) -> bool:
    with suppress(OSError, ValueError, csv.Error), path.open(newline="", encoding="utf-8") as file:
        rows = csv.reader(file)
        header: Sequence[str] = next(rows, ())
        return (
            tuple(header[: len(first_columns)]) == tuple(first_columns)
            and CHECKSUM_COLUMN in header[-1:]
            and all(row[-1:] == [row_checksum(row[:-1])] for row in rows)
        )
    return False
