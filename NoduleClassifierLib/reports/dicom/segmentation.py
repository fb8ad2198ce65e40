"""All outlines as a DICOM Segmentation of the source images."""

import io
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import highdicom as hd
import numpy as np
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.valuerep import DA, TM

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.finding import Finding
from NoduleClassifierLib.core.version import VERSION
from NoduleClassifierLib.imaging.dicom.frames import parsing, read_dataset
from NoduleClassifierLib.imaging.dicom.images import CT_CLASSES
from NoduleClassifierLib.imaging.dicom.series import DicomSeries
from NoduleClassifierLib.reports.dicom.joining import joined
from NoduleClassifierLib.reports.label_layers import Placed, layers_of, paint_slice
from NoduleClassifierLib.reports.pictures.colors import OUTLINE_COLOR

PRODUCT = "NoduleClassifier"
CATEGORY = Code("49755003", "SCT", "Morphologically Abnormal Structure")
NODULE, LUNG = Code("27925004", "SCT", "Nodule"), Code("39607008", "SCT", "Lung")
_LONGEST_LABEL_BYTES = 64
# The standard wants these present, if empty. Anonymisers often remove them.
_MAY_BE_EMPTY = (
    "PatientID",
    "PatientName",
    "PatientBirthDate",
    "PatientSex",
    "AccessionNumber",
    "StudyID",
    "StudyDate",
    "StudyTime",
    "ReferringPhysicianName",
    "PositionReferenceIndicator",
)
_REQUIRED = ("StudyInstanceUID", "FrameOfReferenceUID", "SOPInstanceUID", "SOPClassUID")
_CHECKS: dict[str, Callable[[Any], object]] = {
    "PatientBirthDate": DA,
    "StudyDate": DA,
    "StudyTime": TM,
    "PatientSex": hd.PatientSexValues,
}


def make_seg(findings: Sequence[Finding], series: DicomSeries) -> tuple[hd.seg.Segmentation, list[Any]]:
    """The object, and the headers of the images that it refers to."""
    placed = [finding.outline.mask_within(series.grid) for finding in findings if finding.outline]
    header_of = cache(lambda path: _header(path, series))
    # highdicom's time, and for overlaps its memory, grow with slices times segments. So it gets one at a
    # time.
    parts = [
        _one_segment(finding, mask, series, header_of) for finding, mask in zip(findings, placed, strict=True)
    ]
    images = [
        header_of(path) for path in dict.fromkeys(series.slices[k].image.path for k in _slices_of(placed))
    ]
    segmentation = joined(parts, overlap=max(layers_of(placed)) > 0) if len(parts) > 1 else parts[0]
    # highdicom takes it from the frames that it was given, which skip the empty slices.
    measures = segmentation.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0]
    measures.SpacingBetweenSlices = _slice_distance(series)
    return segmentation, images


def _slices_of(masks: Sequence[Placed]) -> list[int]:
    return sorted({k for region, _ in masks for k in range(region[0].start, region[0].stop)})


def _one_segment(
    finding: Finding, mask: Placed, series: DicomSeries, header_of: Callable[[Path], Any]
) -> hd.seg.Segmentation:
    slices = _slices_of([mask])
    frames = np.zeros((len(slices), *series.grid.shape[1:]), np.uint8)
    for plane, k in zip(frames, slices, strict=True):
        paint_slice(plane, k, {1: mask})
    images = [header_of(path) for path in dict.fromkeys(series.slices[k].image.path for k in slices)]
    positions = None
    if (
        len(images) < len(slices) or "PerFrameFunctionalGroupsSequence" in images[0]
    ):  # not one mask for each file
        positions = [
            hd.PlanePositionSequence("PATIENT", series.grid.to_lps([k, 0, 0]).round(4).tolist())
            for k in slices
        ]
    return hd.seg.Segmentation(
        source_images=images,
        pixel_array=frames,
        segmentation_type=hd.seg.SegmentationTypeValues.BINARY,
        segment_descriptions=[_describe(finding, 1)],
        plane_positions=positions,
        content_label="NODULES",
        series_description="Lung nodules",
        **new_series(9001),
    )


