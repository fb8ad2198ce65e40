import numpy as np
import pytest
from matplotlib.image import imread

from NoduleClassifierLib import Mask, Volume, classify
from NoduleClassifierLib.imaging.phantom import NODULES
from NoduleClassifierLib.reports.text import percent


@pytest.mark.parametrize(
    ("probability", "text"), [(0.004, "<1%"), (0.006, "1%"), (0.82, "82%"), (0.996, ">99%")]
)
def test_percent_never_claims_certainty(probability, text):
    assert percent(probability) == text


def test_the_outline_runs_around_the_nodules_own_pixels(phantom, tmp_path):
    triangle, voxels = np.zeros(phantom.voxels.shape, bool), np.full_like(phantom.voxels, -850)
    k, row, column = phantom.grid.to_index(NODULES[0].center).round().astype(int)
    triangle[k, row - 15 : row + 15, column - 15 : column + 15] = np.tri(30)
    voxels[triangle] = -150
    classify(Volume(voxels, phantom.affine), Mask(Volume(triangle, phantom.affine), "t"), out=tmp_path)
    picture = imread(tmp_path / "1-t.png")[100:-130, :, :3]  # without the headings and the legend
    line, nodule = np.ptp(picture, axis=-1) > 0.1, (np.abs(picture - 0.8) < 0.005).all(-1)
    for measure, pixels in ((np.min, 9), (np.max, 9), (np.mean, 15)):  # a mirrored line's mean is 30 off
        assert measure(np.argwhere(line), 0) == pytest.approx(measure(np.argwhere(nodule), 0), abs=pixels)
