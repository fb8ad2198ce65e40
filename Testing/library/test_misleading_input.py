"""Scans and marks that would give a confident wrong answer."""

import numpy as np
import pytest
from scipy import ndimage

from dicom_files import ct_slices, save
from NoduleClassifierLib import (
    Box,
    InputError,
    Mask,
    PatientFacts,
    Point,
    Status,
    Volume,
    assess,
    classify,
    read_ct,
)
from NoduleClassifierLib.core.volume import Grid
from NoduleClassifierLib.imaging.mark_files import read_marks
from NoduleClassifierLib.imaging.phantom import NODULES
from NoduleClassifierLib.imaging.volume_files import write_volume
from NoduleClassifierLib.reports.text import describe_case
from shapes import ellipsoid
from support import drawn_masks

SPICULATED, SMOOTH, _ = NODULES


def with_headers(ct, **headers):
    slices = ct_slices(ct)
    for image in slices:
        image.update(headers)
    return slices


def test_a_maximum_projection_is_refused_by_its_headers_or_its_voxels(lung, lung_finding, tmp_path):
    projection = Volume(ndimage.maximum_filter1d(lung.voxels, 6, axis=0), lung.affine)
    named = save(with_headers(lung, ImageType=["DERIVED", "SECONDARY", "AXIAL", "MIP"]), tmp_path / "mip")
    for ct in (projection, named):
        with pytest.raises(InputError, match="intensity projection"):
            classify(ct, SPICULATED.click)
    save(ct_slices(lung, number=3), tmp_path / "slices")
    assert classify(tmp_path, SPICULATED.click).findings[0].size.volume_mm3 == lung_finding.size.volume_mm3


def test_thick_slices_that_overlap_get_no_probability(lung, tmp_path):
    (finding,) = classify(save(with_headers(lung, SliceThickness=10), tmp_path), SPICULATED.click).findings
    assert (finding.status, "10.0 mm thick" in finding.message) == (Status.OUT_OF_RANGE, True)


def test_interleaved_breath_holds_are_refused_by_their_headers_or_their_voxels(data, lung, tmp_path):
    slices = ct_slices(lung)
    for n, image in enumerate(slices):
        image.AcquisitionNumber = 1 + n % 2
    real = read_ct(data / "cubes" / "image" / "0003-3.nii.gz")
    real.voxels[1::2] = np.roll(real.voxels, 3, axis=0)[1::2]
    for ct, click in ((save(slices, tmp_path), SPICULATED.click), (real, Point((-45.9, -30.4, -166.5)))):
        with pytest.raises(InputError, match="several acquisitions"):
            classify(ct, click)


@pytest.mark.parametrize(("rows", "value"), [(np.s_[:], -1024), (np.s_[:], 0), (np.s_[45:], -1024)])
def test_a_blank_slice_through_the_nodule_is_refused(lung, rows, value):
    ct = Volume(lung.voxels.copy(), lung.affine)
    ct.voxels[25, rows] = value
    for mark in (SPICULATED.click, drawn_masks(lung)[0]):
        with pytest.raises(InputError, match=r"blank.* z = 1.5 mm"):
            classify(ct, mark)


def test_a_scan_that_has_lost_its_geometry_is_refused(phantom):
    voxels = np.pad(phantom.voxels, ((0, 0), (0, 224), (0, 128)), constant_values=-1000)
    bare = Grid.axial(voxels.shape, (1, 1, 1), (0, 0, 0))
    with pytest.raises(InputError, match="lost its geometry"):
        classify(Volume(voxels, bare.affine), Point(tuple(phantom.grid.to_index(SMOOTH.center)[::-1])))


def test_a_mask_on_clear_lung_gets_no_probability_and_no_category_until_it_is_confirmed(phantom):
    mirrored = Mask(Volume(ellipsoid(phantom.grid, SPICULATED.center, 14).voxels[:, :, ::-1], phantom.affine))
    case = classify(phantom, mirrored, patient=PatientFacts("lung-rads", baseline=True))
    assert (case.findings[0].status, case.findings[0].probability) == (Status.NO_NODULE, None)
    assert (assess(case).exam.result, "mirrored" in case.findings[0].message) == ("", True)
    assert classify(phantom, mirrored, confirm=True).findings[0].status is Status.OK


@pytest.mark.parametrize("distance_mm", [8, 40, 130])
def test_a_speck_is_not_measured_and_the_result_says_so(phantom, tmp_path, distance_mm):
    ball = ellipsoid(phantom.grid, SMOOTH.center, 6)
    (clean,) = classify(phantom, Mask(ball)).findings
    ball.voxels[tuple(phantom.grid.to_index(np.subtract(SMOOTH.center, (distance_mm, 0, 0))).astype(int))] = (
        True
    )
    write_volume(ball, tmp_path / "mask.nii.gz")
    for mark in (Mask(ball), tmp_path / "mask.nii.gz"):
        (finding,) = classify(phantom, mark).findings
        assert (finding.measurements, "1 stray voxel" in finding.message) == (clean.measurements, True)


def test_a_box_that_cuts_the_nodule_gives_at_least_its_size(phantom):
    case = classify(phantom, Box(SPICULATED.center, (12, 12, 12)), Box(SMOOTH.center, (12, 12, 12)))
    assert [finding.size.lower_bound for finding in case.findings] == [True, False]
    assert "At least" in describe_case(case)


def test_two_marks_on_one_nodule_count_once_and_overlaps_are_pointed_out(phantom):
    halves = (Mask(ellipsoid(phantom.grid, np.add(SPICULATED.center, (x, 0, 0)), 12)) for x in (-4, 4))
    case = classify(phantom, SMOOTH.click, SMOOTH.click.changed(name="again"), *halves, confirm=True)
    assert (case.nodule_count, case.findings[1].same_as) == (3, "Smooth")
    assert ["overlaps" in finding.message for finding in case.findings] == [False, False, True, True]


def test_one_label_with_thirty_nodules_gives_thirty(tmp_path):
    """No plane parts any of them from the rest."""
    grid, turns = Grid.axial((90, 120, 120), (2, 1, 1), (-60, -60, 0)), np.arange(30) * 2.4
    centers = np.column_stack([45 * np.cos(turns), 45 * np.sin(turns), 10 + 5 * np.arange(30)])
    voxels = np.any([ellipsoid(grid, center, 8).voxels for center in centers], axis=0)
    write_volume(Volume(voxels, grid.affine), tmp_path / "all.nii.gz")
    assert len(read_marks(tmp_path / "all.nii.gz")) == 30