def new_series(number: int) -> dict[str, Any]:
    return {
        "series_instance_uid": hd.UID(),
        "series_number": number,
        "sop_instance_uid": hd.UID(),
        "instance_number": 1,
        "manufacturer": PRODUCT,
        "manufacturer_model_name": PRODUCT,
        "software_versions": VERSION,
        "device_serial_number": "1",
    }


def as_bytes(instance: hd.SOPClass) -> bytes:
    instance.SpecificCharacterSet = "ISO_IR 192"  # the highdicom in Slicer takes none as an argument
    file = io.BytesIO()
    instance.save_as(file)
    return file.getvalue()


def label(name: str) -> str:
    """A backslash would split a DICOM value in two."""
    return name.replace("\\", "/").encode()[:_LONGEST_LABEL_BYTES].decode(errors="ignore").strip()


def _header(path: Path, series: DicomSeries) -> Any:
    """Without the small faults and differences between slices that highdicom refuses."""
    with parsing(path):
        header = read_dataset(path)
        header.decode()  # from the image's character set, since the objects have their own
    if header.get("SOPClassUID") not in CT_CLASSES:  # an anonymiser has hashed it
        header.SOPClassUID = header.file_meta.MediaStorageSOPClassUID
    for keyword in _REQUIRED:
        if not header.get(keyword):
            raise InputError(f"the images have no {keyword}, by which they would be referred to")
    for keyword in _MAY_BE_EMPTY:
        setattr(header, keyword, _if_valid(keyword, header.get(keyword) or ""))
    measures, orientation, grid = Dataset(), Dataset(), series.grid
    measures.PixelSpacing = grid.spacing[1:].round(6).tolist()
    measures.SliceThickness = series.slices[0].image.thickness_mm or _slice_distance(series)
    orientation.ImageOrientationPatient = (
        (grid.affine[:3, [2, 1]] / grid.spacing[[2, 1]]).T.ravel().round(8).tolist()
    )
    if "PerFrameFunctionalGroupsSequence" not in header:
        header.update(measures)
        header.update(orientation)
        return header
    header.SharedFunctionalGroupsSequence = header.get("SharedFunctionalGroupsSequence") or [Dataset()]
    shared = header.SharedFunctionalGroupsSequence[0]
    shared.PixelMeasuresSequence, shared.PlaneOrientationSequence = [measures], [orientation]
    return header


def _if_valid(keyword: str, value: Any) -> Any:
    try:
        _CHECKS.get(keyword, str)(value)
    except ValueError:
        return ""
    return value


def _slice_distance(series: DicomSeries) -> float:
    return round(float(series.grid.affine[:3, 0] @ series.slices[0].frame.normal), 6)


def _describe(finding: Finding, number: int) -> hd.seg.SegmentDescription:
    algorithm = hd.AlgorithmIdentificationSequence(PRODUCT, codes.DCM.ArtificialIntelligence, VERSION)
    return hd.seg.SegmentDescription(
        segment_number=number,
        segment_label=label("Unconfirmed: " * finding.is_unconfirmed + finding.name),
        segmented_property_category=CATEGORY,
        segmented_property_type=NODULE,
        algorithm_type="MANUAL"
        if finding.outline_given
        else "AUTOMATIC"
        if finding.is_unconfirmed
        else "SEMIAUTOMATIC",
        algorithm_identification=None if finding.outline_given else algorithm,
        tracking_uid=finding.tracking_uid,
        tracking_id=label(finding.name),
        anatomic_regions=[LUNG],
        display_color=hd.color.CIELabColor.from_rgb(*(round(255 * part) for part in OUTLINE_COLOR)),
    )
