"""The module as a reader meets it: a real pointer, and the pixels on the screen."""

import numpy as np
import pytest

from NoduleClassifierLib import Point, classify
from NoduleClassifierLib.imaging.phantom import NODULES
from NoduleClassifierLib.reports.pictures.colors import CORE_COLOR, OUTLINE_COLOR, probability_color
from NoduleClassifierLib.reports.text import NO_SLICE_SCORES, percent
from shapes import ellipsoid

SPICULATED, SMOOTH, _ = NODULES
RIGHT_BUTTON, WHEEL_UP = 3, 4


def ras(lps):
    return np.multiply(lps, (-1, -1, 1))


def is_colored(pixels):
    return np.ptp(pixels, axis=-1) > 0.08


def count_of(color, user):
    """Without the legend."""
    return (np.abs(user.see()[:, :-90] - color).max(-1) < 0.01).sum()


def assert_outlined(user, position, probability):
    assert count_of(probability_color(probability), user) > 100
    assert not is_colored(user.see()[user.pixel_of(position)])


def labels(slicer, view="Red"):
    window = slicer.app.layoutManager().sliceWidget(view).sliceView().renderWindow()
    renderer = window.GetRenderers().GetFirstRenderer()
    actors = [one for one in renderer.GetViewProps() if one.IsA("vtkTextActor") and one.GetVisibility()]
    return {one.GetInput(): one for one in actors if "%" in (one.GetInput() or "")}, renderer


def click_nodule(user, panel, nodule):
    user.look_at(ras(nodule.center))
    user.press(panel.ui.clickButton)
    user.click_at(ras(nodule.center))


def test_a_click_outlines_and_labels_the_nodule(panel, ct, user, results, slicer, phantom):
    click_nodule(user, panel, SPICULATED)
    (finding,) = results()
    clicked = panel.store.entries[0].mark.mark.position
    assert clicked == pytest.approx(SPICULATED.center, abs=0.3)
    assert finding.probability == pytest.approx(
        classify(phantom, Point(clicked)).findings[0].probability, abs=1e-3
    )
    assert not panel.ui.clickButton.checked
    assert "not a medical device" in panel.ui.noticeLabel.text

    user.look_at(ras(SPICULATED.center))
    panel.axes.show(None)
    here = next(one for one in finding.slices if one.position_mm == 0)
    assert_outlined(user, ras(SPICULATED.center) + np.array([4, 4, 0]), here.probability)
    seen = user.see()
    assert not is_colored(seen[user.pixel_of(ras(SPICULATED.center) + np.array([0, 25, 0]))])
    legend = seen[:, -90:].reshape(-1, 1, 3)
    assert (np.abs(legend - probability_color([0.02, 0.5, 0.98])).max(-1).min(0) < 0.03).all()

    shown, renderer = labels(slicer)
    ((text, actor),) = shown.items()
    assert text == f"Nodule 1: {percent(finding.probability)}\nThis slice: {percent(here.probability)}"
    size, (left, bottom) = [0, 0], np.int_(actor.GetPosition())
    actor.GetSize(renderer, size)
    under_label = seen[::-1][bottom : bottom + int(size[1]), left : left + int(size[0])]
    assert (under_label > 0.9).all(-1).sum() > 100  # white letters
    assert not is_colored(under_label).any()  # and none of the nodule
    assert list(labels(slicer, "Green")[0]) == [f"Nodule 1: {percent(finding.probability)}"]


def test_a_click_on_the_chart_jumps_there_and_all_follows_the_wheel(panel, ct, user, results, slicer):
    click_nodule(user, panel, SPICULATED)
    slices = results()[0].slices
    assert panel.ui.sliceChart.columnCount == len(slices)
    user.pick_cell(panel.ui.sliceChart, 0, 1)
    red = slicer.app.layoutManager().sliceWidget("Red").sliceLogic()
    assert red.GetSliceOffset() == pytest.approx(slices[1].position_mm)
    panel.axes.show(None)
    assert_outlined(user, [72, -18, slices[1].position_mm], slices[1].probability)
    user.click_at([100, 10, slices[1].position_mm], WHEEL_UP)
    assert red.GetSliceOffset() == pytest.approx(slices[2].position_mm)
    assert next(iter(labels(slicer)[0])).endswith(f"This slice: {percent(slices[2].probability)}")
    assert (
        panel.ui.sliceLabel.text
        == f"Slice at {slices[2].position_mm:.1f} mm: {percent(slices[2].probability)}"
    )
    red.SetSliceOffset(30)
    assert panel.chart.current is None
    assert not labels(slicer)[0]
    assert not is_colored(user.see()[:, :-90]).any()


def test_a_result_that_arrives_while_placing_does_not_take_the_click(panel, ct, user, results, points):
    points(SPICULATED.center)
    panel.ui.clickButton.click()
    results()
    user.look_at(ras(SMOOTH.center))
    user.click_at(ras(SMOOTH.center))
    assert [finding.name for finding in results()] == ["F-1", "Nodule 1"]


def test_drawing_a_box(panel, ct, user, results):
    center = ras(SMOOTH.center)
    user.look_at(center)
    user.press(panel.ui.boxButton)
    user.click_at(center - (7, 7, 0))
    assert not panel.store.entries
    user.click_at(center + np.array([7, 7, 0]))
    (finding,) = results()
    assert panel.store.entries[0].mark.mark.size == pytest.approx((14, 14, 14), abs=0.5)
    assert finding.measurements.long_axis_mm == pytest.approx(SMOOTH.diameter_mm, abs=0.3)


