"""Putting work off until the event loop runs again."""

from collections.abc import Callable
from typing import Any

import qt


def later(action: Callable[[], None]) -> Any:
    """A timer that runs the action once after each start."""
    timer = qt.QTimer()
    timer.setSingleShot(True)
    timer.connect("timeout()", action)
    return timer
