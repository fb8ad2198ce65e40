"""The steps of reading a real patient."""

from pathlib import Path

import pydicom
import slicer


def load_series(folder, name="LIDC-IDRI-0003"):
    """With Slicer's own reader. The host has no DICOM database."""
    files = sorted(Path(folder).rglob("*.dcm"))
    first = next(path for path in files if pydicom.dcmread(path, stop_before_pixels=True).Modality == "CT")
    node = slicer.modules.volumes.logic().AddArchetypeVolume(str(first), name)
    slicer.util.setSliceViewerLayers(background=node, fit=True)
    return node


def click_nodules(user, panel, clicks, field_mm=120):
    """The button for the first, and the shortcut for each next one."""
    from NoduleClassifierUi.scene.nodes import to_ras
    from NoduleClassifierUi.self_test import wait_for_results

    for n, click in enumerate(clicks):
        user.look_at(to_ras(click), field_mm)
        user.hit("n") if n else user.press(panel.ui.clickButton)
        user.click_at(to_ras(click))
    wait_for_results(panel)


def give_facts(user, panel):
    """Made-up ones, about the patient and the chosen nodule."""
    patient, nodule = panel.facts.patient.fields, panel.facts.nodule.fields
    user.open_tab(panel.ui.tabs, "Patient")
    answers = {
        "guideline": "Lung-RADS",
        "sex": "female",
        "family_history": "no",
        "emphysema": "yes",
        "baseline": "yes",
    }
    for name, answer in answers.items():
        user.choose(patient[name], answer)
    user.fill_in(patient["age"], "65")
    user.fill_in(patient["nodule_count"], "4")
    user.open_tab(panel.ui.tabs, "Nodule")
    for name, answer in {"type": "solid", "spiculated": "yes"}.items():
        user.choose(nodule[name], answer)
    user.press(panel.ui.lowerButton)
