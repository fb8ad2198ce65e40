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


def test_the_outline_is_drawn_around_the_tint(phantom, tmp_path):
    triangle = np.zeros(phantom.voxels.shape, bool)
    k, row, column = phantom.grid.to_index(NODULES[0].center).round().astype(int)
    triangle[k, row - 15 : row + 15, column - 15 : column + 15] = np.tri(30)
    classify(phantom, Mask(Volume(triangle, phantom.affine), "t"), out=tmp_path)
    picture = imread(tmp_path / "1-t.png")[:-130, :, :3]  # without the legend
    line = picture[..., 0] - picture[..., 1] > 0.1  # no tint is as red, and a thin line is seldom pure
    tint = (np.ptp(picture, axis=-1) > 0.1) & ~line
    for measure, pixels in ((np.min, 3), (np.max, 3), (np.mean, 15)):  # a mirrored line's mean is 30 off
        assert measure(np.argwhere(line), 0) == pytest.approx(measure(np.argwhere(tint), 0), abs=pixels)
