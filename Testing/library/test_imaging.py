import json
import os

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from NoduleClassifierLib import Box, InputError, Point, Volume, classify, read_ct
from NoduleClassifierLib.core.volume import RAS_TO_LPS, Grid
from NoduleClassifierLib.imaging.mark_files import read_marks
from NoduleClassifierLib.imaging.phantom import NODULES
from NoduleClassifierLib.imaging.volume_files import write_volume
from shapes import reoriented
from support import assert_same_result, read_csv

GRID = Grid.axial((6, 8, 10), (2.5, 0.7, 0.8), (10, 20, 30))
CT = Volume(np.random.default_rng(0).integers(-1000, 1000, GRID.shape, np.int16), GRID.affine)


def assert_is_the_ct(volume):
    assert np.array_equal(volume.axial().voxels, CT.voxels)
    assert volume.axial().affine == pytest.approx(CT.affine, abs=1e-4)


@pytest.mark.parametrize("name", ["ct.nii", "ct.nii.gz", "ct.nrrd", "a scan ü.mha", "ct.mhd"])
def test_volume_files(tmp_path, name):
    write_volume(reoriented(CT, (2, 0, 1), (True, False, True)), tmp_path / "source.nii")
    sitk.WriteImage(sitk.ReadImage(tmp_path / "source.nii"), tmp_path / name, useCompression=True)
    assert_is_the_ct(read_ct(tmp_path / name))


@pytest.mark.parametrize(
    ("stored", "order"),
    [(np.int16, "<"), (np.int16, ">"), (np.float32, "<"), (np.float64, "<"), (np.uint16, "<")],
)
def test_nifti_values_as_other_programs_store_them(tmp_path, stored, order):
    header = nibabel.Nifti1Header(endianness=order)
    image = nibabel.Nifti1Image(CT.voxels.T[..., None], RAS_TO_LPS @ GRID.ijk_to_lps, header, dtype=stored)
    image.to_filename(tmp_path / "ct.nii")
    ct = read_ct(tmp_path / "ct.nii")
    assert_is_the_ct(Volume(ct.voxels.round(), ct.affine))


@pytest.mark.parametrize(("qform", "sform"), [(1, 0), (0, 2), (1, 1), (1, 2), (0, 0)])
def test_nifti_is_placed_as_itk_places_it(tmp_path, qform, sform):
    image = nibabel.Nifti1Image(CT.voxels.T, None)
    image.set_qform(GRID.ijk_to_lps, qform)
    image.set_sform(Grid.axial((), GRID.spacing, (5, 6, 7)).ijk_to_lps, sform)
    image.to_filename(tmp_path / "ct.nii")
    last = sitk.ReadImage(tmp_path / "ct.nii").TransformIndexToPhysicalPoint((9, 7, 5))
    assert read_ct(tmp_path / "ct.nii").grid.to_lps([5, 7, 9]) == pytest.approx(last, abs=1e-4)


@pytest.mark.parametrize("name", ["ct.nii.gz", "ct.nrrd", "ct.mha"])
def test_a_tilted_gantry_survives_a_volume_file(tmp_path, name):
    tilted = Volume(CT.voxels, CT.affine + np.outer([0, 0, 0.2, 0], [0, 1, 0, 0]))
    write_volume(tilted, tmp_path / name)
    assert read_ct(tmp_path / name).affine == pytest.approx(tilted.affine, abs=1e-4)


@given(
    st.sampled_from(["ct.nii.gz", "ct.nrrd", "ct.mha"]),
    st.tuples(*[st.floats(-180, 180)] * 3),
    st.tuples(*[st.floats(-2000, 2000)] * 3),
    st.permutations(range(3)),
    st.tuples(*[st.booleans()] * 3),
)
def test_coordinates_survive_any_placement_and_a_file(tmp_path_factory, name, degrees, shift, order, flips):
    motion, path = np.eye(4), tmp_path_factory.mktemp("placed") / name
    motion[:3] = np.column_stack([Rotation.from_euler("xyz", degrees, degrees=True).as_matrix(), shift])
    placed = Volume(CT.voxels, motion @ CT.affine)
    write_volume(reoriented(placed, order, flips), path)
    again = read_ct(path)
    indices = again.grid.to_index(placed.grid.positions())
    assert indices == pytest.approx(indices.round(), abs=0.01)
    assert np.array_equal(again.voxels[tuple(np.moveaxis(indices.round().astype(int), -1, 0))], CT.voxels)


def test_a_file_of_marks_past_the_limits_is_refused(tmp_path):
    (path := tmp_path / "m.fcsv").write_text("1,1,2,3\n" * 1001)
    with pytest.raises(InputError, match="over 1000 marks"):
        read_marks(path)
    os.truncate(path, 21_000_000)
    with pytest.raises(InputError, match="limit of 20 MB"):
        read_marks(path)


def nifti_header(shape, mm):
    header = nibabel.Nifti1Header()
    header.set_data_shape(shape)
    header["pixdim"], header["vox_offset"] = mm, 352
    return header.binaryblock + bytes(4)


NRRD = "NRRD0004\ntype: short\ndimension: 3\nendian: little\nencoding: raw\nsizes: {0} {0} {0}\n{1}\n"
MHA = "NDims = 3\nDimSize = {0} {0} {0}\nElementType = MET_SHORT\n{1}ElementDataFile = LOCAL\n"


