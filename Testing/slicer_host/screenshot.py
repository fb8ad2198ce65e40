"""Takes the guide's screenshots, and needs Chromium. From Testing/: python -m slicer_host.screenshot"""

import subprocess
import tempfile
from pathlib import Path

from NoduleClassifierLib import PatientFacts, read_ct
from slicer_host.display import virtual_display
from support import DATA, ROOT, unpack_patient
from two_exams import GOES, GROWS, STAYS, write_exams

with virtual_display(), tempfile.TemporaryDirectory() as scratch:
    from slicer_host.application import Host
    from slicer_host.patient import click_nodules, give_facts, load_series
    from slicer_host.user import User

    host = Host(ROOT / "NoduleClassifier" / "NoduleClassifier.py", Path(scratch))
    import slicer

    from NoduleClassifierUi.scene.nodes import to_ras
    from NoduleClassifierUi.self_test import wait_for_results

    panel, user = host.widget.panel, User(host)
    panel.ui.ctSelector.setCurrentNode(load_series(unpack_patient(DATA, Path(scratch) / "patient")))
    user.press(panel.ui.findButton)
    wait_for_results(panel)
    user.look_at(to_ras(panel.table.chosen.finding.position), field_mm=170)
    user.screenshot(ROOT / "Resources" / "review.png")
    for _ in range(3):
        user.hit("a")
    wait_for_results(panel)
    user.pick_cell(panel.ui.noduleTable, 0)
    user.screenshot(ROOT / "Resources" / "screenshot.png")
    give_facts(user, panel)
    user.screenshot(ROOT / "Resources" / "guidelines.png")

    slicer.mrmlScene.Clear()
    first, second, _later, _motion = write_exams(read_ct(Path(scratch) / "patient").axial(), Path(scratch))
    panel.ui.ctSelector.setCurrentNode(load_series(first, "January 2024"))
    click_nodules(user, panel, [GROWS, STAYS, GOES])
    panel.store.set_patient(PatientFacts("lung-rads", family_history=False, emphysema=True, baseline=True))
    user.open_tab(panel.ui.tabs, "Nodule")
    for row, lobe in enumerate((panel.ui.upperButton, panel.ui.lowerButton, panel.ui.upperButton)):
        user.pick_cell(panel.ui.noduleTable, row)
        user.press(lobe)
        user.choose(panel.facts.nodule.fields["type"], "solid")
    panel.ui.ctSelector.setCurrentNode(load_series(second, "January 2025"))
    user.press(panel.ui.followButton)
    wait_for_results(panel)
    for row in (1, 0):
        user.pick_cell(panel.ui.noduleTable, row)
        user.choose(panel.facts.nodule.fields["type"], "solid")
    user.open_tab(panel.ui.tabs, "Result")
    wait_for_results(panel)
    user.screenshot(ROOT / "Resources" / "follow-up.png")
    page = host.widget.logic.export(panel.store.ct, scratch) / "report.html"
    browser = ["chromium", "--headless", "--no-sandbox", "--hide-scrollbars", "--window-size=760,1330"]
    subprocess.run([*browser, f"--screenshot={ROOT / 'Resources' / 'report.png'}", page], check=True)
    host.widget.cleanup()
