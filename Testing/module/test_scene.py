"""Existing markups and segments, changes in the scene, and the worker's life."""

import importlib
import json
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from NoduleClassifierLib import Status, classify
from NoduleClassifierLib.imaging.phantom import NODULES
from NoduleClassifierLib.imaging.volume_files import write_volume
from NoduleClassifierLib.inference.bundled import CLASSIFIERS
from NoduleClassifierLib.inference.model_card import ModelCard
from NoduleClassifierLib.storage.results import finding_document
from shapes import ellipsoid
from support import RELEASED

SPICULATED, SMOOTH, CALCIFIED = NODULES


def probabilities(findings):
    return [finding.probability for finding in findings]


def expected(ct, *rois, **options):
    return pytest.approx(probabilities(classify(ct, *rois, **options).findings), abs=1e-3)


def save(slicer, node, path):
    storage = node.CreateDefaultStorageNode()
    storage.UnRegister(None)
    slicer.mrmlScene.AddNode(storage).SetFileName(str(path))
    assert storage.WriteData(node)
    return path


def three_class_model(folder):
    """A stand-in with a fixed answer, since Slicer has no torch."""
    from onnx import parser

    logits = ", ".join(map(str, np.log([0.2, 0.5, 0.3])))
    network = parser.parse_model(f"""<ir_version: 8, opset_import: ["": 18]>
        fixed (float[N, 3, 6, 50, 50] input) => (float[1, 3] logits) {{
            logits = Constant <value = float[1, 3] {{{logits}}}> ()
        }}""").SerializeToString()
    changes = {"classes": ["benign", "primary", "metastatic"], "calibration": None}
    folder.mkdir()
    (folder / "network.onnx").write_bytes(network)
    replace(ModelCard.read(CLASSIFIERS["mvcnn"]), **changes).write(folder)
    return folder


@pytest.fixture
def segmentation(slicer, ct, phantom):
    """Two segments that overlap, and so lie in two layers."""
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", "Segments")
    node.SetReferenceImageGeometryParameterFromVolumeNode(ct)
    for name, diameter in (("whole", 20), ("core", 10)):
        node.GetSegmentation().AddEmptySegment(name, name)
        node.GetSegmentation().SeparateSegmentLabelmap(name)
        ball = ellipsoid(phantom.grid, SPICULATED.center, diameter).voxels.astype(np.uint8)
        slicer.util.updateSegmentBinaryLabelmapFromArray(ball, node, name, ct)
    return node


def test_the_self_test(panel):
    importlib.import_module("NoduleClassifier").NoduleClassifierTest().runTest()
    assert len(panel.store.entries) == 3


def test_segments_agree_with_their_file(
    panel, segmentation, results, classify_node, slicer, phantom, tmp_path
):
    panel.ui.markSelector.setCurrentNode(segmentation)
    panel.ui.segmentSelector.currentIndex = panel.ui.segmentSelector.findText("core")
    panel.ui.classifyButton.click()
    assert [finding.name for finding in results()] == ["core"]
    panel.ui.segmentSelector.currentIndex = 0
    panel.ui.classifyButton.click()
    assert probabilities(results()) == expected(phantom, save(slicer, segmentation, tmp_path / "s.seg.nrrd"))
    assert [finding.measurements.volume_mm3 for finding in results()] == pytest.approx([4189, 524], rel=0.04)


def test_a_turned_box_agrees_with_its_file(ct, results, classify_node, slicer, phantom, tmp_path):
    box = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsROINode", "Box")
    c, s = np.cos(0.5), np.sin(0.5)
    placement = np.array([[c, -s, 0, 72], [s, c, 0, -18], [0, 0, 1, 0], [0, 0, 0, 1]])
    box.SetSize(30, 12, 26)
    box.GetObjectToNodeMatrix().DeepCopy(slicer.util.vtkMatrixFromArray(placement))
    classify_node(box)
    (from_file,) = classify(phantom, save(slicer, box, tmp_path / "box.mrk.json")).findings
    assert results()[0].measurements == from_file.measurements
    assert np.array_equal(results()[0].outline.voxels, from_file.outline.voxels)


def test_loading_files(panel, ct, user, results, points, slicer, phantom, tmp_path):
    from slicer_host.widgets import FileDialog

    marks = points(SMOOTH.center, CALCIFIED.center)
    files = [save(slicer, marks, tmp_path / "points.mrk.json"), tmp_path / "ball.nii.gz"]
    slicer.mrmlScene.RemoveNode(marks)
    write_volume(ellipsoid(phantom.grid, SPICULATED.center, 20), files[1])
    (tmp_path / "junk.mrk.json").write_text("junk")
    panel.ui.existingSection.collapsed = False
    for path in (*files, tmp_path / "junk.mrk.json"):
        FileDialog.answer = str(path)
        user.press(panel.ui.loadButton)
    assert probabilities(results()) == expected(phantom, *files)
    assert "is no markup or segmentation" in panel.ui.messageLabel.text


