"""Points that are given in other coordinates than LPS millimetres."""

from enum import StrEnum

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.marks import Point
from NoduleClassifierLib.core.volume import Position, Scan, as_position
from NoduleClassifierLib.imaging.ct import series_of


class Coordinates(StrEnum):
    LPS = "lps"
    RAS = "ras"  # as Slicer and NIfTI have them
    IMAGE = "image"  # column and row from 0, and the DICOM image number


def in_lps(point: Point, coordinates: str, ct: Scan) -> Point:
    if coordinates not in list(Coordinates):
        raise InputError(f"`coordinates` is '{coordinates}'. Give {' or '.join(Coordinates)}.")

    def convert(position: Position) -> Position:
        x, y, z = position
        if coordinates == Coordinates.IMAGE:
            return _on_image(x, y, z, ct)
        return (-x, -y, z) if coordinates == Coordinates.RAS else position

    include, exclude = (list(map(convert, clicks)) for clicks in (point.include, point.exclude))
    return point.changed(position=convert(point.position), include=include, exclude=exclude)


def _on_image(column: float, row: float, number: float, ct: Scan) -> Position:
    if not ((series := series_of(ct)) and series.headers.image_numbers):
        raise InputError("This scan has no DICOM image numbers. Give the point in LPS or RAS millimetres.")
    frames = {layer.number: layer.frame for layer in series.scanned}
    if not (frame := frames.get(int(number)) if number == int(number) else None):
        raise InputError(
            f"The series has no image {number:g}. Its numbers run from {min(frames)} to {max(frames)}."
        )
    return as_position((frame.position + (row, column) @ frame.steps).round(3))
