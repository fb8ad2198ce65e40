import json

from support import RELEASED


def test_a_released_scene_opens_whole_and_keeps_its_numbers(panel, slicer, user, results):
    assert slicer.mrmlScene.ReadFromMRB(str(RELEASED / "scene.mrb"))
    user.wait()
    panel.ui.ctSelector.setCurrentNode(slicer.util.getNode("Later"))
    shown = [
        [
            finding.name,
            finding.status,
            finding.probability,
            finding.size.long_axis_mm,
            finding.outline.voxels.sum(),
        ]
        for finding in results()
    ]
    assert shown == json.loads((RELEASED / "scene.json").read_text())
    facts = results()[0].facts
    assert (facts.type, facts.upper_lobe, facts.earlier.days, panel.store.patient.age) == (
        "solid",
        True,
        200,
        65,
    )
