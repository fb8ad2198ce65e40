import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.transform import Rotation
from scipy.special import logit

from NoduleClassifierLib import Box, InputError, Mask, Point, Status, Volume, classify
from NoduleClassifierLib.core.measurements import dice
from NoduleClassifierLib.imaging.phantom import NODULES
from NoduleClassifierLib.inference.bundled import CLASSIFIERS, WEIGHTS
from NoduleClassifierLib.storage.results import case_document, case_from
from shapes import ellipsoid, reoriented
from support import assert_same_result

SPICULATED, SMOOTH, CALCIFIED = NODULES


@pytest.fixture(scope="module")
def case(phantom):
    return classify(phantom, *(nodule.click for nodule in NODULES))


def test_clicks_outline_the_phantom_nodules(phantom, case):
    for nodule, finding in zip(NODULES, case.findings, strict=True):
        truth = ellipsoid(phantom.grid, nodule.center, nodule.diameter_mm).voxels
        assert dice(finding.outline.mask_on(phantom.grid).voxels, truth) > 0.7, nodule.name


@pytest.mark.parametrize("model", CLASSIFIERS)
def test_the_spiculated_nodule_alone_looks_malignant(phantom, model):
    findings = classify(phantom, *(nodule.click for nodule in NODULES), model=model).findings
    assert [finding.probability > 0.5 for finding in findings] == [True, False, False]
    assert all(bool(finding.slices) == (model != "mvcnn") for finding in findings)


@pytest.mark.parametrize(("model", "power"), [("default", 1.5), ("tmme", 0)])
def test_a_nodule_is_the_mean_of_its_slices(phantom, model, power):
    (finding,) = classify(phantom, SPICULATED.click, model=model).findings
    logits, areas = (
        logit([one.probability for one in finding.slices]),
        finding.outline.voxels.sum(axis=(1, 2)),
    )
    assert logit(finding.probability) == pytest.approx(np.average(logits, weights=areas**power), abs=0.01)
    heights = np.unique(finding.outline.grid.positions()[finding.outline.voxels][:, 2])
    assert [one.position_mm for one in finding.slices] == pytest.approx(heights)


@settings(max_examples=6)
@given(st.permutations(range(3)), st.tuples(*[st.booleans()] * 3), st.tuples(*[st.integers(-300, 300)] * 3))
def test_results_do_not_depend_on_axes_or_origin(phantom, case, order, flips, shift):
    moved = reoriented(phantom, order, flips)
    moved.affine[:3, 3] += shift
    (finding,) = classify(moved, Point(tuple(np.add(SMOOTH.center, shift)))).findings
    assert finding.probability == pytest.approx(case.findings[1].probability, abs=1e-4)
    expected = case.findings[1].measurements
    assert replace(finding.measurements, axes=expected.axes) == expected
    assert np.subtract(finding.measurements.axes, shift) == pytest.approx(np.array(expected.axes), abs=0.002)


def test_a_mask_is_used_as_given(phantom, case):
    clicked = case.findings[0]
    (given,) = classify(phantom, Mask(reoriented(clicked.outline, (1, 2, 0), (True, True, False)))).findings
    assert (given.probability, given.measurements) == (clicked.probability, clicked.measurements)


def test_a_box_finds_the_nodule_and_limits_its_outline(phantom, case):
    roomy, tight = Box(SPICULATED.center, (34, 34, 34)), Box(SPICULATED.center, (30, 30, 8))
    whole, cut = classify(phantom, roomy, tight).findings
    assert whole.measurements.volume_mm3 == pytest.approx(case.findings[0].measurements.volume_mm3, rel=0.15)
    assert [one.position_mm for one in cut.slices] == [-3, -1.5, 0, 1.5, 3]


def test_marks_without_a_result_say_why_beside_the_others(phantom):
    far_apart = ellipsoid(phantom.grid, (60, 0, 0), 5).voxels | ellipsoid(phantom.grid, (90, 0, 0), 5).voxels
    marks = Point((0, 0, 900)), Point((0, -40, 0)), Mask(Volume(far_apart, phantom.affine)), SMOOTH.click
    findings = classify(phantom, *marks).findings
    assert [one.status for one in findings] == [
        Status.OUTSIDE_SCAN,
        Status.NO_NODULE,
        Status.INVALID,
        Status.OK,
    ]
    assert [one.probability is None for one in findings] == [True, True, True, False]
    assert "2 parts" in findings[2].message


