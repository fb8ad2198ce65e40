"""python -m slicer_host MODULE.py: run a scripted module's self-test in the host."""

import importlib
import sys
import tempfile
from pathlib import Path

from slicer_host.display import virtual_display

with virtual_display(), tempfile.TemporaryDirectory() as scratch:
    from slicer_host.application import Host

    module_file = Path(sys.argv[1]).resolve()
    host = Host(module_file, Path(scratch))
    try:
        getattr(importlib.import_module(module_file.stem), f"{module_file.stem}Test")().runTest()
    finally:
        host.widget.cleanup()
    print(f"Passed with {sys.modules['NoduleClassifierLib'].__file__}")
