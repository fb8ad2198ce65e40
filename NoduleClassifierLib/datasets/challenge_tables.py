"""Tables like LUNA16's and LUNA25's, which name each nodule's scan instead of giving its file."""

from collections import Counter
from pathlib import Path

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.datasets.manifest import Row, column_name
from NoduleClassifierLib.datasets.sheets import read_table
from NoduleClassifierLib.imaging.volume_files import is_volume_file
from NoduleClassifierLib.storage.files import files_below, opening, scan_stem

_OUR_NAMES = {
    "seriesuid": "series_uid",
    "seriesinstanceuid": "series_uid",
    "coordx": "x",
    "coordy": "y",
    "coordz": "z",
}


def read_scan_table(path: Path) -> list[Row]:
    """With the columns under their names in a manifest."""
    (_, names), *lines = read_table(path, "series[_ -]?(instance)?[_ -]?uid|patient[_ -]?id", "seriesuid")
    columns = [_OUR_NAMES.get(name.replace("_", ""), name) for name in map(column_name, names)]
    return [Row(path, line, dict(zip(columns, values, strict=False))) for line, values in lines]


def scan_name(row: Row) -> str:
    return row.text("series_uid") or row.text("patient_id")


def scans_in(folder: Path, names: set[str], table: Path) -> dict[str, Path]:
    """By name: each volume file below the folder, or else each folder in it."""
    with opening(folder):
        files = [path for path in files_below(folder) if is_volume_file(path)]
        images = files or sorted(
            path for path in folder.iterdir() if path.is_dir() and not path.name.startswith(".")
        )
    scans = {scan_stem(path.name): path for path in images}
    if len(scans) < len(images) or not scans.keys() & names:
        raise InputError(
            f"The scans in {folder} must each have a name of their own, as {table.name} spells it."
        )
    return scans


def rows_of_nodules(table: Path, folder: Path, label_column: str | None = None) -> list[Row]:
    """A manifest's rows. All are known nodules, and without patient IDs each scan counts as a patient."""
    listed = read_scan_table(table)
    scans, seen, rows = scans_in(folder, set(map(scan_name, listed)), table), Counter[str](), []
    for row in listed:
        seen[name := scan_name(row)] += 1
        cells = {
            # LUNA25's own NoduleID is the same in each year's scan.
            "nodule_id": row.text("annotationid") or f"{name}-{seen[name]}",
            "patient_id": row.text("patient_id") or name,
            "image": str(scans[name].absolute()) if name in scans else "",
            "confirmed": "no"
            if row.text("class") == "0"
            else "yes",  # LUNA16's candidates include other things
        }
        fault = "" if name in scans else f"its scan, {name}, is not in {folder}."
        rows.append(Row(table, row.line, row.cells | cells, fault, column_name(label_column or "label")))
    return rows
