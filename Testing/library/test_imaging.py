import json
import shutil

import numpy as np
import pytest
import SimpleITK as sitk
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, generate_uid

from NoduleClassifierLib import Box, InputError, Point, Volume, read_ct
from NoduleClassifierLib.core.volume import Grid
from NoduleClassifierLib.imaging.roi_files import read_rois
from NoduleClassifierLib.imaging.volume_files import write_volume
from shapes import reoriented

GRID = Grid.axial((6, 8, 10), (2.5, 0.7, 0.8), (10, 20, 30))
CT = Volume(np.random.default_rng(0).integers(-1000, 1000, GRID.shape, np.int16), GRID.affine)


def write_series(folder, ct=CT, skip=()):
    """File names and instance numbers run against the positions, and each slice has its own rescale."""
    folder.mkdir(parents=True)
    series = generate_uid()
    for k in set(range(len(ct.voxels))) - set(skip):
        one = Dataset()
        one.file_meta = FileMetaDataset()
        one.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        one.SOPClassUID, one.SeriesInstanceUID, one.Modality = CTImageStorage, series, "CT"
        one.InstanceNumber = 100 - k
        one.ImagePositionPatient = ct.grid.to_lps([k, 0, 0]).round(4).tolist()
        one.ImageOrientationPatient = (ct.affine[:3, [2, 1]] / ct.grid.spacing[[2, 1]]).T.ravel().tolist()
        one.PixelSpacing = ct.grid.spacing[1:].round(4).tolist()
        one.RescaleSlope, one.RescaleIntercept = 1, -1024 - k
        one.set_pixel_data((ct.voxels[k] + 1024 + k).astype(np.uint16), "MONOCHROME2", 16)
        one.save_as(folder / str(100 - k), enforce_file_format=True)
    return folder


def assert_is_the_ct(volume):
    assert np.array_equal(volume.axial().voxels, CT.voxels)
    assert volume.axial().affine == pytest.approx(CT.affine, abs=1e-4)


@pytest.mark.parametrize("name", ["ct.nii", "ct.nii.gz", "ct.nrrd", "a scan ü.mha", "ct.mhd"])
def test_volume_files(tmp_path, name):
    write_volume(reoriented(CT, (2, 0, 1), (True, False, True)), tmp_path / "source.nii")
    sitk.WriteImage(sitk.ReadImage(tmp_path / "source.nii"), tmp_path / name, useCompression=True)
    assert_is_the_ct(read_ct(tmp_path / name))


@pytest.mark.parametrize("flips", [(False, False, False), (False, True, True), (True, False, True)])
def test_dicom_slices_are_placed_by_position(tmp_path, flips):
    folder = write_series(tmp_path / "patient" / "ct", reoriented(CT, (0, 1, 2), flips))
    (folder / "notes.txt").write_text("not DICOM")
    shutil.copy(folder / "99", folder / "99 copy")
    assert_is_the_ct(read_ct(tmp_path))


def test_several_series_are_refused_until_a_file_picks_one(tmp_path):
    write_series(tmp_path / "a")
    write_series(tmp_path / "b", skip=[0, 1])
    with pytest.raises(InputError, match=r"2 CT series.*6 slices.*4 slices"):
        read_ct(tmp_path)
    assert_is_the_ct(read_ct(tmp_path / "a" / "97"))


def test_a_missing_slice_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"2\.5 mm apart, but 5 mm after z = 35"):
        read_ct(write_series(tmp_path / "ct", skip=[3]))


@pytest.mark.parametrize("keep", [150, 400, -20])
@pytest.mark.parametrize("file", ["97", "100"])
def test_a_truncated_slice_is_refused(tmp_path, file, keep):
    victim = write_series(tmp_path / "ct") / file
    victim.write_bytes(victim.read_bytes()[:keep])
    with pytest.raises(InputError, match="damaged"):
        read_ct(tmp_path)


@pytest.mark.parametrize("name", ["ct.nii", "ct.nii.gz", "ct.nrrd", "ct.mha"])
def test_a_truncated_volume_is_refused(tmp_path, name):
    write_volume(CT, tmp_path / name)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-200])
    with pytest.raises(InputError, match="damaged"):
        read_ct(tmp_path / name)


def test_the_real_series_holds_the_voxels_of_its_cubes(data, patient_folder):
    ct, cube = read_ct(patient_folder), read_ct(data / "cubes" / "image" / "0003-2.nii.gz")
    assert ct.voxels.shape == (140, 512, 512)
    start = ct.grid.to_index(cube.grid.to_lps([0, 0, 0])).round().astype(int)
    assert np.array_equal(ct.crop(tuple(map(slice, start, start + cube.voxels.shape))).voxels, cube.voxels)


@pytest.mark.parametrize(("system", "sign"), [("LPS", 1), ("RAS", -1)])
def test_markups_are_read_in_their_own_coordinates(tmp_path, system, sign):
    def at(x, y, z, **more):
        return {"position": [sign * x, sign * y, z], **more}

    quarter_turn = [0, -sign, 0, sign, 0, 0, 0, 0, 1]
    markups = [
        {"type": "Fiducial", "controlPoints": [at(1, 2, 3, label="A"), {"positionStatus": "undefined"}]},
        {"type": "Line", "controlPoints": [at(0, 0, 0), at(2, 4, 6)]},
        {"type": "ROI", "center": at(1, 2, 3)["position"], "size": [4, 5, 6], "orientation": quarter_turn},
    ]
    path = tmp_path / "m.mrk.json"
    path.write_text(json.dumps({"markups": [one | {"coordinateSystem": system} for one in markups]}))
    box = Box((1, 2, 3), (4, 5, 6), ((0, 1, 0), (-1, 0, 0), (0, 0, 1)))
    assert read_rois(path) == [Point((1, 2, 3), "A"), Point((1, 2, 3)), box]


@pytest.mark.parametrize(("system", "x"), [("LPS", 1), ("RAS", -1), ("0", -1)])
def test_fcsv(tmp_path, system, x):
    path = tmp_path / "m.fcsv"
    path.write_text(f'# CoordinateSystem = {system}\n1,{x},{2 * x},3,0,0,0,1,1,1,0,"A, left",,\n')
    assert read_rois(path) == [Point((1, 2, 3), "A, left")]


def test_each_label_is_a_nodule(tmp_path):
    labels = np.zeros(GRID.shape, np.uint8)
    labels[1, 1, 1:3], labels[4, 5, 5:8] = 2, 7
    write_volume(Volume(labels, GRID.affine), tmp_path / "m.nii.gz")
    masks = read_rois(tmp_path / "m.nii.gz")
    assert [(mask.name, mask.volume.voxels.sum()) for mask in masks] == [("Label 2", 2), ("Label 7", 3)]
    assert masks[1].volume.grid.to_lps([0, 0, 0]) == pytest.approx(GRID.to_lps([4, 5, 5]))


def test_a_ct_is_no_mask(tmp_path):
    write_volume(CT, tmp_path / "ct.nrrd")
    with pytest.raises(InputError, match="not a mask"):
        read_rois(tmp_path / "ct.nrrd")
