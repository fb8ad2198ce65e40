"""What desktop Slicer expects of an extension."""

import os
import signal
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
import vtk
from vtk.util import numpy_support

from NoduleClassifierLib import read_ct
from NoduleClassifierLib.imaging.phantom import NODULES
from support import ROOT, patient_clicks


def test_an_older_slicer_is_told_which_version_is_needed(host, slicer, monkeypatch):
    import qt

    monkeypatch.setattr(slicer.app, "minorVersion", 8)
    parent = qt.QWidget()
    layout = qt.QVBoxLayout(parent)
    widget = type(host.widget)(parent)
    for step in (widget.setup, widget.enter, widget.exit, widget.cleanup):
        step()
    assert layout.itemAt(0).widget().text.endswith("needs 3D Slicer 5.12 or newer, and this is 5.8.")


def test_cancel_ends_the_worker_and_not_only_its_launcher(panel, ct, results, points, monkeypatch):
    points(NODULES[0].center)
    results()
    worker = panel.scoring.process._worker_id
    assert worker != panel.scoring.process.process.processId()
    points(NODULES[1].center)
    ended = Mock(wraps=os.kill)
    monkeypatch.setattr(os, "kill", ended)
    panel.ui.cancelButton.click()
    ended.assert_called_once_with(worker, signal.SIGTERM)
    panel.ui.retryButton.click()
    assert all(finding.probability is not None for finding in results())


def test_a_gpu_build_of_onnx_runtime_counts(panel, slicer, monkeypatch):
    from NoduleClassifierUi.worker.packages import packages_present

    version = slicer.packaging.metadata.version
    renamed = {"onnxruntime": "absent", "onnxruntime-gpu": "onnxruntime"}
    monkeypatch.setattr(slicer.packaging.metadata, "version", lambda name: version(renamed.get(name, name)))
    assert packages_present()
    del renamed["onnxruntime-gpu"]
    assert not packages_present()


@pytest.mark.parametrize("warp_mm", [0.005, 2])
def test_a_negligible_warp_is_ignored_and_a_real_one_hardened(
    panel, ct, user, results, points, slicer, warp_mm
):
    points(NODULES[1].center)
    (before,) = results()
    field, grid = (
        vtk.vtkImageData(dimensions=(2, 2, 9), spacing=(400, 400, 25), origin=(-200, -200, -100)),
        slicer.vtkOrientedGridTransform(),
    )
    shifts = np.zeros((9, 4, 3))
    shifts[1::2, :, 2] = warp_mm
    field.GetPointData().SetScalars(numpy_support.numpy_to_vtk(shifts.reshape(-1, 3), deep=True))
    grid.SetDisplacementGridData(field)
    warp = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLGridTransformNode")
    warp.SetAndObserveTransformFromParent(grid)
    ct.SetAndObserveTransformNodeID(warp.GetID())
    if warp_mm < 1:
        assert (results()[0].fingerprint, panel.ui.hardenButton.visible) == (before.fingerprint, False)
        return
    assert "Harden" in results()[0].message
    user.press(panel.ui.hardenButton)
    assert (results()[0].size.long_axis_mm, panel.ui.hardenButton.visible) == (
        pytest.approx(6, abs=0.6),
        False,
    )


def test_labels_take_slicers_font(panel, slicer):
    from NoduleClassifierUi.views.labels import legend_actor

    logic = slicer.app.applicationLogic()
    (font := Path(logic.GetFontFilePath("NotoSans.ttf"))).parent.mkdir(exist_ok=True)
    font.touch()
    logic.SetFontFileName(vtk.VTK_ARIAL, font.name)
    text = legend_actor().GetTitleTextProperty()
    logic.SetFontFileName(vtk.VTK_ARIAL, "")
    assert text.GetFontFile().endswith("NotoSans.ttf")


def test_the_sample_is_in_sample_data(panel, results):
    (source,) = sys.modules["SampleData"].sources.values()
    source.customDownloader(source)
    assert (len(results()), Path(source.thumbnail).is_file()) == (3, True)


def test_the_extension_wizard_finds_what_it_needs():
    assert "set(EXTENSION_HOMEPAGE " in (ROOT / "CMakeLists.txt").read_text()


def test_a_script_gets_a_case_a_table_a_segmentation_and_the_database(
    panel, logic, slicer, data, patient_folder, tmp_path, monkeypatch
):
    from NoduleClassifierUi.scene.nodes import to_ras
    from slicer_host.patient import load_series

    ct, tree = load_series(patient_folder), slicer.mrmlScene.GetSubjectHierarchyNode()
    study = tree.CreateStudyItem(tree.CreateSubjectItem(tree.GetSceneItemID(), "Patient"), "Study")
    tree.CreateItem(study, ct)
    marks = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode", "F")
    marks.AddControlPoint(to_ras(patient_clicks(data)["0003-1"]).tolist())
    (finding,) = logic.classify(ct, marks).findings
    assert panel.ui.ctSelector.currentNode() is ct
    assert finding.image_number == read_ct(patient_folder).headers.image_numbers.at(
        np.mean(finding.size.axes[0], axis=0)
    )

    table, segmentation = logic.addToScene(ct)
    assert [tree.GetItemParent(tree.GetItemByDataNode(node)) for node in (table, segmentation)] == [study] * 2
    assert float(table.GetCellText(0, table.GetColumnIndex("probability"))) == finding.probability
    assert (
        slicer.util.arrayFromSegmentBinaryLabelmap(segmentation, "Nodule_1", ct).sum()
        == finding.outline.voxels.sum()
    )
    terms = vtk.reference("")
    segmentation.GetSegmentation().GetSegment("Nodule_1").GetTag("TerminologyEntry", terms)
    assert "SCT^27925004^Nodule" in str(terms) and str(terms).endswith("Left")

    importer = Mock(return_value=True)
    monkeypatch.setitem(
        sys.modules, "DICOMLib", SimpleNamespace(DICOMUtils=SimpleNamespace(importDicom=importer))
    )
    folder = logic.export(ct, tmp_path, toDatabase=True)
    importer.assert_called_once_with(str(folder), copyFiles=True)
    assert (folder / "nodules-sr.dcm").is_file()
