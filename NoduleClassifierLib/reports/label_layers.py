"""Outlines as label maps. Those that overlap go into further layers."""

from collections.abc import Mapping, Sequence

import numpy as np

from NoduleClassifierLib.core.volume import Array

Placed = tuple[tuple[slice, ...], Array]  # a region, and the mask within it


def layers_of(masks: Sequence[Placed]) -> list[int]:
    """The layer of each, from 0."""
    layers: list[int] = []
    for n, mask in enumerate(masks):
        taken = {layer for layer, other in zip(layers, masks[:n], strict=True) if _overlap(mask, other)}
        layers.append(min(set(range(len(taken) + 1)) - taken))
    return layers


def paint_slice(plane: Array, k: int, masks: Mapping[int, Placed], corner: Sequence[int] = (0, 0)) -> None:
    """Each mask's part of slice `k`, with its number. The plane begins at the row and column in `corner`."""
    for number, ((slices, rows, columns), mask) in masks.items():
        if slices.start <= k < slices.stop:
            row, column = rows.start - corner[0], columns.start - corner[1]
            plane[row : row + mask.shape[1], column : column + mask.shape[2]][mask[k - slices.start]] = number


def _overlap(first: Placed, second: Placed) -> bool:
    shared = [(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(first[0], second[0], strict=True)]
    if any(start >= stop for start, stop in shared):
        return False
    one, other = (
        mask[
            tuple(
                slice(start - span.start, stop - span.start)
                for (start, stop), span in zip(shared, region, strict=True)
            )
        ]
        for region, mask in (first, second)
    )
    return bool(np.any(one & other))
