"""Takes the guide's screenshots. From Testing/: python -m slicer_host.screenshot"""

import tempfile
from pathlib import Path

from slicer_host.display import virtual_display
from support import DATA, ROOT, unpack_patient

with virtual_display(), tempfile.TemporaryDirectory() as scratch:
    from slicer_host.application import Host
    from slicer_host.patient import give_facts, load_series
    from slicer_host.user import User

    host = Host(ROOT / "NoduleClassifier" / "NoduleClassifier.py", Path(scratch))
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
    host.widget.cleanup()
