"""The library's messages, in the panel's words."""

import re


def for_the_panel(message: str) -> str:
    """The library names a parameter as Python does, in backticks. The panel's controls have like names."""
    return re.sub(
        r"`([a-z_]+)`", lambda name: f"'{name[1].replace('_', ' ')}'" if "_" in name[1] else name[1], message
    )
