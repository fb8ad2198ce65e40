"""A virtual X display, and what is missing for one."""

import ctypes.util
import os
import shutil
import subprocess
from contextlib import contextmanager
from importlib.util import find_spec

PROGRAMS = ("Xvfb", "xdotool")
LIBRARIES = ("GL", "EGL", "xkbcommon-x11", "xcb-cursor", "xcb-icccm", "xcb-keysyms", "xcb-shape", "dbus-1")
PACKAGES = ("slicer_core", "PySide6")


def missing_parts():
    return [
        *(name for name in PROGRAMS if not shutil.which(name)),
        *(f"lib{name}" for name in LIBRARIES if not ctypes.util.find_library(name)),
        *(name for name in PACKAGES if not find_spec(name)),
    ]


@contextmanager
def virtual_display():
    """Always a display of its own, since tests move the pointer. It ends when its last client does."""
    server = subprocess.Popen(
        ["Xvfb", "-displayfd", "1", "-screen", "0", "1400x900x24", "-nolisten", "tcp", "-terminate"],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    )
    os.environ |= {"DISPLAY": f":{int(server.stdout.readline())}", "QT_QPA_PLATFORM": "xcb"}
    try:
        yield
    except BaseException:
        server.terminate()
        raise
