"""Takes the guide's screenshots. From Testing/: python -m slicer_host.screenshot"""

import tempfile
from pathlib import Path

from slicer_host.display import virtual_display
from support import DATA, ROOT, patient_clicks, unpack_patient

with virtual_display(), tempfile.TemporaryDirectory() as scratch:
    from slicer_host.application import Host
    from slicer_host.patient import click_nodules, give_facts, load_series
    from slicer_host.user import User

    host = Host(ROOT / "NoduleClassifier" / "NoduleClassifier.py", Path(scratch))
    panel, user = host.widget.panel, User(host)
    panel.ui.ctSelector.setCurrentNode(load_series(unpack_patient(DATA, Path(scratch) / "patient")))
    click_nodules(user, panel, patient_clicks(DATA).values(), field_mm=170)
    user.pick_cell(panel.ui.noduleTable, 1)
    user.screenshot(ROOT / "Resources" / "screenshot.png")
    give_facts(user, panel)
    user.screenshot(ROOT / "Resources" / "guidelines.png")
    host.widget.cleanup()
