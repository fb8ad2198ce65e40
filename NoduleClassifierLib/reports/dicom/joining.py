"""Several binary DICOM Segmentations of one series, each with one segment, as one."""

from collections.abc import Sequence
from typing import Any

import highdicom as hd
import numpy as np
from pydicom import Dataset

_BYTE = 8


def joined(parts: Sequence[hd.seg.Segmentation], *, overlap: bool) -> hd.seg.Segmentation:
    """The first takes in the others."""
    whole, frames, segments, sources = parts[0], [], [], dict[str, Dataset]()
    pixels = _joined_bits(
        [(part.PixelData, part.NumberOfFrames * part.Rows * part.Columns) for part in parts]
    )
    for number, part in enumerate(parts, 1):
        (segment,) = part.SegmentSequence
        segment.SegmentNumber = number
        segments.append(segment)
        for frame in part.PerFrameFunctionalGroupsSequence:
            frame.SegmentIdentificationSequence = [identification := Dataset()]
            identification.ReferencedSegmentNumber = number
            frames.append(frame)
        sources |= {
            image.ReferencedSOPInstanceUID: image
            for image in part.ReferencedSeriesSequence[0].ReferencedInstanceSequence
        }
    whole.SharedFunctionalGroupsSequence[0].pop("SegmentIdentificationSequence", None)
    whole.SourceImageSequence = list(
        {
            image.ReferencedSOPInstanceUID: image for part in parts for image in part.SourceImageSequence
        }.values()
    )
    whole.ReferencedSeriesSequence[0].ReferencedInstanceSequence = list(sources.values())
    whole.SegmentSequence, whole.PerFrameFunctionalGroupsSequence = segments, frames
    whole.NumberOfFrames, whole.PixelData = len(frames), pixels
    whole.SegmentsOverlap = "YES" if overlap else "NO"
    _index_by_segment_and_place(whole)
    return whole


def _joined_bits(runs: Sequence[tuple[bytes, int]]) -> bytes:
    """Each with its number of bits. A frame may end within a byte, and the next begins there."""
    packed, left_over = bytearray(), np.empty(0, np.uint8)
    for data, count in runs:
        bits = np.append(
            left_over, np.unpackbits(np.frombuffer(data, np.uint8), count=count, bitorder="little")
        )
        bits, left_over = np.split(bits, [len(bits) - len(bits) % _BYTE])
        packed += np.packbits(bits, bitorder="little").tobytes()
    packed += np.packbits(left_over, bitorder="little").tobytes()
    return bytes(packed) + bytes(len(packed) % 2)


def _index_by_segment_and_place(whole: Any) -> None:
    frames, organisation = whole.PerFrameFunctionalGroupsSequence, whole.DimensionOrganizationSequence[0]
    whole.pop("DimensionOrganizationType", None)  # frames of several segments form no one volume
    whole.DimensionIndexSequence = [Dataset(), Dataset()]
    pointers = (
        ("ReferencedSegmentNumber", "SegmentIdentificationSequence"),
        ("ImagePositionPatient", "PlanePositionSequence"),
    )
    for dimension, (attribute, group) in zip(whole.DimensionIndexSequence, pointers, strict=True):
        dimension.DimensionIndexPointer, dimension.FunctionalGroupPointer = attribute, group
        dimension.DimensionOrganizationUID = organisation.DimensionOrganizationUID
    orientation = np.reshape(
        whole.SharedFunctionalGroupsSequence[0].PlaneOrientationSequence[0].ImageOrientationPatient, (2, 3)
    )
    heights = np.array(
        [frame.PlanePositionSequence[0].ImagePositionPatient for frame in frames], float
    ) @ np.cross(*orientation)
    for frame, place in zip(
        frames, np.unique(heights.round(3), return_inverse=True)[1].tolist(), strict=True
    ):
        frame.FrameContentSequence = [content := Dataset()]
        content.DimensionIndexValues = [
            frame.SegmentIdentificationSequence[0].ReferencedSegmentNumber,
            place + 1,
        ]
