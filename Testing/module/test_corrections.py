"""Correcting an outline with the pointer, and confirming a doubted nodule."""

import numpy as np
import pytest

from NoduleClassifierLib import Mask, Point, Status, classify
from NoduleClassifierLib.imaging.phantom import NODULES
from shapes import ellipsoid

SPICULATED = NODULES[0]


def ras(lps):
    return np.multiply(lps, (-1, -1, 1))


def test_control_clicks_correct_the_outline_and_can_be_undone_and_saved(
    panel, ct, user, results, points, slicer, tmp_path
):
    inside, outside = (tuple(np.add(SPICULATED.center, offset)) for offset in ((7, 0, 0), (-2, 19, 0)))

    def covered():
        outline = Mask(results()[0].outline)
        return outline.covers(inside), outline.covers(outside)

    points(SPICULATED.center)
    first = results()[0].measurements
    user.look_at(ras(SPICULATED.center), 70)
    user.click_at(ras(inside))
    assert covered() == (True, False)
    for place, expected in ((inside, (False, False)), (outside, (False, True))):
        user.control_click_at(ras(place))
        assert covered() == expected
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "case.mrb"))
    slicer.mrmlScene.Clear()
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "case.mrb"))
    user.wait()
    assert covered() == (False, True)
    user.hit("u")
    assert covered() == (False, False)
    user.press(panel.ui.undoButton)
    assert (results()[0].measurements, panel.ui.undoButton.enabled) == (first, False)


def test_the_slider_tightens_an_outline_until_its_point_is_moved(panel, ct, results, points):
    marks, volumes = points(SPICULATED.center), []
    for step in (-4, 0, 4):
        results()
        panel.ui.tightnessSlider.value = step
        volumes.append(results()[0].size.volume_mm3)
    assert volumes[0] > volumes[1] > volumes[2]
    marks.SetNthControlPointPosition(0, *ras(NODULES[1].center))
    results()
    assert panel.ui.tightnessSlider.value == 0


def test_a_vessel_is_scored_once_the_reader_confirms_it(panel, ct, user, results, points, slicer, phantom):
    z, y, x = np.moveaxis(phantom.grid.positions()[..., ::-1], -1, 0)
    slicer.util.arrayFromVolume(ct)[np.hypot(x - 60 - z / 3, y - 30) < 3.4] = 40
    slicer.util.arrayFromVolumeModified(ct)
    points((63, 30, 9))
    assert (results()[0].status, results()[0].size is None) == (Status.VESSEL, False)
    assert "looks like a vessel" in panel.ui.detailsLabel.text
    user.press(panel.ui.confirmBox)
    assert results()[0].status is Status.OK


def test_a_mass_is_followed_beyond_the_first_block(panel, ct, results, points, slicer, phantom):
    from NoduleClassifierUi.scene.nodes import read_ct

    voxels = slicer.util.arrayFromVolume(ct)
    voxels[ellipsoid(phantom.grid, NODULES[2].center, 14).voxels] = -850  # it would join the mass
    voxels[ellipsoid(phantom.grid, (68, 0, 0), 60).voxels] = 35
    slicer.util.arrayFromVolumeModified(ct)
    points(click := (68, -24, 0))
    assert results()[0].size.long_axis_mm == pytest.approx(60, abs=4)
    assert results()[0].measurements == classify(read_ct(ct), Point(click)).findings[0].measurements