@pytest.mark.parametrize(
    "change",
    [
        lambda hu: hu + 1024,
        lambda hu: hu - 1024,
        lambda hu: np.where(np.arange(hu.shape[1])[:, None] % 50 < 5, -2000, hu) + 1024,
        lambda hu: ndimage.gaussian_filter(np.where(np.arange(hu.shape[2]) < 55, -3024, hu) + 1024, 0.7),
        lambda hu: hu / 500,
        lambda hu: ((hu + 1350) * (255 / 1500)).clip(0, 255).astype(np.uint8),
    ],
)
def test_values_that_are_not_hu_are_refused(phantom, case, change):
    for roi in (SPICULATED.click, Mask(case.findings[0].outline)):
        with pytest.raises(InputError, match="not in HU"):
            classify(Volume(change(phantom.voxels), phantom.affine), roi)


@settings(max_examples=6)
@given(st.tuples(*[st.integers(0, 12)] * 3), st.sampled_from([-1000, -1024, -2000, -3024, np.nan]))
def test_results_do_not_depend_on_padding(lung, lung_finding, widths, value):
    voxels = np.pad(lung.voxels.astype(float), [(n, n) for n in widths], constant_values=value)
    (finding,) = classify(Volume(voxels, lung.padded(widths).affine), SPICULATED.click).findings
    assert_same_result(finding, lung_finding)


def test_a_nodule_cut_by_the_end_of_the_scan_says_so(phantom, case):
    (cut,) = classify(phantom.crop(np.s_[0:27, 0:, 0:]), SPICULATED.click).findings
    assert (cut.status, "may be larger" in cut.message, case.findings[0].message) == (Status.OK, True, "")
    assert (cut.measurements.lower_bound, case.findings[0].measurements.lower_bound) == (True, False)


@pytest.mark.parametrize(("axis", "degrees"), [("z", 2), ("z", 3), ("x", 15)])
def test_a_mask_on_an_oblique_scan_keeps_its_volume(phantom, axis, degrees):
    disc, turn = ellipsoid(phantom.grid, SMOOTH.center, (6, 6, 1)).voxels, np.eye(4)
    turn[:3, :3] = Rotation.from_euler(axis, degrees, degrees=True).as_matrix()
    ct = Volume(phantom.voxels, turn @ phantom.affine)
    (finding,) = classify(ct, Mask(Volume(disc, ct.affine))).findings
    assert finding.outline.voxels.sum() == pytest.approx(disc.sum(), abs=2)
    assert finding.outline.mask_on(ct.grid).voxels.sum() == pytest.approx(disc.sum(), abs=2)


def test_a_folder_named_like_a_bundled_model_is_not_passed_over(phantom, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(CLASSIFIERS["mvcnn"], "tmme")
    with pytest.raises(InputError, match="both a bundled model and a folder"):
        classify(phantom, SMOOTH.click, model="tmme")
    for own in ("./tmme", Path("tmme")):
        assert not classify(phantom, SMOOTH.click, model=own).model.per_slice


def test_a_case_survives_json(case):
    stored = json.loads(json.dumps(case_document(case, with_outlines=True)))
    again = case_from(stored)
    assert again.to_json() == case.to_json()
    assert np.array_equal(again.findings[0].outline.voxels, case.findings[0].outline.voxels)
    with pytest.raises(InputError, match="format version 2"):
        case_from(stored | {"format_version": 2})


@pytest.mark.parametrize(
    ("file", "change", "words"),
    [
        ("network.onnx", lambda content: content[:-1], "does not match its checksum"),
        ("model.json", lambda content: content[:50], "is damaged"),
        ("model.json", lambda content: content.replace(b'"scale": ', b'"scale": 1'), "match its checksum"),
        ("model.json", lambda content: content.replace(b'_version": 2', b'_version": 3'), "format version 3"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(phantom, tmp_path, file, change, words):
    folder = shutil.copytree(CLASSIFIERS["mvcnn"], tmp_path / "model")
    (folder / file).write_bytes(change((folder / file).read_bytes()))
    with pytest.raises(InputError, match=words):
        classify(phantom, SMOOTH.click, model=folder)


def test_the_bundled_models_fit_their_budget():
    assert sum(path.stat().st_size for path in WEIGHTS.rglob("*.*")) < 32e6
