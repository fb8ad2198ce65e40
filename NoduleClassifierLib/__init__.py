"""Lung nodule malignancy probabilities from CT.

>>> from NoduleClassifierLib import Point, classify
>>> case = classify("ct-folder", Point((72.25, 75.47, -189.0)))
>>> print(case.findings[0].probability)
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from NoduleClassifierLib.api import *  # noqa: F403


def __getattr__(name: str) -> object:
    # On first use, so that Slicer, `--help` and training import only what they need.
    if (name.startswith("_") and name != "__all__") or find_spec(f"{__name__}.{name}"):
        raise AttributeError(name)
    return getattr(import_module("NoduleClassifierLib.api"), name)
