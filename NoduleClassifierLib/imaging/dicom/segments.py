"""The segments of a DICOM Segmentation."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from pydicom import Dataset, dcmread
from pydicom.pixels.utils import iter_pixels, pixel_array

from NoduleClassifierLib.core.errors import InputError, Status
from NoduleClassifierLib.core.limits import require_size
from NoduleClassifierLib.core.marks import Mark, Mask
from NoduleClassifierLib.core.volume import Array, Volume
from NoduleClassifierLib.imaging.dicom.frames import Frame, frame_count, group, parsing, read_frame
from NoduleClassifierLib.imaging.dicom.series import DicomSeries

_OFF_SLICE = 0.25  # of the spacing


def read_segments(path: Path, series: DicomSeries | None) -> list[Mark]:
    """`series` is the CT, if that came from DICOM."""
    with parsing(path):
        header = dcmread(path, stop_before_pixels=True)
        if (modality := header.Modality) != "SEG":
            raise InputError(
                f"{path} is DICOM {modality}, not a Segmentation. Give a SEG, a markup or a mask.",
                Status.UNREADABLE,
            )
        sources = {own.SeriesInstanceUID for own in header.get("ReferencedSeriesSequence") or ()}
        if series and sources and series.uid not in sources:
            raise InputError(
                f"{path} was made for another series, {min(sources)}. Give that series, or this one's SEG."
            )
        frames = [read_frame(header, index, path) for index in range(frame_count(header, path))]
        affine = frames[0].affine(_slice_step(header, frames, series))
        pieces = defaultdict[int, list[tuple[Array, Array]]](list)
        for frame, plane in zip(frames, _planes(header, path), strict=True):
            place = np.linalg.solve(affine, [*frame.position, 1])[:3]
            if np.abs(place - np.rint(place)).max() > _OFF_SLICE:
                raise InputError(f"The frames of {path} are unevenly spaced. Export the segmentation again.")
            for number, mask in _masks_in(header, frame.index, plane):
                piece = Volume(mask[None], np.eye(4)).trimmed()
                corner = np.rint(place + piece.affine[:3, 3]).astype(int)
                pieces[number] += [(corner, piece.voxels.copy())] if piece.voxels.size else []
        return [
            Mask(_joined(pieces[own.SegmentNumber], affine, path), str(own.get("SegmentLabel") or ""))
            for own in header.SegmentSequence
            if own.SegmentNumber  # 0 is a label map's background
        ]


def _planes(header: Dataset, path: Path) -> Iterable[Array]:
    """One at a time, except where pydicom cannot: if a frame of bits begins within a byte."""
    if header.Rows * header.Columns * header.BitsAllocated % 8:
        return pixel_array(dcmread(path), raw=True).reshape(-1, header.Rows, header.Columns)
    return iter_pixels(path, raw=True)


def _masks_in(header: Dataset, index: int, plane: Array) -> Iterator[tuple[int, Array]]:
    if header.SegmentationType == "LABELMAP":
        yield from ((number, plane == number) for number in np.unique(plane[plane > 0]).tolist())
    else:
        number = group(header, index, "SegmentIdentificationSequence").ReferencedSegmentNumber
        yield number, plane >= (header.get("MaximumFractionalValue") or 1) / 2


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


def _joined(pieces: list[tuple[Array, Array]], affine: Array, path: Path) -> Volume:
    if not pieces:
        return Volume(np.zeros((0, 0, 0), bool), affine)
    start = np.min([corner for corner, _ in pieces], axis=0)
    shape = np.max([corner + mask.shape for corner, mask in pieces], axis=0) - start
    require_size(tuple(shape.tolist()), path)
    whole = Volume(np.zeros(shape, bool), affine)
    for corner, mask in pieces:
        whole.voxels[tuple(map(slice, corner - start, corner - start + mask.shape))] |= mask
    return Volume(whole.voxels, whole.grid.affine_from(start))
