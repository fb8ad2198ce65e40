"""A registration: places that are known on both of two scans, and the map that they imply between them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from NoduleClassifierLib.core.volume import Array, Position, as_position

_REACH_MM = 35.0  # within which a landmark has much of a say
_STIFFNESS_MM = 8.0  # landmarks must lie farther apart than this to turn or stretch the map


@dataclass(frozen=True)
class Registration:
    """From a source scan to a target. Lungs do not move as one piece, so each place has its own map."""

    sources: tuple[Position, ...]
    targets: tuple[Position, ...]

    @classmethod
    def of(cls, sources: Array, targets: Array) -> Self:
        return cls(tuple(map(as_position, sources.round(2))), tuple(map(as_position, targets.round(2))))

    def reversed(self) -> "Registration":
        return Registration(self.targets, self.sources)

    def moved(self, positions: ArrayLike) -> Array:
        places = np.asarray(positions, float)
        return places + self._fits(places.reshape(-1, 3))[:, 0].reshape(places.shape)

    def affine_near(self, position: Position) -> Array:
        fit, affine = self._fits(np.array([position]))[0], np.eye(4)
        affine[:3, :3] += fit[1:].T
        affine[:3, 3] = fit[0] - np.array(position) @ fit[1:]
        return affine

    def _fits(self, places: Array) -> Array:
        """[place, shift/slope along x/y/z, x/y/z], by least squares that favour the nearest landmarks."""
        offsets = np.array(self.sources) - places[:, None]
        weights = (1 + np.sum(offsets**2, axis=-1, keepdims=True) / _REACH_MM**2) ** -3
        terms = np.concatenate([np.ones_like(weights), offsets], axis=-1)
        weighted = (terms * weights / weights.sum(1, keepdims=True)).swapaxes(1, 2)
        stiffness = np.diag([0, *[_STIFFNESS_MM**2] * 3])
        return np.linalg.solve(
            weighted @ terms + stiffness, weighted @ np.subtract(self.targets, self.sources)
        )