def test_model_folders(panel, ct, user, results, points, slicer, phantom, tmp_path):
    from slicer_host.widgets import FileDialog

    def choose(folder):
        FileDialog.answer = str(folder)
        user.press(panel.ui.modelFolderButton)
        return probabilities(results())

    points(SPICULATED.center)
    # Two folders of one name, which a bundled model has too.
    for source in ("mvcnn", "tmme"):
        folder = shutil.copytree(CLASSIFIERS[source], tmp_path / source / "tmme")
        assert choose(folder) == expected(phantom, SPICULATED.click, model=source)
        assert panel.ui.modelSelector.currentText == f"tmme ({source})"
    assert choose(tmp_path) == expected(phantom, SPICULATED.click, model=folder)
    assert "is no model" in panel.ui.messageLabel.text
    assert choose(RELEASED / "segmenter") == expected(
        phantom, SPICULATED.click, model=folder, segmenter=RELEASED / "segmenter"
    )
    user.choose(panel.ui.segmenterSelector, "segmenter")
    assert choose(three_class_model(tmp_path / "three")) == [pytest.approx(0.8)]
    assert "benign 20%, primary 50%, metastatic 30%" in panel.ui.detailsLabel.text
    assert [own.model.name for own in results()[0].comparisons] == [*CLASSIFIERS, "tmme", "tmme"]


def test_the_views_move_to_an_existing_mark(ct, results, points, slicer):
    points(CALCIFIED.center)
    results()
    offsets = [
        slicer.app.layoutManager().sliceWidget(name).mrmlSliceNode().GetSliceToRAS()
        for name in ("Yellow", "Green", "Red")
    ]
    assert [matrix.GetElement(axis, 3) for axis, matrix in enumerate(offsets)] == pytest.approx(
        (-84, -28, -12), abs=1.6
    )


def test_transforms_are_honoured(ct, results, points, slicer, phantom):
    shift = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    matrix = np.eye(4)
    matrix[:3, 3] = (-40, 8, 300)
    slicer.util.updateTransformMatrixFromArray(shift, matrix)
    marks = points(SMOOTH.center)
    ct.SetAndObserveTransformNodeID(shift.GetID())
    assert results()[0].status is Status.OUTSIDE_SCAN
    marks.SetAndObserveTransformNodeID(shift.GetID())
    assert probabilities(results()) == expected(phantom, SMOOTH.click)
    assert results()[0].slices[0].position_mm == pytest.approx(306, abs=2)


def test_a_result_follows_its_mark_and_model_while_the_worker_is_busy(panel, ct, results, points, phantom):
    marks = points(SPICULATED.center)
    assert panel.scoring.busy and panel.ui.progressRow.visible
    marks.SetNthControlPointPosition(0, -62, 30, 9)
    panel.ui.modelSelector.currentIndex = panel.ui.modelSelector.findText("mvcnn")
    assert probabilities(results()) == expected(phantom, SMOOTH.click, model="mvcnn")
    assert not panel.ui.progressRow.visible


def test_editing_a_segment_or_the_ct_scores_again(segmentation, ct, results, classify_node, slicer, phantom):
    classify_node(segmentation)
    before = results()
    smaller = ellipsoid(phantom.grid, SPICULATED.center, 6).voxels.astype(np.uint8)
    slicer.util.updateSegmentBinaryLabelmapFromArray(smaller, segmentation, "core", ct)
    assert results()[1].outline.voxels.sum() == smaller.sum()
    assert results()[0].fingerprint == before[0].fingerprint
    slicer.util.arrayFromVolume(ct)[:] -= 200
    slicer.util.arrayFromVolumeModified(ct)
    assert results()[0].probability != before[0].probability


def test_each_ct_keeps_its_own_nodules(panel, ct, results, points, slicer):
    marks = points(SMOOTH.center)
    first = probabilities(results())
    panel.ui.ctSelector.setCurrentNode(slicer.modules.volumes.logic().CloneVolume(ct, "Other patient"))
    assert (results(), panel.ui.noduleTable.rowCount, panel.ui.probabilityLabel.text) == ([], 0, "")
    panel.ui.ctSelector.setCurrentNode(ct)
    assert not panel.scoring.busy
    assert probabilities(results()) == first
    panel.ui.removeButton.click()
    assert (results(), marks.GetNumberOfControlPoints(), marks.GetScene()) == ([], 1, slicer.mrmlScene)


