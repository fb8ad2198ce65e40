"""The self-test's body. It uses only what desktop Slicer and the test host both have."""

import tempfile
import unittest
from pathlib import Path
from unittest.mock import patch

import numpy as np
import slicer

from NoduleClassifierLib.core.facts import PatientFacts
from NoduleClassifierLib.core.finding import Finding
from NoduleClassifierLib.imaging.phantom import NODULES
from NoduleClassifierLib.reports.text import NO_SLICE_SCORES, percent
from NoduleClassifierLib.storage.results import case_document
from NoduleClassifierUi.console import wait_until_idle
from NoduleClassifierUi.panel.panel import Panel
from NoduleClassifierUi.scene.nodes import to_ras
from NoduleClassifierUi.scene.sample import add_phantom
from NoduleClassifierUi.scene.segment_editing import as_segment
from NoduleClassifierUi.worker.packages import packages_present


def wait_for_results(panel: Panel) -> None:
    wait_until_idle(panel.scoring)


def _present[Value](value: Value | None) -> Value:
    assert value is not None
    return value


def _voxel_count(finding: Finding | None) -> int:
    return int(_present(_present(finding).outline).voxels.sum())


def _fresh_panel(test: unittest.TestCase) -> Panel:
    if slicer.app.testingEnabled() and not packages_present():  # Slicer then installs nothing
        test.skipTest("The packages are not installed.")
    slicer.mrmlScene.Clear()
    panel = slicer.util.getModuleWidget("NoduleClassifier").panel
    panel.ui.modelSelector.currentIndex = panel.ui.modelSelector.findText("default")
    return panel


def read_the_sample(test: unittest.TestCase) -> None:
    """Mark, edit an outline, give facts, save, reopen and export."""
    panel = _fresh_panel(test)
    ui = panel.ui
    ui.sampleButton.click()
    wait_for_results(panel)
    test.assertEqual((ui.noduleTable.rowCount, len(panel.surfaces.nodes)), (3, 3))
    test.assertIn("Other models: tmme", ui.detailsLabel.text)

    ui.noduleTable.setCurrentCell(1, 0)
    before = _present(panel.table.chosen)
    source, segment_id = as_segment(panel.store, before)
    voxels = slicer.util.arrayFromSegmentBinaryLabelmap(source.node, segment_id, panel.store.ct)
    test.assertEqual(voxels.sum(), _voxel_count(before.finding))
    voxels |= np.roll(voxels, 2, axis=2)
    slicer.util.updateSegmentBinaryLabelmapFromArray(voxels, source.node, segment_id, panel.store.ct)
    wait_for_results(panel)
    test.assertEqual(_voxel_count(panel.store.entries[1].finding), voxels.sum())

    panel.store.set_patient(
        PatientFacts(
            "lung-rads", 65, "female", family_history=False, emphysema=True, nodule_count=3, baseline=True
        )
    )
    ui.noduleTable.setCurrentCell(0, 0)
    test.assertIn("needs the lobe", ui.adviceLabel.text)
    ui.upperButton.click()
    test.assertRegex(ui.adviceLabel.text, r"Lung-RADS v2022: 4B.*\n.*Brock risk of cancer: \d+\.\d%")

    stored = case_document(_present(panel.store.case), with_outlines=True)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        test.assertTrue(slicer.mrmlScene.WriteToMRB(str(folder / "case.mrb")))
        slicer.mrmlScene.Clear()
        wait_for_results(panel)
        test.assertEqual((ui.noduleTable.rowCount, ui.adviceLabel.text), (0, ""))
        with patch.object(panel.scoring.queue, "_send") as submit:
            test.assertTrue(slicer.mrmlScene.ReadFromMRB(str(folder / "case.mrb")))
            slicer.app.processEvents()
            wait_for_results(panel)
        submit.assert_not_called()
        test.assertEqual(case_document(_present(panel.store.case), with_outlines=True), stored)
        slicer.util.getModuleWidget("NoduleClassifier").logic.export(panel.store.ct, folder)
        written = {path.name for path in (folder / "nodules-1").iterdir()}
        test.assertEqual(
            written, {"report.html", "findings.txt", "nodules.csv", "results.json", "nodules.seg.nrrd"}
        )


def score_marks_on_the_phantom(test: unittest.TestCase) -> None:
    panel = _fresh_panel(test)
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

    test.assertEqual([entry.failure for entry in panel.store.entries], ["", "", ""])
    findings = {entry.mark.name: _present(entry.finding) for entry in panel.store.entries}
    test.assertGreater(probability := _present(findings[spiculated.name].probability), 0.5)
    test.assertLess(_present(findings[smooth.name].probability), 0.5)
    test.assertAlmostEqual(_present(findings[smooth.name].size).long_axis_mm, smooth.diameter_mm, delta=0.3)
    test.assertEqual(_voxel_count(findings[calcified.name]), dense.sum())
    test.assertIn(percent(probability), ui.probabilityLabel.text)

    slices = findings[spiculated.name].slices
    test.assertEqual(ui.sliceChart.columnCount, len(slices))
    if layout := slicer.app.layoutManager():
        layout.sliceWidget("Red").sliceLogic().SetSliceOffset(slices[-1].position_mm)
        test.assertEqual(panel.chart.current, slices[-1])

    ui.modelSelector.currentIndex = ui.modelSelector.findText("mvcnn")
    wait_for_results(panel)
    test.assertEqual(ui.sliceChart.columnCount, 0)
    test.assertIn(NO_SLICE_SCORES, ui.detailsLabel.text)
    ui.modelSelector.currentIndex = ui.modelSelector.findText("default")
    wait_for_results(panel)
