"""Further clicks, a tighter or looser outline, vessels and masses."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.edges import painted
from NoduleClassifierLib import InputError, Mask, Point, Status, Volume, classify, read_ct
from NoduleClassifierLib.imaging.phantom import NODULES
from NoduleClassifierLib.inference.bundled import CLASSIFIERS
from support import RELEASED

SPICULATED = NODULES[0]
OFFSETS = st.lists(st.tuples(*[st.integers(-5, 5)] * 3), min_size=1, max_size=4, unique=True)


@settings(max_examples=12)
@given(OFFSETS, st.integers(0, 4), st.sampled_from([None, RELEASED / "segmenter"]))
def test_an_outline_always_honours_its_corrections(lung, offsets, included, segmenter):
    clicks = [tuple(SPICULATED.center + 3.1 * np.array(offset)) for offset in offsets]
    mark = Point(SPICULATED.center, include=clicks[:included], exclude=clicks[included:])
    outline = Mask(classify(lung, mark, segmenter=segmenter).findings[0].outline)
    assert [outline.covers(click) for click in clicks] == [n < included for n in range(len(clicks))]


def test_corrections_and_tightness_on_the_command_line(cli, phantom_file):
    def volumes(*options):
        run = cli("classify", phantom_file, "--point=62,-30,9", "--point=-72,18,0", "--json", *options)
        return np.array([nodule["volume_mm3"] for nodule in json.loads(run.out)["nodules"]])

    plain = volumes()
    assert (volumes("--tightness=-1") > plain).all() and (plain > volumes("--tightness=1")).all()
    assert np.sign(volumes("--include=62,-24,9") - plain).tolist() == [1, 0]
    assert np.sign(volumes("--exclude=Nodule 2:-64,18,0") - plain).tolist() == [0, -1]
    assert "names no --point" in cli("classify", phantom_file, "--point=62,-30,9", "--include=x:1,2,3").err


def test_contradictory_corrections_are_refused(lung):
    with pytest.raises(InputError, match="both included and excluded"):
        classify(lung, Point(SPICULATED.center, include=[(-70, 18, 0)], exclude=[(-70.1, 18, 0)]))


def test_a_vessel_is_measured_and_is_scored_only_once_confirmed(phantom):
    x, y, z = np.moveaxis(phantom.grid.positions(), -1, 0)
    ct = Volume(np.where(np.hypot(x - 60 - z / 3, y - 30) < 3.4, 40, phantom.voxels), phantom.affine)
    doubted, confirmed = classify(ct, Point((63, 30, 9)), Point((63, 30, 9), confirmed=True)).findings
    assert (doubted.status, doubted.probability, confirmed.status) == (Status.VESSEL, None, Status.OK)
    assert doubted.measurements.volume_mm3 == confirmed.measurements.volume_mm3 > 0


@pytest.fixture(scope="module")
def patient(patient_folder):
    return read_ct(patient_folder)


@pytest.mark.parametrize("diameter", [30, 45, 60])
def test_a_solid_mass_is_outlined_whole_and_scores_high_or_not_at_all(patient, diameter):
    ct, mask = painted(patient, diameter)
    for model in CLASSIFIERS:
        (drawn,) = classify(ct, mask, model=model).findings
        assert drawn.status is Status.OUT_OF_RANGE or drawn.probability > 0.7
    (clicked,) = classify(ct, Point((-80, 30 + diameter / 3, -190))).findings
    assert (clicked.size.volume_mm3, "this is a mass" in clicked.message) == (
        pytest.approx(drawn.size.volume_mm3, rel=0.2),
        True,
    )