def test_deleting_the_ct_while_the_worker_is_busy(panel, ct, results, points, slicer, user):
    points(SMOOTH.center)
    slicer.mrmlScene.RemoveNode(ct)
    user.wait(0.5)
    assert (results(), panel.ui.clickButton.enabled) == ([], False)
    assert not slicer.util.getNodesByClass("vtkMRMLScriptedModuleNode")


def test_a_saved_scene_opens_on_its_ct_without_scoring_again(
    panel, ct, results, points, slicer, user, tmp_path, monkeypatch
):
    panel.ui.ctSelector.setCurrentNode(slicer.modules.volumes.logic().CloneVolume(ct, "Second"))
    points(SMOOTH.center, SPICULATED.center)
    before = [finding_document(finding, with_outline=True) for finding in results()]
    assert not slicer.util.getNodesByClass("vtkMRMLSegmentationNode")  # Segment Editor would paint in it
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "case.mrb"))
    slicer.mrmlScene.Clear()
    assert results() == []
    monkeypatch.setattr(panel.scoring.queue, "_send", lambda *request: pytest.fail("scored again"))
    monkeypatch.setattr("NoduleClassifierUi.worker.scoring.model_checksum", lambda *folders: "newer weights")
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "case.mrb"))
    user.wait()
    assert panel.ui.ctSelector.currentNode().GetName() == "Second"
    assert [finding_document(finding, with_outline=True) for finding in results()] == before
    assert "another version of the model" in panel.ui.messageLabel.text


def test_a_mark_that_two_cts_use_outlives_one(panel, ct, results, classify_node, slicer):
    from NoduleClassifierUi.scene.stored_reading import MarkNode

    mark = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode", "Nodule 1")
    mark.AddControlPoint([-62, 30, 9])
    panel.store.add(MarkNode(mark, is_own=True))
    panel.ui.ctSelector.setCurrentNode(other := slicer.modules.volumes.logic().CloneVolume(ct, "Later"))
    results()
    assert not mark.GetDisplayVisibility()
    classify_node(mark)
    slicer.mrmlScene.RemoveNode(other)
    assert ([finding.status for finding in results()], mark.GetDisplayVisibility()) == ([Status.OK], 1)
    panel.ui.removeButton.click()
    assert not slicer.mrmlScene.IsNodePresent(mark)


def test_every_point_of_a_file_is_scored(panel, ct, results, phantom, tmp_path):
    lists = [[SMOOTH, CALCIFIED], [SPICULATED]]
    markups = [
        {
            "type": "Fiducial",
            "coordinateSystem": "LPS",
            "controlPoints": [{"id": "1", "position": one.center} for one in own],
        }
        for own in lists
    ]
    schema = (
        "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/"
    )
    path = tmp_path / "all.mrk.json"
    path.write_text(json.dumps({"@schema": f"{schema}markups-schema-v1.0.3.json#", "markups": markups}))
    panel.existing.load(str(path))
    assert probabilities(results()) == expected(phantom, SMOOTH.click, CALCIFIED.click, SPICULATED.click)


def test_the_worker_stays_warm(panel, ct, results, points):
    points(SMOOTH.center)
    results()
    process = panel.scoring.process.process.processId()
    points(CALCIFIED.center)
    assert [finding.status for finding in results()] == [Status.OK] * 2
    assert panel.scoring.process.process.processId() == process > 0


def test_cancel_and_try_again(panel, ct, results, points, phantom):
    points(SMOOTH.center, SPICULATED.center)
    panel.ui.cancelButton.click()
    assert (results(), panel.ui.detailsLabel.text) == ([None, None], "Cancelled.")
    panel.ui.retryButton.click()
    assert probabilities(results()) == expected(phantom, SMOOTH.click, SPICULATED.click)


def test_a_dead_worker_is_reported_and_replaced(panel, ct, results, points):
    panel.scoring.process.stop()
    points(SMOOTH.center, SPICULATED.center)
    panel.scoring.process.process.kill()
    lost, scored = results()
    assert (lost, scored.status) == (None, Status.OK)
    assert "The scoring process stopped" in panel.ui.detailsLabel.text


def test_declining_the_installation_says_what_to_do(panel, ct, slicer, monkeypatch):
    monkeypatch.setattr(slicer.packaging, "pip_check", lambda requirements: False)
    panel.ui.clickButton.click()
    assert "accept the installation" in panel.ui.messageLabel.text
    assert not panel.ui.clickButton.checked


def test_being_offline_says_what_to_do(panel, ct, slicer, monkeypatch):
    def fail(requirements, requester):
        raise subprocess.CalledProcessError(1, "pip")

    monkeypatch.setattr(slicer.packaging, "pip_ensure", fail)
    panel.ui.clickButton.click()
    assert "Go online" in panel.ui.messageLabel.text
