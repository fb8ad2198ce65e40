"""The self-test's body. It uses only what desktop Slicer and the test host both have."""

import time
import unittest

import numpy as np
import slicer

from NoduleClassifierLib.core.phantom import NODULES, make_phantom
from NoduleClassifierLib.reports.text import NO_SLICE_SCORES, percent
from NoduleClassifierUi.nodes import Node, ijk_to_ras, to_ras
from NoduleClassifierUi.panel import Panel

_PATIENCE_S = 120


def wait_for_results(panel: Panel) -> None:
    deadline = time.monotonic() + _PATIENCE_S
    while panel.scoring.busy:
        if time.monotonic() > deadline:
            raise TimeoutError("The worker did not answer.")
        slicer.app.processEvents()
        time.sleep(0.002)


def add_phantom() -> Node:
    phantom = make_phantom()
    ct = slicer.util.addVolumeFromArray(phantom.voxels, ijk_to_ras(phantom), "Synthetic phantom")
    ct.GetDisplayNode().AutoWindowLevelOff()
    ct.GetDisplayNode().SetWindowLevel(1500, -600)
    slicer.util.setSliceViewerLayers(background=ct, fit=True)
    return ct


def score_marks_on_the_phantom(test: unittest.TestCase) -> None:
    slicer.mrmlScene.Clear()
    panel = slicer.util.getModuleWidget("NoduleClassifier").panel
    ui, (spiculated, smooth, calcified) = panel.ui, NODULES
    ct = add_phantom()
    ui.ctSelector.setCurrentNode(ct)
    ui.modelSelector.currentIndex = ui.modelSelector.findText("tmme")

    points = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode", "Points")
    points.AddControlPoint(to_ras(spiculated.center).tolist(), spiculated.name)
    box = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsROINode", smooth.name)
    box.SetCenter(to_ras(smooth.center).tolist())
    box.SetSize(12, 12, 12)
    segmentation = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", "Segments")
    segmentation.SetReferenceImageGeometryParameterFromVolumeNode(ct)
    segment_id = segmentation.GetSegmentation().AddEmptySegment("", calcified.name)
    dense = (slicer.util.arrayFromVolume(ct) > 600).astype(np.uint8)
    slicer.util.updateSegmentBinaryLabelmapFromArray(dense, segmentation, segment_id, ct)
    for node in (segmentation, box, points):
        ui.markSelector.setCurrentNode(node)
        ui.classifyButton.click()
    wait_for_results(panel)

    findings = {entry.mark.name: entry.finding for entry in panel.scoring.entries}
    test.assertEqual([entry.failure for entry in panel.scoring.entries], ["", "", ""])
    test.assertGreater(findings[spiculated.name].probability, 0.5)
    test.assertLess(findings[smooth.name].probability, 0.5)
    test.assertAlmostEqual(findings[smooth.name].measurements.long_axis_mm, smooth.diameter_mm, delta=1.5)
    test.assertEqual(findings[calcified.name].outline.voxels.sum(), dense.sum())
    test.assertIn(percent(findings[spiculated.name].probability), ui.probabilityLabel.text)

    slices = findings[spiculated.name].slices
    test.assertEqual(ui.sliceTable.rowCount, len(slices))
    if layout := slicer.app.layoutManager():
        ui.sliceTable.setCurrentCell(0, 0)
        offset = layout.sliceWidget("Red").sliceLogic().GetSliceOffset()
        test.assertAlmostEqual(offset, slices[-1].position_mm, delta=0.01)

    ui.modelSelector.currentIndex = ui.modelSelector.findText("mvcnn")
    wait_for_results(panel)
    test.assertEqual(ui.sliceTable.rowCount, 0)
    test.assertIn(NO_SLICE_SCORES, ui.detailsLabel.text)
    ui.modelSelector.currentIndex = ui.modelSelector.findText("default")
    wait_for_results(panel)
