"""The lines of a table, from CSV or from a workbook."""

import csv
import io
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import dropwhile
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from NoduleClassifierLib.core.errors import InputError, Status, refusing_damage
from NoduleClassifierLib.core.limits import MAX_ROWS, MAX_TABLE_MB, require_megabytes
from NoduleClassifierLib.storage.files import opening, read_text

NumberedCells = tuple[int, list[str]]  # its number, and its cells

_WIDEST_SHEET = 256
_INVISIBLE = re.compile("[\u200b-\u200f\ufeff]")  # they come along with pasted text


def read_table(path: Path, heading: str, column: str) -> list[NumberedCells]:
    """The header, and then each line below it that is not blank. Lines above it, such as a title, are left.

    Args:
        heading: a pattern for one whole cell of the header, in any letter case.
        column: what to call that cell, if there is none.
    """
    read = _WORKBOOK_READERS.get(path.suffix.lower())
    with opening(path):
        require_megabytes(path, path.stat().st_size, MAX_TABLE_MB)
        tables = _workbook_tables(path, heading, read) if read else _csv_tables(path, heading)
    if len(tables) != 1:
        raise InputError(
            f"{path} has a '{column}' column in {len(tables)} sheets. Keep one of them."
            if tables
            else f"{path} has no '{column}' column. Add a header line that names the columns."
        )
    return tables[0]


def _kept(lines: Iterable[NumberedCells], path: Path) -> list[NumberedCells]:
    kept = []
    for number, cells in lines:
        if number > MAX_ROWS and any(cells):
            raise InputError(f"{path} has over {MAX_ROWS:,} rows. Split it.", Status.TOO_LARGE)
        if any(stripped := [_INVISIBLE.sub("", cell).strip() for cell in cells]):
            kept.append((number, stripped))
    return kept


def _csv_tables(path: Path, heading: str) -> list[list[NumberedCells]]:
    try:
        text = read_text(path)
        header = re.search(
            rf'(?:^|[,;\t|])[ "\xa0]{{0,20}}(?:{heading})[ "\xa0]*(?:[,;\t|]|$)', text, re.I | re.M
        )
        if header is None:
            return []
        above = text.count("\n", 0, header.start())
        text = text[text.rfind("\n", 0, header.start()) + 1 :]
        delimiter = max(",;\t|", key=text.partition("\n")[0].count)
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        lines = _kept(((above + reader.line_num, cells) for cells in reader), path)
    except csv.Error as error:
        raise InputError(
            f"{path} is not CSV. Save it as CSV UTF-8, or as .xlsx.", Status.UNREADABLE
        ) from error
    for number, cells in lines[1:]:
        if any("\n" in cell and cell.count(delimiter) >= len(lines[0][1]) - 1 for cell in cells):
            raise InputError(
                f"{path} has a quote that opens a cell and swallows rows, up to line {number}. Close it."
            )
    return [lines]


def _workbook_tables(
    path: Path, heading: str, read: Callable[[Path], Iterator[Iterable[list[str]]]]
) -> list[list[NumberedCells]]:
    def is_above_header(line: NumberedCells) -> bool:
        return not any(re.fullmatch(heading, cell, re.I) for cell in line[1])

    damaged = f"{path} cannot be read as a workbook. Save it again as .xlsx, without a password."
    # The warnings are of styles and extensions that do not matter here.
    with refusing_damage(InputError(damaged, Status.UNREADABLE)), warnings.catch_warnings(action="ignore"):
        tables = [list(dropwhile(is_above_header, _kept(enumerate(sheet, 1), path))) for sheet in read(path)]
    return [table for table in tables if table]


def _xlsx_sheets(path: Path) -> Iterator[Iterable[list[str]]]:
    import openpyxl

    with ZipFile(path) as archive:
        require_megabytes(path, sum(part.file_size for part in archive.infolist()), MAX_TABLE_MB)
    with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs write wrong ones
            yield (
                [_as_shown(cell.value, cell.number_format) for cell in row[:_WIDEST_SHEET]]
                for row in sheet.rows
            )


def _xls_sheets(path: Path) -> Iterator[Iterable[list[str]]]:
    import xlrd

    book = xlrd.open_workbook(file_contents=path.read_bytes(), logfile=io.StringIO(), formatting_info=True)
    formats = [book.format_map[style.format_key].format_str for style in book.xf_list]
    for sheet in book.sheets():
        yield ([_as_shown(cell.value, formats[cell.xf_index]) for cell in row] for row in sheet.get_rows())


def _as_shown(value: Any, number_format: str | None) -> str:
    """An ID such as 007 is the number 7 with a format."""
    if type(value) in (int, float) and value == int(value):
        return str(int(value)).zfill(
            len(number_format) if number_format and not number_format.strip("0") else 1
        )
    return "" if value is None else str(value)


_WORKBOOK_READERS = {".xlsx": _xlsx_sheets, ".xlsm": _xlsx_sheets, ".xls": _xls_sheets}
