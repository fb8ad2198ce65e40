"""Slicer's markup files: `.mrk.json` and `.fcsv`."""

import csv
import json
from pathlib import Path
from typing import Any

import numpy as np

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.roi import Box, Point, Roi, as_position
from NoduleClassifierLib.core.volume import RAS_TO_LPS, Array

_TO_LPS = {"LPS": np.eye(3), "RAS": RAS_TO_LPS[:3, :3]}
_FCSV_SYSTEMS = {"0": "RAS", "1": "LPS"}
_FCSV_COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label"


def read_markups_json(path: Path) -> list[Roi]:
    return [roi for markup in json.loads(path.read_bytes())["markups"] for roi in _rois(markup, path)]


def read_fcsv(path: Path) -> list[Roi]:
    lines = [line for line in path.read_text(encoding="utf-8-sig").splitlines() if line.strip(" ,\t")]
    comments = (line[1:].partition("=") for line in lines if line.startswith("#"))
    header = {key.strip().lower(): value.strip(" ,\t") for key, _, value in comments}
    system = header.get("coordinatesystem", "RAS")  # files without the line date from before LPS
    to_lps = _conversion(_FCSV_SYSTEMS.get(system, system), path)
    columns = [column.strip().lower() for column in header.get("columns", _FCSV_COLUMNS).split(",")]
    rows = csv.DictReader((line for line in lines if not line.startswith("#")), columns, restval="")
    return [
        Point(as_position(to_lps @ [float(row[axis]) for axis in "xyz"]), row.get("label", "").strip())
        for row in rows
    ]


def _conversion(system: str, path: Path) -> Array:
    if system.upper() not in _TO_LPS:
        raise InputError(f"{path} uses the coordinate system '{system}'. Save it in LPS or RAS.")
    return _TO_LPS[system.upper()]


def _rois(markup: dict[str, Any], path: Path) -> list[Roi]:
    to_lps = _conversion(markup.get("coordinateSystem", "LPS"), path)
    if markup.get("coordinateUnits", "mm") not in ("mm", ["mm", "UCUM", "millimeter"]):
        raise InputError(f"{path} is in {markup['coordinateUnits']}. Save it in millimetres.")
    if markup["type"] == "ROI":
        x, y, z = map(as_position, (to_lps @ np.reshape(markup.get("orientation", np.eye(3)), (3, 3))).T)
        center = as_position(to_lps @ as_position(markup["center"]))
        return [Box(center, as_position(markup["size"]), (x, y, z))]
    placed = [
        one for one in markup.get("controlPoints", []) if one.get("positionStatus", "defined") == "defined"
    ]
    points = [
        Point(as_position(to_lps @ as_position(one["position"])), str(one.get("label") or ""))
        for one in placed
    ]
    if markup["type"] == "Fiducial":
        return list(points)
    if markup["type"] == "Line" and len(points) == 2:  # drawn across the nodule
        return [Point(as_position(np.mean([point.position for point in points], axis=0)))]
    raise InputError(f"{path} holds a markup of type {markup['type']}. Use points, a whole line or a box.")
