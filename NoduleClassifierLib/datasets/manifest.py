"""The manifest: a table with one nodule a row."""

import math
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING

from NoduleClassifierLib.core.characteristics import SCALES
from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.yes_no import ANSWERS
from NoduleClassifierLib.datasets.labels import CLASSES, Truth
from NoduleClassifierLib.datasets.sheets import read_table

if TYPE_CHECKING:
    from NoduleClassifierLib.core.scan_marks import KnownFinding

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
    "series_uid",
    "confirmed",
    "findings",
)
_WITHOUT_UNDERSCORE = {name.replace("_", ""): name for name in _KNOWN_COLUMNS}


class MarkSource(StrEnum):
    """Which columns mark the nodule."""

    MASK = "mask"
    POINT = "point"


@dataclass(frozen=True, slots=True)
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

    def position(self) -> tuple[float, float, float]:
        return self.number("x"), self.number("y"), self.number("z")

    def diameter_mm(self) -> float | None:
        return self.number("diameter_mm") if self.text("diameter_mm") else None

    def fold(self) -> int | None:
        if not self.text("fold"):
            return None
        if not self.number("fold").is_integer():
            raise self.error(f"'fold' is '{self.text('fold')}'. Give a whole number.")
        return int(self.number("fold"))

    @property
    def is_whole_scan(self) -> bool:
        """Such a row lists its scan's findings, as 'nodule X Y Z DIAMETER; other X Y Z', or 'none'."""
        return bool(self.text("findings"))

    @property
    def is_empty_search(self) -> bool:
        """`find` writes such a row for a scan without a suggestion."""
        return "score" in self.cells and not any(map(self.text, ("score", "mask", "x", "y", "z")))

    def findings(self) -> list["KnownFinding"]:
        from NoduleClassifierLib.core.scan_marks import KnownFinding  # imports NumPy

        found = []
        for kind, *numbers in map(
            str.split, filter(str.strip, self.text("findings").lower().removesuffix("none").split(";"))
        ):
            try:
                x, y, z, size = [*map(float, numbers), 0.0][: max(len(numbers), 4)]
                found.append(
                    KnownFinding(
                        (x, y, z), size if size > 0 else None, {"nodule": True, "other": False}[kind]
                    )
                )
            except (ValueError, KeyError):
                raise self.error(
                    "'findings' must read like 'nodule 72 75 -189 21; other 5 3 -90', or 'none'."
                ) from None
        return found

    def is_confirmed(self) -> bool:
        """Whether the row is known to be a nodule, even if it looks like a vessel or like clear lung."""
        if (answer := ANSWERS.get(self.text("confirmed").lower() or "no")) is None:
            raise self.error(f"'confirmed' is '{self.text('confirmed')}'. Give yes or no.")
        return answer

    def truth(self) -> Truth:
        label = re.sub(r"[.,]0+$", "", self.text(self.label_column).lower())
        if label and label not in _LABELS:
            raise self.error(
                f"'{self.label_column}' is '{self.text(self.label_column)}'. Give 0, 1, benign or malignant."
            )
        diagnoses = (self.text(column).lower() for column in ("diagnosis", "patient_diagnosis"))
        diagnosis = next((word for word in diagnoses if word not in ("", "unknown")), None)
        ratings = () if self.label_column == "malignancy" else self._ratings("malignancy", 5)
        if ratings is None:
            raise self.error(
                f"'malignancy' is '{self.text('malignancy')}'. Give ratings from 1 to 5, like '3 4 4'."
            )
        # A column of such a name may hold the user's own words, which are passed over like other columns.
        others = {
            name: given for name, scale in SCALES.items() if (given := self._ratings(name, len(scale.words)))
        }
        return Truth(_LABELS.get(label), ratings, diagnosis, others)

    def _ratings(self, column: str, highest: int) -> tuple[int, ...] | None:
        ratings = self.text(column).split()
        are_valid = all(re.fullmatch(rf"[1-{highest}]([.,]0+)?", rating) for rating in ratings)
        return tuple(int(rating[0]) for rating in ratings) if are_valid else None

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.manifest.name}, line {self.line}: {problem}")


def read_manifest(
    path: Path,
    required: tuple[str, ...] = ("image",),
    label_column: str | None = None,
    *,
    confirm: bool = False,
) -> list[Row]:
    (_, names), *lines = read_table(path, "nodule[_ -]?id", "nodule_id")
    columns = list(map(column_name, names))
    labels = column_name(label_column or "label")
    _check_columns(path, columns, (*required, labels) if label_column else required)
    rows, first_lines = [], dict[str, int]()
    for line, values in lines:
        cells = dict(zip(columns, values, strict=False)) | ({"confirmed": "yes"} if confirm else {})
        first = first_lines.setdefault(
            unicodedata.normalize("NFC", cells.get("nodule_id", "")).casefold(), line
        )
        rows.append(Row(path, line, cells, _fault(cells, values[len(columns) :], first, line), labels))
    if not rows:
        raise InputError(f"{path} lists no nodule. Add a row for each.")
    return rows


def column_name(heading: str) -> str:
    name = re.sub(r"[\s-]+", "_", heading.strip().lower())
    return _WITHOUT_UNDERSCORE.get(name, name)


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
