"""A follow-up read with the pointer alone, from loading the second scan to the report."""

import json

import numpy as np
import pytest

from NoduleClassifierLib import PatientFacts, read_ct
from two_exams import APPEARS, GOES, GROWS, STAYS, coarse, write_exams


@pytest.fixture(scope="module")
def exams(patient_folder, tmp_path_factory):
    return write_exams(coarse(read_ct(patient_folder)), tmp_path_factory.mktemp("exams"))


@pytest.fixture
def followed(panel, user, results, points, exams):
    """The earlier CT's node and the present one's."""
    from slicer_host.patient import load_series

    panel.ui.ctSelector.setCurrentNode(earlier := load_series(exams[0], "2024"))
    points(GROWS, STAYS, GOES)
    panel.store.set_patient(PatientFacts("lung-rads", emphysema=True, baseline=True))
    results()
    for row in range(3):
        panel.ui.noduleTable.setCurrentCell(row, 0)
        panel.facts.nodule.fields["type"].currentIndex = 1
    panel.ui.noduleTable.setCurrentCell(0, 0)
    panel.ui.middleButton.click()
    panel.ui.ctSelector.setCurrentNode(present := load_series(exams[1], "2025"))
    user.press(panel.ui.followButton)
    results()
    return earlier, present


def column(panel, number):
    return [panel.ui.noduleTable.item(row, number).text() for row in range(panel.ui.noduleTable.rowCount)]


def test_a_follow_up_takes_no_typing(panel, logic, user, results, followed, exams, slicer, tmp_path):
    import qt

    from NoduleClassifierUi.scene.nodes import to_ras
    from slicer_host.patient import click_nodules

    ui, (earlier, present) = panel.ui, followed
    click_nodules(user, panel, [exams[3].forward(APPEARS)])
    assert column(panel, 0) == ["F-1", "F-2", "F-3", "Nodule 1"]
    assert (column(panel, 1), column(panel, 6)) == (
        ["RML", "L", "L", "R"],
        ["grown", "no change", "gone", "new"],
    )
    assert panel.facts.patient.fields["age"].placeholderText == "from the headers: 65"

    user.pick_cell(ui.noduleTable, 0)
    user.wait()
    for name, ct, place in (("Earlier", earlier, GROWS), ("Red", present, exams[3].forward(GROWS))):
        assert (
            slicer.app.layoutManager().sliceWidget(name).mrmlSliceCompositeNode().GetBackgroundVolumeID()
            == ct.GetID()
        )
        seen = user.see(name)
        row, at = user.pixel_of(to_ras(place), name)
        assert np.abs(np.subtract((row, at), np.divide(seen.shape[:2], 2))).max() < 15
        assert (
            np.ptp(seen[row - 50 : row + 50, at - 50 : at + 50], axis=-1) > 0.2
        ).sum() > 100  # its outline

    user.press(ui.copyButton)
    folder = logic.export(present, tmp_path)
    text = (folder / "findings.txt").read_text()
    assert text == qt.QApplication.clipboard().text()
    assert "Grown: F-1. New: Nodule 1. Unchanged: F-2. No longer seen: F-3." in text
    assert f"right middle lobe (series 2, image {results()[0].image_number})" in text
    assert (folder / "report.html").read_text().count("365 days before, axial") == 6
    assert json.loads((folder / "results.json").read_text())["patient"]["emphysema"] is True
    user.press(ui.sideBySideBox)
    assert not slicer.app.layoutManager().sliceWidget("Earlier").mrmlSliceNode().IsMappedInLayout()


def test_a_second_run_adds_nothing_and_the_scene_keeps_all(panel, user, results, followed, slicer, tmp_path):
    def state():
        return [(found.name, found.match, found.facts.earlier, found.image_number) for found in results()]

    before = state()
    user.press(panel.ui.followButton)
    assert state() == before
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "case.mrb"))
    slicer.mrmlScene.Clear()
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "case.mrb"))
    user.wait()
    panel.ui.ctSelector.setCurrentNode(slicer.util.getNode("2025"))
    assert (state(), panel.store.case.patient.age) == (before, 65)


def test_the_reader_changes_a_pair_but_not_across_sides(panel, user, results, followed, points, exams):
    ui = panel.ui
    points(exams[3].forward(APPEARS))
    results()
    user.open_tab(ui.tabs, "Earlier CT")
    user.choose(ui.pairSelector, "2024: F-1")
    assert [found.facts.earlier and found.facts.earlier.name for found in results()] == [
        None,
        "F-2",
        "F-3",
        "F-1",
    ]
    user.choose(ui.pairSelector, "2024: F-2")
    assert (results()[-1].facts.earlier, "in the right lung" in ui.pairHint.text) == (None, True)


def test_other_lungs_are_refused(panel, logic, results, followed, slicer):
    from NoduleClassifierLib import InputError

    mirrored = slicer.modules.volumes.logic().CloneVolume(followed[1], "Mirrored")
    slicer.util.updateVolumeFromArray(mirrored, slicer.util.arrayFromVolume(followed[1])[..., ::-1].copy())
    with pytest.raises(InputError, match="do not match"):
        logic.followUp(mirrored, followed[0], samePatient=True)
    assert (results(), "do not match" in panel.ui.messageLabel.text) == ([], True)
