"""Sizes, against shapes of known size."""

import numpy as np
import pytest

from NoduleClassifierLib import Box, Mask, NoduleFacts, Point, Status, Volume, assess, classify
from NoduleClassifierLib.core import measurements
from NoduleClassifierLib.core.nodule import Nodule
from NoduleClassifierLib.core.volume import Grid
from shapes import ellipsoid, scanned_ellipsoid

FINE = Grid.axial((61, 81, 81), (0.6, 0.6, 0.6), (-24, -24, -18))


def measure(mask):
    """On a CT that shows no edge."""
    return measurements.measure(Nodule(np.zeros(mask.voxels.shape), mask.voxels, mask.affine))


@pytest.mark.parametrize(
    ("diameters", "plane", "short"),
    [((20, 12, 8), "axial", 12), ((12, 8, 20), "coronal", 12), ((6, 10, 16), "sagittal", 10)],
)
def test_axes_and_volume_of_ellipsoids(diameters, plane, short):
    size = measure(ellipsoid(FINE, (0.1, 0.2, 0.15), diameters))
    assert size.long_axis_mm == pytest.approx(max(diameters), abs=0.6)
    assert size.volume_mm3 == pytest.approx(np.pi / 6 * np.prod(diameters), rel=0.02)
    assert (size.plane, size.short_axis_mm) == (plane, pytest.approx(short, abs=0.6))


def test_thick_slices_do_not_lengthen_a_nodule():
    thick = Grid.axial((6, 31, 31), (5, 0.6, 0.6), (-9, -9, -12.5))
    size = measure(ellipsoid(thick, (0, 0, 0), 9))  # two slices, each cutting a disc of 7.5 mm
    assert size.long_axis_mm == pytest.approx(7.5, abs=0.6)


def test_one_voxel_is_measured_between_its_faces():
    size = measure(Volume(np.ones((1, 1, 1), bool), Grid.axial((1, 1, 1), (0.5, 0.8, 0.7), 0).affine))
    assert (size.long_axis_mm, size.short_axis_mm, size.volume_mm3) == pytest.approx(
        (0.8, 0.7, 0.28), abs=0.011
    )


@pytest.mark.parametrize("spacing", [(0.6, 0.6, 0.6), (1.25, 0.75, 0.75)])
@pytest.mark.parametrize(
    ("diameters", "hu"),
    [
        ((4, 4, 4), 30),
        ((6, 6, 6), 30),
        ((15, 9, 10), 30),
        ((25, 25, 25), 30),
        ((35, 35, 35), 30),
        ((12, 12, 12), -600),
    ],
)
def test_phantoms_are_measured_within_0_3_mm(spacing, diameters, hu):
    ct, mask = scanned_ellipsoid(diameters, spacing, hu=hu, degrees=25)
    for finding in classify(ct, Point((0, 0, 0)), Mask(mask)).findings:
        size = finding.size
        assert (size.long_axis_mm, size.short_axis_mm) == pytest.approx(diameters[:2], abs=0.3)
        long, short = np.diff(size.axes, axis=1)[:, 0]
        assert np.linalg.norm([long, short], axis=1) == pytest.approx(
            (size.long_axis_mm, size.short_axis_mm), abs=0.01
        )
        assert long @ short == pytest.approx(0, abs=0.1)
    assert size.mean_hu == pytest.approx(ct.voxels[mask.voxels].mean(), abs=0.1)


def test_only_a_part_solid_nodule_has_a_core():
    (halo, mask), core = scanned_ellipsoid(18, (1, 0.7, 0.7), hu=-600), scanned_ellipsoid(7, (1, 0.7, 0.7))[0]
    ct = Volume(halo.voxels + 0.7 * (core.resampled(halo.grid, -850).voxels + 850), halo.affine)
    for kind, expected in (("part-solid", pytest.approx(7, abs=0.4)), ("non-solid", None), ("solid", None)):
        case = classify(ct, Mask(mask, "n"), facts={"n": NoduleFacts(type=kind)})
        assert assess(case).nodules[0].core_mm == expected
        assert case.findings[0].size.mean_diameter_mm == pytest.approx(18, abs=0.3)


def test_a_box_without_a_nodule_is_measured_and_gets_no_probability(phantom):
    finding, in_tissue = classify(
        phantom, Box((-68, -68, 0), (12, 8, 9)), Box((0, -40, 0), (12, 8, 9))
    ).findings
    assert (in_tissue.probability, in_tissue.size.lower_bound) == (None, True)
    assert (finding.status, finding.probability, "threshold" in finding.message) == (
        Status.NO_NODULE,
        None,
        True,
    )
    assert (finding.size.long_axis_mm, finding.size.short_axis_mm) == pytest.approx((12, 8), abs=1)


@pytest.mark.parametrize(("thickness", "z"), [(2.5, 0), (5, 2.5)])
def test_thick_slices_do_not_lift_a_small_ball_over_6_mm(thickness, z):
    ct, mask = scanned_ellipsoid(5.5, (thickness, 0.7, 0.7), center=(0, 0, z))
    size = classify(ct, Mask(Volume(ct.voxels > (ct.voxels.max() - 850) / 2, mask.affine))).findings[0].size
    assert (size.plane, size.long_axis_mm < 5.8) == ("axial", True)


def test_a_mask_within_a_larger_nodule_is_measured_as_given():
    ct, _ = scanned_ellipsoid(16, (1, 0.7, 0.7))
    size = classify(ct, Mask(ellipsoid(ct.grid, (0, 0, 0), 12))).findings[0].size
    assert size.long_axis_mm == pytest.approx(12, abs=0.7)
