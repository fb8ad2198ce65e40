"""The manifest: a CSV file with one nodule a row."""

import csv
import io
import math
import re
from collections import Counter
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from NoduleClassifierLib.core.characteristics import SCALES
from NoduleClassifierLib.core.errors import InputError, Status
from NoduleClassifierLib.datasets.labels import CLASSES, Truth

_HEADER = re.compile(r'^(.*[,;\t|])?[ "]*nodule[_ ]id[ "]*([,;\t|].*)?$', re.IGNORECASE | re.MULTILINE)
_LABELS = {"0": 0, "1": 1, "false": 0, "true": 1} | {name: n for n, name in enumerate(CLASSES)}
_KNOWN_COLUMNS = (
    "nodule_id",
    "image",
    "mask",
    "x",
    "y",
    "z",
    "patient_id",
    "fold",
    "label",
    "malignancy",
    "diagnosis",
    "patient_diagnosis",
)


class MarkSource(StrEnum):
    """Which columns mark the nodule."""

    MASK = "mask"
    POINT = "point"


@dataclass(frozen=True)
class Row:
    """Cells are interpreted on use, so that one bad row does not stop the others."""

    manifest: Path
    line: int
    cells: dict[str, str]
    fault: str = ""
    label_column: str = "label"

    @property
    def nodule_id(self) -> str:
        return self.text("nodule_id")

    def text(self, column: str) -> str:
        return self.cells.get(column, "")

    def required(self, column: str) -> str:
        if not self.text(column):
            raise self.error(f"'{column}' is empty. Fill it in.")
        return self.text(column)

    def path(self, column: str) -> Path:
        return self.manifest.parent / self.required(column).replace("\\", "/")

    def number(self, column: str) -> float:
        try:
            value = float(self.required(column).replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.error(f"'{column}' is '{self.text(column)}'. Give a number.")
        return value

    def fold(self) -> int | None:
        if not self.text("fold"):
            return None
        if not self.number("fold").is_integer():
            raise self.error(f"'fold' is '{self.text('fold')}'. Give a whole number.")
        return int(self.number("fold"))

    def truth(self) -> Truth:
        label = re.sub(r"[.,]0+$", "", self.text(self.label_column).lower())
        if label and label not in _LABELS:
            raise self.error(
                f"'{self.label_column}' is '{self.text(self.label_column)}'. Give 0, 1, benign or malignant."
            )
        diagnoses = (self.text(column).lower() for column in ("diagnosis", "patient_diagnosis"))
        diagnosis = next((one for one in diagnoses if one not in ("", "unknown")), None)
        ratings = () if self.label_column == "malignancy" else self._ratings("malignancy", 5)
        if ratings is None:
            raise self.error(
                f"'malignancy' is '{self.text('malignancy')}'. Give ratings from 1 to 5, like '3 4 4'."
            )
        # A column of such a name may hold the user's own words, which are passed over like other columns.
        others = {
            name: own for name, scale in SCALES.items() if (own := self._ratings(name, len(scale.words)))
        }
        return Truth(_LABELS.get(label), ratings, diagnosis, others)

    def _ratings(self, column: str, highest: int) -> tuple[int, ...] | None:
        ratings = self.text(column).split()
        are_valid = all(re.fullmatch(rf"[1-{highest}]([.,]0+)?", rating) for rating in ratings)
        return tuple(int(rating[0]) for rating in ratings) if are_valid else None

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.manifest.name}, line {self.line}: {problem}")


def read_manifest(
    path: Path, required: tuple[str, ...] = ("image",), label_column: str | None = None
) -> list[Row]:
    """Every row that is not blank. Lines above the header, such as a title, are passed over."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        header = _HEADER.search(text)
        if header is None:
            raise InputError(f"{path} has no 'nodule_id' column. Add a header line that names the columns.")
        reader = csv.reader(
            io.StringIO(text[header.start() :]),
            delimiter=max(",;\t|", key=header[0].count),
            skipinitialspace=True,
        )
        above = text.count("\n", 0, header.start())
        (_, names), *lines = [(above + reader.line_num, [cell.strip() for cell in line]) for line in reader]
    except (OSError, UnicodeDecodeError, csv.Error) as error:
        reason = error.strerror if isinstance(error, OSError) else "it is not CSV in UTF-8"
        raise InputError(
            f"{path} cannot be read: {reason}. Give a file saved as CSV UTF-8.", Status.UNREADABLE
        ) from error
    columns = list(map(_column_name, names))
    labels = _column_name(label_column or "label")
    _check_columns(path, columns, (*required, labels) if label_column else required)
    rows, first_lines = [], dict[str, int]()
    for line, values in lines:
        if any("\n" in cell and cell.count(reader.dialect.delimiter) >= len(columns) - 1 for cell in values):
            raise InputError(
                f"{path} has a quote that opens a cell and swallows rows, up to line {line}. Close it."
            )
        if any(values):
            cells = dict(zip(columns, values, strict=False))
            first = first_lines.setdefault(cells.get("nodule_id", "").casefold(), line)
            rows.append(Row(path, line, cells, _fault(cells, values[len(columns) :], first, line), labels))
    if not rows:
        raise InputError(f"{path} lists no nodule. Add a row for each.")
    return rows


def _column_name(heading: str) -> str:
    return heading.strip().lower().replace(" ", "_")


def _check_columns(path: Path, columns: list[str], required: tuple[str, ...]) -> None:
    counts = Counter(columns)
    for column in ("nodule_id", *required):
        if not counts[column]:
            raise InputError(f"{path} has no '{column}' column. Add it to the header.")
    for column in (*_KNOWN_COLUMNS, *required):
        if counts[column] > 1:
            raise InputError(f"{path} has {counts[column]} '{column}' columns. Keep one.")


def _fault(cells: dict[str, str], surplus: list[str], first_line: int, line: int) -> str:
    if any(surplus):
        return "the row has more cells than the header. Put quotes around values that hold a comma."
    if not cells.get("nodule_id"):
        return "'nodule_id' is empty. Fill it in."
    if first_line != line:
        return f"'nodule_id' repeats that of line {first_line}. Give each nodule its own."
    return ""
