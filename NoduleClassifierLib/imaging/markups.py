"""Slicer's markup files, `.mrk.json` and `.fcsv`, and the boxes that MONAI's detector writes."""

import csv
import json
from pathlib import Path
from typing import Any

import numpy as np

from NoduleClassifierLib.core.errors import InputError, Status
from NoduleClassifierLib.core.limits import MAX_MARK_MM
from NoduleClassifierLib.core.marks import Box, Mark, Point
from NoduleClassifierLib.core.volume import RAS_TO_LPS, Array, Position, as_position
from NoduleClassifierLib.storage.files import read_text, scan_stem

_TO_LPS = {"LPS": np.eye(3), "RAS": RAS_TO_LPS[:3, :3]}
_FCSV_SYSTEMS = {"0": "RAS", "1": "LPS"}
_FCSV_COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label"
_FCSV_STATUS_COLUMN, _FCSV_UNPLACED = 14, ("0", "1", "3")  # the header does not name this column
_FARTHEST_MM = 1e6


def read_json_marks(path: Path, scan_name: str = "") -> list[Mark]:
    document = json.loads(path.read_bytes())
    if "markups" in document:
        return [mark for markup in document["markups"] for mark in _marks(markup, path)]
    groups = document.values() if isinstance(document, dict) else [document]
    scans = [
        entry
        for group in groups
        if isinstance(group, list)
        for entry in group
        if isinstance(entry, dict) and "box" in entry
    ]
    if not scans:
        raise InputError(
            f"{path} holds neither Slicer markups nor a detector's boxes. Give one of those.",
            Status.UNREADABLE,
        )
    if len(scans) > 1 and not (
        scans := [entry for entry in scans if scan_stem(entry.get("image", "")) == scan_stem(scan_name)]
    ):
        raise InputError(
            f"{path} lists several scans, and none under this one's name. Give the CT under the name that "
            "it has there."
        )
    return [_box_as_point(box, path) for entry in scans for box in entry["box"]]


def _box_as_point(box: list[float], path: Path) -> Point:
    """MONAI's, in LPS. A detector's box is only roughly right, and would cut the outline."""
    if len(box) != 6 or not all(0 < side <= MAX_MARK_MM for side in box[3:]):
        raise InputError(
            f"{path} has the box {box!s:.100}. Give each as its centre and its size in millimetres."
        )
    return Point(_position(box[:3], np.eye(3)))


def read_fcsv(path: Path) -> list[Mark]:
    """Also as a spreadsheet saves it again, with quotes around a comment or semicolons between cells."""
    lines = read_text(path).splitlines()
    delimiter = max(",;\t", key=next((line for line in lines[::-1] if line.strip()), "").count)
    rows = [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=delimiter)]
    comments = (",".join(row).strip("#,").partition("=") for row in rows if row and row[0].startswith("#"))
    header = {key.strip().lower(): value.strip() for key, _, value in comments}
    system = header.get("coordinatesystem", "RAS")  # files without the line date from before LPS
    to_lps = _conversion(_FCSV_SYSTEMS.get(system, system), path)
    columns = [column.strip().lower() for column in header.get("columns", _FCSV_COLUMNS).split(",")]
    points: list[Mark] = []
    for row in rows:
        status = "".join(row[_FCSV_STATUS_COLUMN:][:1]) if len(columns) <= _FCSV_STATUS_COLUMN else ""
        if any(row) and not row[0].startswith("#") and status not in _FCSV_UNPLACED:
            cells = dict(zip(columns, row, strict=False))
            position = [float(cells[axis].replace(",", ".")) for axis in "xyz"]
            points.append(Point(_position(position, to_lps), cells.get("label", "")))
    return points


def _conversion(system: str, path: Path) -> Array:
    if system.upper() not in _TO_LPS:
        raise InputError(f"{path} uses the coordinate system '{system}'. Save it in LPS or RAS.")
    return _TO_LPS[system.upper()]


def _position(values: object, to_lps: Array) -> Position:
    if not (np.abs(as_position(values)) < _FARTHEST_MM).all():
        raise ValueError(f"{values} is no position")
    return as_position(to_lps @ as_position(values))


def _marks(markup: dict[str, Any], path: Path) -> list[Mark]:
    to_lps = _conversion(markup.get("coordinateSystem", "LPS"), path)
    units = markup.get("coordinateUnits") or "mm"
    if (units if isinstance(units, str) else units[0]) != "mm":
        raise InputError(f"{path} is in {units}. Save it in millimetres.")
    if markup["type"] == "ROI":
        columns = np.reshape(markup.get("orientation", np.eye(3)), (3, 3)).T
        axes = np.array([_position(column, to_lps) for column in columns])
        if not (scales := np.linalg.norm(axes, axis=1)).all():  # a hardened transform leaves its scale here
            raise ValueError("the box has no orientation")
        x, y, z = map(as_position, axes / scales[:, None])
        return [
            Box(_position(markup["center"], to_lps), _position(markup["size"], np.diag(scales)), (x, y, z))
        ]
    points = [
        Point(_position(point["position"], to_lps), str(point.get("label") or ""))
        for point in markup.get("controlPoints", [])
        if point.get("positionStatus", "defined") == "defined" and "position" in point
    ]
    if markup["type"] == "Fiducial":
        return list(points)
    if markup["type"] == "Line" and len(points) == 2:  # drawn across the nodule
        return [Point(as_position(np.mean([point.position for point in points], axis=0)))]
    raise InputError(f"{path} holds a markup of type {markup['type']}. Use points, a whole line or a box.")
