"""How the answers for a nodule's patches become those for its slices and for the whole."""

from dataclasses import dataclass

import numpy as np

from NoduleClassifierLib.core.volume import Array


@dataclass(frozen=True, eq=False)
class Pooling:
    """A nodule's logits are a weighted mean of its slices', so the two cannot contradict each other."""

    to_slices: Array  # [slice, patch], for `Nodule.slice_indices`
    slice_weights: Array
    draws: Array  # how often training shows each patch

    def of_slices(self, logits: Array) -> Array:
        return np.tensordot(self.to_slices, logits, 1)

    def of_nodule(self, logits: Array) -> Array:
        return np.average(self.of_slices(logits), axis=0, weights=self.slice_weights)
