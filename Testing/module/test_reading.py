"""A whole reading, the reader's notes, and follow-up."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from NoduleClassifierLib import NoduleFacts, read_ct
from NoduleClassifierLib.imaging.phantom import NODULES
from NoduleClassifierLib.reports.text import percent
from NoduleClassifierLib.storage.results import case_document
from shapes import ellipsoid
from support import dicom_errors, patient_clicks, read_csv, read_seg

SPICULATED, SMOOTH, CALCIFIED = NODULES
CLI = "from NoduleClassifierLib.cli.app import main; main()"


def ras(lps):
    return np.multiply(lps, (-1, -1, 1))


def test_reading_patient_0003(
    panel, host, user, results, slicer, data, patient_folder, tmp_path, monkeypatch
):
    from slicer_host.patient import click_nodules, give_facts, load_series
    from slicer_host.widgets import FileDialog

    ui, ct, clicks = panel.ui, load_series(patient_folder), list(patient_clicks(data).values())
    ui.ctSelector.setCurrentNode(ct)
    click_nodules(user, panel, clicks)
    assert (ct.GetDisplayNode().GetWindow(), ct.GetDisplayNode().GetLevel()) == (1500, -600)
    for click, entry in zip(clicks, panel.store.entries, strict=True):
        assert entry.mark.mark.position == pytest.approx(click, abs=0.3)
        entry.mark.source.node.SetNthControlPointPosition(0, *ras(click))  # a screen pixel is coarser

    arguments = ["classify", patient_folder, "--json", *("--point={},{},{}".format(*one) for one in clicks)]
    printed = json.loads(subprocess.check_output([sys.executable, "-c", CLI, *arguments]))["nodules"]
    for row, (finding, expected) in enumerate(zip(results(), printed, strict=True)):
        assert finding.probability == pytest.approx(expected["probability"], abs=1e-3)
        assert finding.size.volume_mm3 == pytest.approx(expected["volume_mm3"], abs=0.1)
        assert [vars(score) for score in finding.slices] == [
            pytest.approx(one, abs=1e-3) for one in expected["slices"]
        ]
        assert ui.noduleTable.item(row, 5).text() == percent(expected["probability"])

    user.pick_cell(ui.noduleTable, 2)
    for view in ("Red", "Green", "Yellow"):
        middle = np.array(user.see(view).shape[:2]) / 2
        assert user.pixel_of(ras(np.mean(results()[2].size.axes[0], axis=0)), view) == pytest.approx(
            middle, abs=12
        )
    user.press(ui.renameButton)
    user.type("Left <upper>")
    before = results()[2]
    user.press(ui.editButton)
    editor = host.editor
    voxels = slicer.util.arrayFromSegmentBinaryLabelmap(editor.segmentation, editor.segment_id, editor.source)
    assert (editor.source, voxels.sum()) == (ct, before.outline.voxels.sum())
    voxels |= np.roll(voxels, 3, axis=2)
    slicer.util.updateSegmentBinaryLabelmapFromArray(voxels, editor.segmentation, editor.segment_id, ct)
    host.select_module("NoduleClassifier")
    edited = results()[2]
    assert (edited.name, edited.outline.voxels.sum()) == ("Left <upper>", voxels.sum())
    assert edited.probability != before.probability

    user.pick_cell(ui.noduleTable, 1)
    give_facts(user, panel)
    advice = ui.adviceLabel.text
    assert "Lung-RADS v2022: 4B, work-up with diagnostic CT, PET/CT, biopsy or referral (solid" in advice
    assert "It is not the model's probability" in advice

    stored = case_document(replace(panel.store.case, scan=None), with_outlines=True)
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "case.mrb"))
    slicer.mrmlScene.Clear()
    assert (results(), ui.adviceLabel.text, panel.facts.patient.fields["age"].text) == ([], "", "")
    assert not is_anything_drawn(slicer)
    monkeypatch.setattr(panel.scoring.queue, "_send", lambda *request: pytest.fail("scored again"))
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "case.mrb"))
    user.pick_cell(ui.noduleTable, 1)
    assert (case_document(replace(panel.store.case, scan=None), with_outlines=True), ui.adviceLabel.text) == (
        stored,
        advice,
    )

    monkeypatch.undo()
    FileDialog.answer = str(tmp_path)
    user.press(ui.exportButton)
    results()
    ui.identifyBox.checked = True
    user.press(ui.exportButton)
    results()
    assert ui.messageLabel.text == f"Exported to {tmp_path / 'nodules-2'}."
    named = [
        ["LIDC-IDRI" in (tmp_path / f"nodules-{n}" / name).read_text() for n in (1, 2)]
        for name in ("report.html", "nodules.csv", "results.json")
    ]
    assert named == [[False, True]] * 3
    out, grid = tmp_path / "nodules-1", read_ct(patient_folder).grid
    assert [row["name"] for row in read_csv(out / "nodules.csv")] == [one.name for one in results()]
    assert dicom_errors(out) == []
    for segment, finding in zip(read_seg(out, grid), results(), strict=True):
        assert np.array_equal(segment, finding.outline.mask_on(grid).voxels)
    loaded = slicer.modules.segmentations.logic().LoadSegmentationFromFile(str(out / "nodules.seg.nrrd"))
    assert loaded.GetSegmentation().GetNthSegment(2).GetName() == "Left <upper>"
    assert np.array_equal(
        slicer.util.arrayFromSegmentBinaryLabelmap(loaded, "Nodule_3", panel.store.ct), voxels
    )


def later_scan(slicer, ct):
    node = slicer.modules.volumes.logic().CloneVolume(ct, "Later")
    slicer.util.arrayFromVolume(node)[:] += 1
    return node


def is_anything_drawn(slicer):
    nodes = (
        node for kind in ("Markups", "Model") for node in slicer.util.getNodesByClass(f"vtkMRML{kind}Node")
    )
    return any(node.GetDisplayVisibility() and "Slice" not in node.GetName() for node in nodes)


def test_the_users_points_are_renamed_edited_and_removed_without_a_change(panel, ct, results, points, host):
    marks = points(SPICULATED.center, SMOOTH.center, CALCIFIED.center)
    results()
    changed_at = marks.GetMTime()
    panel.ui.noduleTable.item(1, 0).setText("Mine")
    panel.ui.removeButton.click()
    panel.ui.editButton.click()
    host.select_module("NoduleClassifier")
    assert [(one.name, one.outline_given) for one in results()] == [("F-3", False), ("Mine", True)]
    assert (marks.GetMTime(), marks.GetNumberOfControlPoints(), marks.GetNthControlPointLabel(1)) == (
        changed_at,
        3,
        "F-2",
    )


def test_facts_stay_with_their_ct_and_a_wrong_one_is_refused(panel, ct, user, results, slicer):
    panel.ui.sampleButton.click()
    results()
    age = panel.facts.patient.fields["age"]
    user.open_tab(panel.ui.tabs, "Patient")
    user.fill_in(age, "650")
    assert ("from 1 to 120" in panel.ui.messageLabel.text, age.text) == (True, "")
    user.fill_in(age, "65")
    assert "needs sex, family history" in panel.ui.adviceLabel.text
    panel.ui.ctSelector.setCurrentNode(ct)
    user.wait()
    assert (age.text, panel.ui.adviceLabel.text, is_anything_drawn(slicer)) == ("", "", False)


def test_an_edit_under_a_transform_keeps_the_outline(panel, ct, results, points, slicer, host):
    shift, matrix = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode"), np.eye(4)
    matrix[2, 3] = 100.4
    slicer.util.updateTransformMatrixFromArray(shift, matrix)
    ct.SetAndObserveTransformNodeID(shift.GetID())
    points(np.add(SMOOTH.center, (0, 0, 100.4)))
    (before,) = results()
    panel.ui.editButton.click()
    host.select_module("NoduleClassifier")
    (after,) = results()
    assert (after.outline_given, after.slices, after.size) == (True, before.slices, before.size)


def test_a_pair_gives_the_growth_and_follows_the_earlier_outline(
    panel, ct, user, results, points, slicer, phantom
):
    earlier = points(SMOOTH.center)
    (then,) = results()
    later = later_scan(slicer, ct)
    slicer.util.arrayFromVolume(later)[ellipsoid(phantom.grid, SMOOTH.center, 14).voxels] = 35
    slicer.util.arrayFromVolumeModified(later)
    panel.ui.ctSelector.setCurrentNode(later)
    points(SMOOTH.center)
    (now,) = results()
    panel.facts.patient.fields["guideline"].currentIndex = 1
    user.open_tab(panel.ui.tabs, "Earlier CT")
    user.choose(panel.ui.pairSelector, "Synthetic phantom: F-1")
    panel.facts.nodule.fields["type"].currentIndex = 1
    assert "Give the days" in panel.ui.pairHint.text
    user.fill_in(panel.ui.daysField, "360")
    doubling = round(360 / np.log2(now.size.volume_mm3 / then.size.volume_mm3))
    assert f"doubling time of {doubling} days" in panel.ui.adviceLabel.text
    assert "or referral (solid, growing" in panel.ui.adviceLabel.text
    earlier.SetNthControlPointPosition(0, *ras(CALCIFIED.center))
    assert results()[0].facts.earlier is None
    assert "has changed or is gone" in panel.ui.pairHint.text


def test_another_patient_and_the_same_scan_are_not_paired(panel, ct, user, results, points, slicer):
    def pair_on(node):
        panel.ui.ctSelector.setCurrentNode(node)
        points(SMOOTH.center)
        results()
        user.choose(panel.ui.pairSelector, "Synthetic phantom: F-1")
        panel.ui.daysField.value = 200
        return results()[0].facts.earlier, panel.ui.pairHint.text

    points(SMOOTH.center)
    results()
    user.open_tab(panel.ui.tabs, "Earlier CT")
    earlier, hint = pair_on(slicer.modules.volumes.logic().CloneVolume(ct, "Copy"))
    assert (earlier, "this very scan" in hint) == (None, True)
    tree, other = slicer.mrmlScene.GetSubjectHierarchyNode(), later_scan(slicer, ct)
    for node in (ct, other):
        tree.CreateItem(tree.CreateSubjectItem(tree.GetSceneItemID(), node.GetName()), node)
    earlier, hint = pair_on(other)
    assert (earlier, "another patient" in hint, "`" in hint) == (None, True, False)
    user.press(panel.ui.samePatientBox)
    assert results()[0].facts.earlier.days == 200


def test_a_core_that_cannot_be_is_refused(panel, ct, user, results, points):
    points(SMOOTH.center)
    results()
    user.open_tab(panel.ui.tabs, "Nodule")
    user.fill_in(panel.facts.nodule.fields["core_mm"], "40")
    assert ("cannot lie in a nodule" in panel.ui.messageLabel.text, results()[0].facts.core_mm) == (
        True,
        None,
    )


def test_editing_loses_neither_a_correction_nor_another_segment(panel, ct, results, points, host, slicer):
    points(SMOOTH.center)
    results()
    panel.store.note(panel.table.chosen, facts=NoduleFacts(long_axis_mm=9))
    panel.ui.editButton.click()
    host.select_module("NoduleClassifier")
    assert results()[0].size.long_axis_mm == 9
    host.editor.segmentation.GetSegmentation().AddEmptySegment("mine")
    panel.ui.removeButton.click()
    assert (results(), slicer.mrmlScene.IsNodePresent(host.editor.segmentation) > 0) == ([], True)
