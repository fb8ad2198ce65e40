"""Outlines as label maps."""

from collections.abc import Sequence

import numpy as np

from NoduleClassifierLib.core.volume import Array

Placed = tuple[tuple[slice, ...], Array]  # a region, and the mask within it


def label_layers(masks: Sequence[Placed], shape: tuple[int, ...]) -> tuple[list[Array], list[int]]:
    """The masks, numbered from 1, and the layer of each. Those that overlap go into further layers."""
    layers: list[Array] = []
    places = []
    for number, (region, mask) in enumerate(masks, 1):
        place = next((n for n, layer in enumerate(layers) if not layer[region][mask].any()), len(layers))
        if place == len(layers):
            layers.append(np.zeros(shape, np.min_scalar_type(len(masks))))
        layers[place][region][mask] = number
        places.append(place)
    return layers, places
