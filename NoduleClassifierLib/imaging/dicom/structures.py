"""The structures of a DICOM RT Structure Set."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.path import Path as Polygon

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.marks import Mark, Mask, Point
from NoduleClassifierLib.core.volume import Array, Grid, Scan, Volume, as_position
from NoduleClassifierLib.imaging.ct import series_of
from NoduleClassifierLib.imaging.dicom.frames import parsing, read_dataset

_OFF_SLICE = 0.3  # of the spacing


def read_structures(path: Path, ct: Scan, label: str | None) -> list[Mark]:
    """A voxel belongs to a structure if its centre lies within an odd number of its contours."""
    with parsing(path):
        structures = read_dataset(path)
        described = {roi.ROINumber: roi for roi in structures.get("StructureSetROISequence") or ()}
        _require_its_scan(path, {roi.get("ReferencedFrameOfReferenceUID") for roi in described.values()}, ct)
        drawn = [
            (str(described[roi.ReferencedROINumber].get("ROIName") or ""), roi.ContourSequence)
            for roi in structures.get("ROIContourSequence") or ()
            if roi.get("ContourSequence")
        ]
        wanted = [pair for pair in drawn if label and pair[0].casefold() == label.strip().casefold()]
        return [_mark(name, contours, ct.grid, path) for name, contours in wanted or drawn]


def _require_its_scan(path: Path, frames_of_reference: set[Any], ct: Scan) -> None:
    if series := series_of(ct):
        ours = read_dataset(series.slices[0].image.path).get("FrameOfReferenceUID")
        if ours and any(frames_of_reference) and ours not in frames_of_reference:
            raise InputError(f"{path} was drawn on another scan. Give that scan, or this one's structures.")


def _mark(name: str, contours: Any, grid: Grid, path: Path) -> Mark:
    lines = [np.array(contour.ContourData, float).reshape(-1, 3) for contour in contours]
    closed = [
        line
        for line, contour in zip(lines, contours, strict=True)
        if "CLOSED" in contour.ContourGeometricType
    ]
    if not closed:
        return Point(as_position(np.vstack(lines).mean(0)), name)
    around = grid.cropped(grid.region(np.vstack(closed)))
    mask = np.zeros(around.shape, bool)
    for indices in map(around.to_index, closed):
        axis = int(np.ptp(indices, axis=0).argmin())  # a converted scan may have its axes in another order
        number = round(indices[0, axis])
        if np.abs(indices[:, axis] - number).max() > _OFF_SLICE:
            raise InputError(
                f"The contours in {path} do not lie on this scan's slices. Give the series that they were "
                "drawn on."
            )
        if 0 <= number < mask.shape[axis]:
            _toggle_within(np.delete(indices, axis, 1), np.moveaxis(mask, axis, 0)[number])
    return Mask(Volume(mask, around.affine), name)


def _toggle_within(corners: Array, plane: Array) -> None:
    pixels = np.indices(plane.shape).reshape(2, -1).T
    plane ^= Polygon(corners).contains_points(pixels).reshape(plane.shape)
