"""From 'Find nodules' through the review to a report."""

import json

import numpy as np

from NoduleClassifierLib.imaging.phantom import NODULES
from NoduleClassifierLib.reports.pictures.colors import SUGGESTION_COLOR, probability_color


def shows(user, color):
    return (np.abs(user.see()[:, :-90] - color).max(-1) < 0.05).sum() > 60


def test_reviewing_patient_0003(panel, logic, user, results, slicer, patient_folder, tmp_path, monkeypatch):
    from slicer_host.patient import load_series

    ui = panel.ui
    ui.ctSelector.setCurrentNode(load_series(patient_folder))
    user.press(ui.findButton)
    assert (ui.progressRow.visible, ui.findButton.enabled) == (True, False)
    first = results()
    assert len(first) >= 3 and all(found.is_unconfirmed and found.outline for found in first)
    assert (shows(user, SUGGESTION_COLOR), f"to review: {len(first)}" in ui.reviewLabel.text) == (True, True)
    user.hit("a")
    assert panel.table.chosen.name == first[1].name
    user.hit("d")
    assert [found.name for found in results()] == ["Nodule 1", *(found.name for found in first[2:])]
    user.pick_cell(ui.noduleTable, 0)
    assert shows(user, probability_color(panel.chart.current.probability))

    monkeypatch.setattr(panel.scoring, "start", None)  # the slider must not need it
    counts = []
    for step in (0, 100):
        ui.moreSlider.value = step
        counts.append(len(results()))
    assert counts[0] == 1 and counts[1] >= len(first) - 1
    monkeypatch.undo()

    before = [(found.name, found.is_unconfirmed) for found in results()]
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "case.mrb"))
    slicer.mrmlScene.Clear()
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "case.mrb"))
    user.wait()
    user.press(ui.findButton)
    assert [(found.name, found.is_unconfirmed) for found in results()] == before
    logic.export(panel.store.ct, tmp_path)
    page = (tmp_path / "nodules-1" / "report.html").read_text()
    assert (
        "Nodule 1 (unconfirmed)" in page,
        "Suggestion 3 (unconfirmed)" in page,
        "Suggestion 2 " in page,
    ) == (False, True, False)


def test_a_marked_nodule_is_not_suggested_and_a_search_can_be_cancelled(panel, ct, results, points):
    points(NODULES[0].center)
    results()
    panel.ui.findButton.click()
    panel.ui.cancelButton.click()
    assert (len(results()), panel.ui.findButton.enabled) == (1, True)
    panel.ui.findButton.click()
    near = [np.linalg.norm(np.subtract(found.position, NODULES[0].center)) < 5 for found in results()]
    assert (near.count(True), len(near) >= 3) == (1, True)


def test_only_the_reader_makes_a_scan_a_category_1(panel, logic, ct, user, results, tmp_path):
    panel.facts.patient.fields["guideline"].currentIndex = 1
    panel.ui.findButton.click()
    while results():
        panel.ui.dismissButton.click()
    assert ("A search can miss" in panel.ui.reviewLabel.text, panel.ui.exportButton.enabled) == (True, False)
    user.press(panel.ui.clearBox)
    assert "Lung-RADS 1, CT at 12 months" in panel.ui.adviceLabel.text
    logic.export(panel.store.ct, tmp_path)
    assert json.loads((tmp_path / "nodules-1" / "results.json").read_text())["exam"]["result"] == "1"