@pytest.mark.parametrize(
    ("name", "header", "words"),
    [
        ("a.nii", nifti_header((4, 4, 4), 0), "has no spacing"),
        ("a.nrrd", NRRD.format(4, "").encode(), "has no spacing"),
        ("a.mha", MHA.format(4, "").encode(), "has no spacing"),
        ("a.nii", nifti_header((4, 4, 4), 0.0007), "spacing in millimetres"),
        ("a.nii", nifti_header((4, 4, 2, 2), 1), "4 dimensions"),
        ("a.nii", nifti_header((30000, 30000, 30000), 1), "over the limit"),
        ("a.nii", nifti_header((1024, 1024, 2000), 1), "truncated"),
        ("a.nrrd", NRRD.format(3000, "spacings: 1 1 1\n").encode(), "over the limit"),
        ("a.mha", MHA.format(3000, "ElementSpacing = 1 1 1\n").encode(), "over the limit"),
        ("a.mha", MHA.format(40, "ElementSpacing = 1 1 1\n").encode(), "truncated"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_these_headers_are_refused_in_one_line(cli, tmp_path, name, header, words):
    (tmp_path / name).write_bytes(header + bytes(256))
    run = cli("classify", tmp_path / name, "--point=0,0,0")
    assert (run.code, run.err.count("\n"), words in run.err) == (2, 1, True), run.err


@pytest.mark.parametrize("name", ["ct.nii.gz", "ct.nrrd", "ct.mha"])
def test_a_changed_byte_in_compressed_voxels_is_noticed(lung, tmp_path, name):
    write_volume(lung, tmp_path / name)
    content = bytearray((tmp_path / name).read_bytes())
    content[len(content) // 2] ^= 4
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        read_ct(tmp_path / name)


@pytest.mark.parametrize("name", ["ct.nii", "ct.nii.gz", "ct.nrrd", "ct.mha"])
def test_a_truncated_volume_is_refused(tmp_path, name):
    write_volume(CT, tmp_path / name)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-200])
    with pytest.raises(InputError, match="damaged"):
        read_ct(tmp_path / name)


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
    assert read_marks(path) == [Point((1, 2, 3), "A"), Point((1, 2, 3)), box]


@pytest.mark.parametrize(("system", "x"), [("LPS", 1), ("RAS", -1), ("0", -1)])
def test_fcsv(tmp_path, system, x):
    path = tmp_path / "m.fcsv"
    path.write_text(f'# CoordinateSystem = {system}\n1,{x},{2 * x},3,0,0,0,1,1,1,0,"A, left",,\n')
    assert read_marks(path) == [Point((1, 2, 3), "A, left")]


def test_fcsv_from_a_spreadsheet_and_with_an_unplaced_point(tmp_path):
    rows = "# CoordinateSystem = LPS;;;", "1;1,5;2;3;0;0;0;1;1;1;0;A;;;2;0", "2;0;0;0;0;0;0;1;1;1;0;B;;;0;0"
    (tmp_path / "m.fcsv").write_text("\r\n".join(rows), encoding="utf-8-sig")
    assert read_marks(tmp_path / "m.fcsv") == [Point((1.5, 2, 3), "A")]


def test_a_box_keeps_the_scale_in_its_orientation(tmp_path):
    box = {"type": "ROI", "center": [1, 2, 3], "size": [4, 5, 6], "orientation": [2, 0, 0, 0, 1, 0, 0, 0, 1]}
    (tmp_path / "m.mrk.json").write_text(json.dumps({"markups": [box]}))
    assert read_marks(tmp_path / "m.mrk.json") == [Box((1, 2, 3), (8, 5, 6))]


def test_one_label_on_a_finer_grid_may_mark_all_nodules(cli, phantom, phantom_file, tmp_path):
    findings = classify(phantom, *(nodule.click for nodule in NODULES)).findings
    marked = np.any([finding.outline.mask_on(phantom.grid).voxels for finding in findings], axis=0)
    affine = phantom.grid.affine_from([0, -0.25, -0.25]) @ np.diag([1, 0.5, 0.5, 1])
    finer = Volume(255.0 * marked.repeat(2, axis=1).repeat(2, axis=2).astype(np.float32), affine)
    write_volume(reoriented(finer, (2, 0, 1), (True, False, True)), tmp_path / "all.nii")
    from_feet = sorted(findings, key=lambda finding: finding.outline.grid.corners()[:, 2].mean())
    for marked_one, clicked in zip(classify(phantom, tmp_path / "all.nii").findings, from_feet, strict=True):
        assert_same_result(marked_one, clicked)
    rows = f"nodule_id,image,mask,x,y,z\na,{phantom_file},all.nii,62,-30,9\nb,{phantom_file},all.nii"
    (tmp_path / "m.csv").write_text(rows)
    cli("batch", tmp_path / "m.csv", "--out", tmp_path / "r.csv")
    chosen, ambiguous = read_csv(tmp_path / "r.csv")
    assert float(chosen["volume_mm3"]) == findings[1].size.volume_mm3
    assert "marks 3 nodules" in ambiguous["message"]


def test_each_label_is_a_nodule(tmp_path):
    labels = np.zeros(GRID.shape, np.uint8)
    labels[1, 1, 1:3], labels[4, 5, 5:8] = 2, 7
    write_volume(Volume(labels, GRID.affine), tmp_path / "m.nii.gz")
    masks = read_marks(tmp_path / "m.nii.gz")
    assert [(mask.name, mask.volume.voxels.sum()) for mask in masks] == [("Label 2", 2), ("Label 7", 3)]
    assert masks[1].volume.grid.to_lps([0, 0, 0]) == pytest.approx(GRID.to_lps([4, 5, 5]))


def test_a_ct_is_no_mask(tmp_path):
    write_volume(CT, tmp_path / "ct.nrrd")
    with pytest.raises(InputError, match="not a mask"):
        read_marks(tmp_path / "ct.nrrd")
