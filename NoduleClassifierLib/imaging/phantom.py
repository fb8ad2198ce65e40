"""A synthetic chest CT with three nodules, for the demo and the self-tests. It shows no patient."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from NoduleClassifierLib.core.marks import Point
from NoduleClassifierLib.core.volume import AIR_HU, Array, Grid, Position, Volume

_GRID = Grid.axial((48, 288, 384), spacing=(1.5, 0.8, 0.8), origin=(-153.2, -114.8, -36.0))
_LUNG_HU, _TISSUE_HU, _NOISE_HU = -850.0, 35.0, 18.0
_LUNG_CENTERS_X = (-68.0, 68.0)
_VESSEL_CLEARANCE_MM = 4.0


@dataclass(frozen=True)
class PhantomNodule:
    name: str
    center: Position
    diameter_mm: float
    hu: float = _TISSUE_HU
    spicules: int = 0

    @property
    def click(self) -> Point:
        return Point(self.center, self.name)


NODULES = (
    PhantomNodule("Spiculated", (-72.0, 18.0, 0.0), 20.0, spicules=40),
    PhantomNodule("Smooth", (62.0, -30.0, 9.0), 6.0),
    PhantomNodule("Calcified", (84.0, 28.0, -12.0), 9.0, hu=900.0),
)


def make_phantom() -> Volume:
    random = np.random.default_rng(0)
    x, y, _ = np.moveaxis(Grid((1, *_GRID.shape[1:]), _GRID.affine).positions()[0], -1, 0)
    section = np.where(np.hypot(x / 146, y / 108) < 1, _TISSUE_HU, AIR_HU).astype(np.float32)
    section[np.hypot(x, y - 70) < 16] = 400  # a vertebra
    for middle in _LUNG_CENTERS_X:
        section[np.hypot((x - middle) / 54, y / 80) < 1] = _LUNG_HU
    ct = Volume(np.repeat(section[None], _GRID.shape[0], axis=0), _GRID.affine)
    for middle in _LUNG_CENTERS_X:
        for _ in range(45):
            _add_vessel(ct, middle, random)
    for nodule in NODULES:
        center, radius = np.array(nodule.center), nodule.diameter_mm / 2
        _add_rod(ct, center, center, radius, nodule.hu)
        for _ in range(nodule.spicules):
            _add_rod(
                ct, center, center + _direction(random) * radius * random.uniform(1.2, 1.7), 0.7, nodule.hu
            )
    hu = ndimage.gaussian_filter(ct.voxels, (0, 0.6, 0.6))
    hu += _NOISE_HU * random.standard_normal(hu.shape, np.float32)
    return Volume(hu.round().astype(np.int16), ct.affine)


def _direction(random: np.random.Generator) -> Array:
    vector = random.standard_normal(3)
    return vector / np.linalg.norm(vector)


def _add_vessel(ct: Volume, lung_x: float, random: np.random.Generator) -> None:
    start = random.uniform((lung_x - 32, -45, -36), (lung_x + 32, 45, 36))
    end = start + _direction(random) * random.uniform(15, 30)
    gaps = [_distance_to_rod(np.array(n.center), start, end) - n.diameter_mm for n in NODULES]
    if min(gaps) > _VESSEL_CLEARANCE_MM:
        _add_rod(ct, start, end, random.uniform(0.4, 1.1), _TISSUE_HU)


def _add_rod(ct: Volume, start: Array, end: Array, radius: float, hu: float) -> None:
    """A cylinder with round ends, which is a ball if they coincide. Its edge is one millimetre wide."""
    part = ct.crop(ct.grid.region([start, end], radius + 1))
    share = np.clip(radius + 0.5 - _distance_to_rod(part.grid.positions(), start, end), 0, 1)
    part.voxels[...] = np.maximum(part.voxels, _LUNG_HU + share * (hu - _LUNG_HU))


def _distance_to_rod(positions: Array, start: Array, end: Array) -> Array:
    along = end - start
    share = np.clip((positions - start) @ along / max(along @ along, 1e-9), 0, 1)
    return np.linalg.norm(positions - start - share[..., None] * along, axis=-1)
