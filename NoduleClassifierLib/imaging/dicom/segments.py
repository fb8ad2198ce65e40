"""The segments of a DICOM Segmentation."""

from pathlib import Path

import highdicom as hd
import numpy as np
from pydicom import Dataset

from NoduleClassifierLib.core.errors import InputError, Status
from NoduleClassifierLib.core.limits import require_size
from NoduleClassifierLib.core.marks import Mark, Mask
from NoduleClassifierLib.core.volume import Array, Grid, Volume
from NoduleClassifierLib.imaging.dicom.frames import (
    Frame,
    frame_count,
    group,
    parsing,
    read_dataset,
    read_frame,
)
from NoduleClassifierLib.imaging.dicom.series import DicomSeries

_OFF_SLICE = 0.25  # of the spacing


def read_segments(path: Path, series: DicomSeries | None) -> list[Mark]:
    """`series` is the CT, if that came from DICOM."""
    with parsing(path):
        header = read_dataset(path)
        if (modality := header.Modality) != "SEG":
            raise InputError(
                f"{path} is DICOM {modality}, not a Segmentation. Give a SEG, an RTSTRUCT, a markup "
                "or a mask.",
                Status.UNREADABLE,
            )
        sources = {source.SeriesInstanceUID for source in header.get("ReferencedSeriesSequence") or ()}
        if series and sources and series.uid not in sources:
            raise InputError(
                f"{path} was made for another series, {min(sources)}. Give that series, or this one's SEG."
            )
        frames = [read_frame(header, index, path) for index in range(frame_count(header, path))]
        step = _slice_step(header, frames, series)
        # Frames are read one at a time, unless they are deflated, or their bits begin within a byte.
        is_whole = header.file_meta.TransferSyntaxUID.is_deflated or header.Rows * header.Columns % 8
        segmentation = hd.seg.segread(path, lazy_frame_retrieval=not is_whole)
        return [
            Mask(
                _segment(segmentation, segment.SegmentNumber, frames, step),
                str(segment.get("SegmentLabel") or ""),
            )
            for segment in header.SegmentSequence
            if segment.SegmentNumber  # 0 is a label map's background
        ]


def _segment(segmentation: hd.seg.Segmentation, number: int, frames: list[Frame], step: Array) -> Volume:
    """Frames are placed here, since highdicom would take the distance between slices as it is declared."""
    if not (places := _frames_of(segmentation, number, frames)):
        return Volume(np.zeros((0, 0, 0), bool), np.eye(4))
    affine = places[0].affine(step)
    offsets = Grid((), affine).to_index([frame.position for frame in places])
    if np.abs(offsets - np.rint(offsets)).max() > _OFF_SLICE:
        raise InputError(
            f"The frames of {frames[0].path} are unevenly spaced. Export the segmentation again."
        )
    corners = np.rint(offsets - offsets.min(0)).astype(int)
    require_size(shape := tuple((corners.max(0) + np.array([1, *places[0].shape])).tolist()), frames[0].path)
    mask = np.zeros(shape, bool)
    for frame, (k, row, column) in zip(places, corners, strict=True):
        stored = segmentation.get_stored_frame(frame.index + 1)
        is_label_map = segmentation.segmentation_type is hd.seg.SegmentationTypeValues.LABELMAP
        inside = (
            stored == number if is_label_map else stored >= segmentation.get("MaximumFractionalValue", 1) / 2
        )
        mask[k, row : row + frame.shape[0], column : column + frame.shape[1]] |= inside
    return Volume(mask, Grid((), affine).affine_from(np.rint(offsets.min(0))))


def _frames_of(segmentation: hd.seg.Segmentation, number: int, frames: list[Frame]) -> list[Frame]:
    """In a label map, any frame may hold any segment."""
    named = (group(segmentation, frame.index, "SegmentIdentificationSequence") for frame in frames)
    return [
        frame
        for frame, item in zip(frames, named, strict=True)
        if item.get("ReferencedSegmentNumber", number) == number
    ]


def _slice_step(header: Dataset, frames: list[Frame], series: DicomSeries | None) -> Array:
    """Empty frames are left out, so the positions alone may not give it."""
    first = frames[0]
    measures = group(header, 0, "PixelMeasuresSequence")
    thickness = float(measures.get("SliceThickness") or 0)
    declared = abs(float(measures.get("SpacingBetweenSlices") or thickness or np.inf))
    if series and np.allclose(first.steps.T, series.grid.affine[:3, 1:3], atol=1e-3):
        places = series.grid.to_index([frame.position for frame in frames])[:, 0]
        # Some writers declare the distance between the frames that they kept, so the thickness must agree.
        is_coarser = min(declared, thickness) > 1.9 * series.grid.spacing[0]
        if np.abs(places - np.rint(places)).max() <= _OFF_SLICE and not is_coarser:
            return series.grid.affine[:3, 0]
    positions = np.array([frame.position for frame in frames])
    heights, indices = np.unique((positions @ first.normal).round(2), return_index=True)
    if len(heights) > 1:
        nearest = np.diff(heights).min()
        spacing = nearest / max(1, round(nearest / declared))
        return (positions[indices[-1]] - positions[indices[0]]) / round(np.ptp(heights) / spacing)
    if np.isinf(declared):
        raise InputError(f"{first.path} has no spacing between its slices. Give it with its DICOM series.")
    return declared * first.normal
