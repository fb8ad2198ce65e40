"""Takes the README's screenshot. From Testing/: python -m slicer_host.screenshot"""

import tempfile
from pathlib import Path

from slicer_host.display import virtual_display
from support import DATA, ROOT, patient_clicks, unpack_patient

with virtual_display(), tempfile.TemporaryDirectory() as scratch:
    from slicer_host.application import Host
    from slicer_host.patient import load_series
    from slicer_host.user import User

    host = Host(ROOT / "NoduleClassifier" / "NoduleClassifier.py", Path(scratch))
    from NoduleClassifierUi.nodes import to_ras
    from NoduleClassifierUi.self_test import wait_for_results

    panel, user, clicks = host.widget.panel, User(host), patient_clicks(DATA)
    panel.ui.ctSelector.setCurrentNode(load_series(unpack_patient(DATA, Path(scratch) / "patient")))
    for nodule in ("0003-3", "0003-2", "0003-0", "0003-1"):
        user.look_at(to_ras(clicks[nodule]), field_mm=170)
        user.press(panel.ui.clickButton)
        user.click_at(to_ras(clicks[nodule]))
        wait_for_results(panel)
    user.pick_row(panel.ui.sliceTable, panel.ui.sliceTable.rowCount // 2)
    user.screenshot(ROOT / "Resources" / "screenshot.png")
    host.widget.cleanup()
