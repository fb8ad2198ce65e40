"""CSV files whose text stays text in a spreadsheet."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from NoduleClassifierLib.storage.atomic import replacing

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@contextmanager
def csv_writer(path: Path, columns: Sequence[str]) -> Iterator[Callable[[Iterable[object]], None]]:
    """Yield a function that writes one row. The file appears when all rows are written."""
    with replacing(path) as partial, partial.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        yield lambda row: writer.writerow(map(_inert, row))


def class_columns(classes: Sequence[str]) -> list[str]:
    """With two classes, 'probability' says it all."""
    return [f"probability_{name}" for name in classes] if len(classes) > 2 else []


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
