"""Nodules that are hard to outline, other scanners, and where the models do not apply."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from benchmarks.scanners import SCANNERS, with_slices
from NoduleClassifierLib import Mask, Point, Status, Volume, classify
from NoduleClassifierLib.core.characteristics import SCALES
from NoduleClassifierLib.core.finding import Finding
from NoduleClassifierLib.core.measurements import dice
from NoduleClassifierLib.core.volume import Grid
from NoduleClassifierLib.imaging.phantom import NODULES
from NoduleClassifierLib.inference.loading import load_models
from NoduleClassifierLib.reports.text import describe_case
from shapes import ball_nodule, ellipsoid

SPICULATED, SMOOTH, CALCIFIED = NODULES
GRID = Grid.axial((49, 101, 101), (1.25, 0.7, 0.7), (-35, -35, -30))
X, Y, Z = np.moveaxis(GRID.positions(), -1, 0)


def ball(diameter, center=(0, 0, 0)):
    return ellipsoid(GRID, center, diameter).voxels


def lung_with(dense, hu=30):
    smooth = ndimage.gaussian_filter(np.where(dense, float(hu), -860), (0.4, 0.8, 0.8))
    return Volume(smooth + np.random.default_rng(0).normal(0, 20, GRID.shape), GRID.affine)


@pytest.mark.parametrize(
    ("nodule", "dense", "hu"),
    [
        pytest.param(ball(14), ball(14) | (X > 5), 30, id="on the pleura"),
        pytest.param(ball(10), ball(10) | (np.hypot(X - 5, Y - Z / 2) < 1.8), 30, id="on a vessel"),
        pytest.param(ball(24), ball(24), -620, id="ground glass"),
        pytest.param(ball(24), ball(24) & ~ball(13), 30, id="cavitating"),
        pytest.param(ball(10), ball(10) | ball(12, (12.5, 0, 0)), 30, id="beside another"),
    ],
)
def test_a_nodule_is_outlined_alone_and_whole(nodule, dense, hu):
    (finding,) = classify(lung_with(dense, hu), Point((-2, 1, 0))).findings
    outline = finding.outline.mask_on(GRID).voxels
    assert dice(outline, nodule) > 0.78
    assert outline[ball(6)].all()
    assert not (outline & ~ndimage.binary_dilation(nodule, iterations=4)).any()


def test_clicks_in_the_core_agree(phantom):
    for nodule in NODULES:
        offsets = nodule.diameter_mm / 5 * np.array([(0, 0, 0), (1, 0, 0), (0, -1, 0), (-0.5, 0.5, 0.7)])
        findings = classify(phantom, *(Point(tuple(nodule.center + one)) for one in offsets)).findings
        assert np.ptp([finding.probability for finding in findings]) <= 0.05


@pytest.mark.parametrize("scanner", SCANNERS)
def test_another_scanner_gives_the_same_call(phantom, scanner):
    findings = classify(SCANNERS[scanner](phantom), *(nodule.click for nodule in NODULES)).findings
    assert [finding.probability > 0.5 for finding in findings] == [True, False, False]


def test_the_range_holds_the_probability_and_the_votes(phantom):
    for model, members in (
        ("default", ["wide", "close", "zoomed", "features"]),
        ("tmme", ["oa", "hvv", "hs"]),
    ):
        (clicked,) = classify(phantom, SMOOTH.click, model=model).findings
        (given,) = classify(phantom, Mask(clicked.outline), model=model).findings
        answers = [given.probability, *given.votes.values()]
        assert (list(given.votes), given.probability_range) == (members, (min(answers), max(answers)))
        low, high = clicked.probability_range
        assert low <= min(answers) < max(answers) <= high
    assert classify(phantom, SMOOTH.click, model="mvcnn").findings[0].probability_range is None


def test_a_doubtful_outline_widens_the_range():
    nodule, classifier = ball_nodule(24, (1, 0.7, 0.7), (41, 72, 72)), load_models().classifier
    tighter = ball_nodule(4, (1, 0.7, 0.7), (41, 72, 72)).mask
    sure, doubtful = (
        classifier.score(own, Finding("")) for own in (nodule, replace(nodule, other_masks=(tighter,)))
    )
    assert doubtful.probability == sure.probability
    assert doubtful.probability_range[0] < sure.probability_range[0]


def test_a_nodule_between_solid_and_non_solid_is_part_solid():
    assert SCALES["texture"].median_word([0.2, 0.15, 0.25, 0.2, 0.2]) == "part-solid"


def test_the_characteristics_name_what_is_there(phantom):
    findings = classify(phantom, *(nodule.click for nodule in NODULES)).findings
    findings += classify(lung_with(ball(16), -650), Point((0, 0, 0))).findings
    words = [{own.value for own in finding.characteristics.values()} for finding in findings]
    assert {"solid", "not calcified"} <= words[0]
    assert {"solid", "not spiculated", "well defined"} <= words[1]
    assert ("calcified" in words[2], "non-solid" in words[3]) == (True, True)


@pytest.mark.parametrize(
    ("diameter", "spacing", "reason"),
    [
        (2.2, (0.6, 0.5, 0.5), "from 3 mm"),
        (3.6, (0.6, 0.5, 0.5), ""),
        (66, (5, 1.2, 1.2), ""),
        (74, (5, 1.2, 1.2), "up to 70 mm"),
        (20, (5.5, 0.7, 0.7), "5.5 mm thick or apart"),
    ],
)
def test_beyond_the_models_range_there_are_measurements_and_a_reason(diameter, spacing, reason, tmp_path):
    nodule = ball_nodule(diameter, spacing)
    case = classify(Volume(nodule.hu, nodule.affine), Mask(nodule.outline), out=tmp_path)
    (finding,) = case.findings
    assert finding.measurements.long_axis_mm == pytest.approx(diameter, abs=spacing[1] + 0.1)
    assert finding.status is (Status.OUT_OF_RANGE if reason else Status.OK)
    assert (finding.probability is None, not finding.slices) == (bool(reason),) * 2
    assert reason in describe_case(case)
    assert (tmp_path / "1-Nodule_1.png").exists()


def test_a_click_on_thick_slices_is_measured_too(phantom):
    (finding,) = classify(with_slices(phantom, 6), SPICULATED.click).findings
    assert (finding.status, finding.probability) == (Status.OUT_OF_RANGE, None)
    assert finding.measurements.long_axis_mm == pytest.approx(22, abs=5)


def test_one_slice_is_scored_and_its_size_is_a_lower_bound(phantom):
    ct = phantom.crop(np.s_[24:25, 130:200, 70:135])
    case = classify(ct, Mask(ellipsoid(ct.grid, SPICULATED.center, 20)))
    (finding,) = case.findings
    assert (len(finding.slices), finding.probability > 0.5) == (1, True)
    assert (finding.size.lower_bound, "At least " in describe_case(case)) == (True, True)


def test_a_click_far_from_any_lung_finds_no_nodule():
    belly = Volume(np.where(Z > 25, -860, 40), GRID.affine @ np.diag([2, 1, 1, 1]))
    assert classify(belly, Point((0, 0, -20))).findings[0].status is Status.NO_NODULE
