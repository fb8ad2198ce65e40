"""DICOM files made from a volume, in the forms that scanners and archives give them."""

import tempfile
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.encaps import encapsulate, generate_frames


def item(**attributes):
    dataset = Dataset()
    dataset.update(attributes)
    return dataset


def ct_slices(ct, *, signed=False, number=2):
    """Instance numbers run against the positions, and each slice has its own rescale."""
    shared = {
        name: uid.generate_uid() for name in ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID")
    }
    slices = []
    for k, plane in enumerate(ct.voxels):
        one = item(SOPClassUID=uid.CTImageStorage, Modality="CT", SeriesNumber=number, **shared)
        one.file_meta = FileMetaDataset()
        one.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        one.PatientName, one.PatientID, one.InstanceNumber = "PHANTOM^SYNTHETIC", "PHANTOM-1", 2000 - k
        one.ImagePositionPatient = ct.grid.to_lps([k, 0, 0]).round(4).tolist()
        one.ImageOrientationPatient = (
            (ct.affine[:3, [2, 1]] / ct.grid.spacing[[2, 1]]).T.ravel().round(6).tolist()
        )
        one.PixelSpacing, one.SliceThickness = (
            ct.grid.spacing[1:].round(4).tolist(),
            round(ct.grid.spacing[0], 4),
        )
        one.RescaleSlope, one.RescaleIntercept = (0.5 if k % 2 else 1), (k if signed else -1200 - k)
        stored = np.rint((plane - float(one.RescaleIntercept)) / one.RescaleSlope).astype(np.int16)
        one.set_pixel_data(stored if signed else stored.view(np.uint16), "MONOCHROME2", 16)
        slices.append(one)
    return slices


def save(slices, folder, name=lambda one: str(one.InstanceNumber)):
    for one in slices:
        (path := folder / name(one)).parent.mkdir(parents=True, exist_ok=True)
        one.save_as(path, enforce_file_format=True)
    return folder


def compressed(image, codec):
    """`codec` is a transfer syntax that pydicom writes, or the name of a compressor of ITK's."""
    if isinstance(codec, uid.UID):
        image.compress(codec)
        return image
    frames = []
    with tempfile.TemporaryDirectory() as folder:
        for plane in image.pixel_array.reshape(-1, image.Rows, image.Columns):
            sitk.WriteImage(
                sitk.GetImageFromArray(plane), path := Path(folder, "a.dcm"), True, compressor=codec
            )
            frames += generate_frames((written := pydicom.dcmread(path)).PixelData, number_of_frames=1)
    image.PixelData, image.file_meta.TransferSyntaxUID = (
        encapsulate(frames),
        written.file_meta.TransferSyntaxUID,
    )
    assert image.file_meta.TransferSyntaxUID.is_compressed
    return image


def enhanced(slices):
    """One multi-frame image, with its frames out of order."""
    slices = [*slices[1::2], *slices[::2]]
    image, pixels = slices[0], np.stack([one.pixel_array for one in slices])
    image.PerFrameFunctionalGroupsSequence = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=one.ImagePositionPatient)],
            PixelValueTransformationSequence=[
                item(RescaleSlope=one.RescaleSlope, RescaleIntercept=one.RescaleIntercept, RescaleType="HU")
            ],
        )
        for one in slices
    ]
    image.SharedFunctionalGroupsSequence = [
        item(
            PlaneOrientationSequence=[item(ImageOrientationPatient=image.ImageOrientationPatient)],
            PixelMeasuresSequence=[
                item(PixelSpacing=image.PixelSpacing, SliceThickness=image.SliceThickness)
            ],
        )
    ]
    del image.ImagePositionPatient, image.ImageOrientationPatient, image.PixelSpacing, image.SliceThickness
    del image.RescaleSlope, image.RescaleIntercept
    image.SOPClassUID = uid.EnhancedCTImageStorage
    image.set_pixel_data(pixels, "MONOCHROME2", 16)
    return image