@pytest.mark.parametrize("corners", [0, 1])
def test_giving_up_leaves_no_markup(panel, ct, user, results, slicer, corners):
    user.look_at(ras(SMOOTH.center))
    user.press(panel.ui.boxButton)
    for _ in range(corners):
        user.click_at(ras(SMOOTH.center))
    user.click_at(ras(SMOOTH.center) + np.array([9, 9, 0]), RIGHT_BUTTON)
    assert (results(), panel.ui.boxButton.checked) == ([], False)
    assert not slicer.util.getNodesByClass("vtkMRMLMarkupsNode")


def test_a_model_without_slice_scores_says_so_and_shows_none(panel, ct, user, results, points, slicer):
    panel.ui.modelSelector.currentIndex = panel.ui.modelSelector.findText("mvcnn")
    points(SPICULATED.center)
    (finding,) = results()
    user.look_at(ras(SPICULATED.center))
    assert NO_SLICE_SCORES in panel.ui.detailsLabel.text
    assert not panel.ui.sliceChart.visible
    panel.axes.show(None)
    assert list(labels(slicer)[0]) == [f"F-1: {percent(finding.probability)}"]
    seen = user.see()
    assert is_colored(seen).sum() > 200
    assert np.abs(seen[is_colored(seen)] - OUTLINE_COLOR).max() < 0.02


def test_nothing_is_drawn_over_another_volume(panel, ct, user, results, points, slicer):
    points(SPICULATED.center)
    results()
    user.look_at(ras(SPICULATED.center))
    assert is_colored(user.see()).any()
    slicer.util.setSliceViewerLayers(background=slicer.modules.volumes.logic().CloneVolume(ct, "Other"))
    assert not is_colored(user.see()).any()
    assert not labels(slicer)[0]


def test_a_click_in_a_view_of_another_scan_marks_nothing(panel, ct, user, results, slicer):
    other = slicer.modules.volumes.logic().CloneVolume(ct, "Other")
    slicer.app.layoutManager().sliceWidget("Red").mrmlSliceCompositeNode().SetBackgroundVolumeID(
        other.GetID()
    )
    click_nodule(user, panel, SMOOTH)
    assert results() == []
    user.click_at(ras(SMOOTH.center), view="Green")
    assert results()[0].measurements.long_axis_mm == pytest.approx(SMOOTH.diameter_mm, abs=0.3)


def test_the_core_is_drawn_as_large_as_the_reader_sets_it(panel, ct, user, results):
    click_nodule(user, panel, SPICULATED)
    results()
    user.look_at(ras(SPICULATED.center))
    assert (count_of(CORE_COLOR, user), panel.ui.coreRow.visible) == (0, False)
    panel.facts.nodule.fields["type"].currentIndex = 2
    whole = count_of(CORE_COLOR, user)
    panel.ui.coreSlider.value = 70
    assert (results()[0].facts.core_mm, whole > 100, count_of(CORE_COLOR, user) < 0.8 * whole) == (
        7,
        True,
        True,
    )


def test_the_overlay_fills_and_hides_in_any_module(panel, ct, user, results, host):
    click_nodule(user, panel, SPICULATED)
    results()
    panel.ui.fillSlider.value = 50
    host.select_module("SegmentEditor")
    assert is_colored(user.see()[user.pixel_of(ras(SPICULATED.center) + np.array([4, 4, 0]))])
    panel.ui.fillSlider.value = 0
    user.hit("h")
    assert not is_colored(user.see()).any()
    assert not panel.surfaces.nodes
    user.hit("h")
    assert is_colored(user.see()).any()
    (surface,) = panel.surfaces.nodes.values()
    assert surface.GetPolyData().GetCenter() == pytest.approx(ras(SPICULATED.center), abs=3)


def test_a_dragged_axis_counts_until_the_outline_changes(panel, ct, user, results, slicer):
    click_nodule(user, panel, SMOOTH)
    user.pick_cell(panel.ui.noduleTable, 0, 1)
    measured = results()[0].size
    start, end = ras(measured.axes[0])
    assert slicer.util.arrayFromMarkupsControlPoints(panel.axes.lines[0]) == pytest.approx(
        np.array([start, end])
    )
    user.drag(end, start + (end - start) * 10 / measured.long_axis_mm)
    assert results()[0].size.long_axis_mm == pytest.approx(10, abs=0.3)
    assert panel.ui.noduleTable.item(0, 2).text() == f"{results()[0].size.mean_diameter_mm} mm"
    assert "corrected by the reader" in panel.ui.detailsLabel.text
    panel.store.entries[0].mark.source.node.SetNthControlPointPosition(0, *ras(SPICULATED.center))
    assert results()[0].size == results()[0].measurements


def test_where_a_click_finds_nothing_a_drawn_outline_is_measured(
    panel, ct, user, results, host, slicer, phantom
):
    user.look_at(wall := (130, 0, 0))
    user.press(panel.ui.clickButton)
    user.click_at(wall)
    assert results()[0].size is None
    assert "There is no nodule here" in panel.ui.detailsLabel.text
    user.press(panel.ui.editButton)
    ball = ellipsoid(phantom.grid, ras(wall), 10).voxels.astype(np.uint8)
    slicer.util.updateSegmentBinaryLabelmapFromArray(
        ball, host.editor.segmentation, host.editor.segment_id, ct
    )
    host.select_module("NoduleClassifier")
    assert [(one.name, one.size.volume_mm3) for one in results()] == [
        ("Nodule 1", pytest.approx(524, rel=0.05))
    ]
