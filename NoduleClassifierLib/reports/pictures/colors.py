"""How a probability looks, alike in pictures and in Slicer."""

import numpy as np
from numpy.typing import ArrayLike

from NoduleClassifierLib.core.volume import Array

LUNG_WINDOW_HU = (-1350.0, 150.0)
OUTLINE_COLOR = (1.0, 0.5, 0.05)
SUGGESTION_COLOR, SUGGESTION_TEXT_COLOR = (1.0, 0.35, 0.9), (0.75, 0.15, 0.65)
CORE_COLOR = (1.0, 0.1, 0.2)
AXIS_COLOR = (0.0, 0.55, 1.0)
# Stops of the viridis scale. Its lightness rises steadily, so it reads without colour vision too.
_STOPS = np.array([(68, 1, 84), (59, 82, 139), (33, 145, 140), (94, 201, 98), (253, 231, 37)]) / 255


def probability_color(probability: ArrayLike) -> Array:
    """Red, green and blue from 0 to 1, along a new last axis."""
    places = np.linspace(0, 1, len(_STOPS))
    return np.stack([np.interp(np.asarray(probability), places, channel) for channel in _STOPS.T], axis=-1)


def as_hex(color: ArrayLike) -> str:
    return "#" + np.rint(255 * np.asarray(color)).astype(np.uint8).tobytes().hex()
