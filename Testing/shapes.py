"""Small synthetic volumes."""

import numpy as np

from NoduleClassifierLib.core.nodule import Nodule
from NoduleClassifierLib.core.volume import Grid, Volume


def ellipsoid(grid, center, diameters):
    inside = np.linalg.norm((grid.positions() - center) / np.divide(diameters, 2), axis=-1) <= 1
    return Volume(inside, grid.affine)


def ball_nodule(diameter, spacing=(2.0, 0.7, 0.7), shape=(15, 72, 72), seed=0):
    grid = Grid.axial(shape, spacing, (0, 0, 0))
    mask = ellipsoid(grid, grid.to_lps(np.array(shape) // 2), diameter).voxels
    hu = np.where(mask, 30, -850) + np.random.default_rng(seed).normal(0, 15, shape)
    return Nodule(hu.round().astype(np.float32), mask, grid.affine)


def reoriented(volume, order, flips):
    """The same anatomy, stored with other axes."""
    voxels, affine = volume.voxels.transpose(order), volume.affine[:, [*order, 3]]
    for axis in np.flatnonzero(flips):
        mirror = np.eye(4)
        mirror[axis, [axis, 3]] = -1, voxels.shape[axis] - 1
        voxels, affine = np.flip(voxels, axis), affine @ mirror
    return Volume(voxels, affine)
