"""A later scan, simulated from a CT: moved, turned, at another breath, on another scanner."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from NoduleClassifierLib.core.volume import Grid, Volume

_KNOT_MM = 8.0


@dataclass(frozen=True)
class Motion:
    """Maps each place of the later scan back to the earlier one."""

    center: np.ndarray
    turn: np.ndarray
    shift: np.ndarray
    table: np.ndarray  # another origin of the coordinates
    breath_mm: float
    waves: np.ndarray  # [wave, x/y/z/phase/amplitudes]

    @classmethod
    def random(cls, ct, random, degrees=6.0, shift_mm=15.0, breath_mm=20.0, ripple_mm=2.0):
        turn = Rotation.from_rotvec(random.uniform(-degrees, degrees, 3), degrees=True).as_matrix()
        waves = np.column_stack(
            [
                random.normal(0, 1 / 50, (4, 3)),
                random.uniform(0, 6, 4),
                random.normal(0, ripple_mm / 2, (4, 3)),
            ]
        )
        shift, table = random.uniform(-shift_mm, shift_mm, 3), random.uniform(-200, 200, 3)
        return cls(
            ct.grid.corners().mean(0), turn, shift, table, random.uniform(-breath_mm, breath_mm), waves
        )

    def back(self, positions):
        local = (positions - self.table - self.center - self.shift) @ self.turn
        breath = self.breath_mm * np.stack(
            [local[..., 0] / 900, local[..., 1] / 600, (1 - np.tanh(local[..., 2] / 110)) / -2], axis=-1
        )
        return (
            self.center
            + local
            + breath
            + np.sin(local @ self.waves[:, :3].T + self.waves[:, 3]) @ self.waves[:, 4:]
        )

    def forward(self, position):
        guess = np.asarray(position) + self.table
        for _ in range(40):
            guess = guess + (position - self.back(guess)) @ self.turn.T
        return guess


def with_nodule_scaled(ct, center, radius_mm, volume_factor):
    """The nodule is magnified, and the tissue around it gives way."""
    scale, voxels = np.cbrt(volume_factor), ct.voxels.copy()
    inner, outer = (radius_mm + 1) * scale, (radius_mm + 1) * max(scale, 1) * 1.6 + 4
    region = ct.grid.region(center, outer)
    offsets = ct.grid.cropped(region).positions() - center
    distances = np.linalg.norm(offsets, axis=-1, keepdims=True).clip(1e-6)
    before = np.interp(distances, [0, inner, outer, 1e3], [0, inner / scale, outer, 1e3])
    part = ct.crop(ct.grid.region(center, outer + 5))
    indices = np.moveaxis(part.grid.to_index(center + offsets * before / distances), -1, 0)
    voxels[region] = ndimage.map_coordinates(part.voxels.astype(float), indices, order=3, mode="nearest")
    return Volume(voxels, ct.affine)


def without_nodule(ct, center, radius_mm, random):
    """Lung in its place."""
    voxels, region = ct.voxels.copy(), ct.grid.region(center, radius_mm + 6)
    share = (radius_mm + 3 - np.linalg.norm(ct.grid.cropped(region).positions() - center, axis=-1)).clip(0, 1)
    lung = np.median(voxels[region][voxels[region] < -600]) + random.normal(0, 25, share.shape)
    voxels[region] = voxels[region] + share * (lung - voxels[region])
    return Volume(voxels, ct.affine)


def with_ball(ct, center, diameter_mm, hu=20):
    voxels, region = ct.voxels.copy(), ct.grid.region(center, diameter_mm)
    depth = diameter_mm / 2 - np.linalg.norm(ct.grid.cropped(region).positions() - center, axis=-1)
    voxels[region] = voxels[region] + (hu - voxels[region]) * (0.5 + depth / 1.5).clip(0, 1)
    return Volume(voxels, ct.affine)


def later_scan(ct, motion, random, *, slice_mm=None, noise_hu=20.0, kept=(0.0, 1.0), order=3):
    """`kept` is the part of its length that the new scan covers. Thicker slices are means of thin ones."""
    ct = ct.axial()
    spacing, depth = ct.grid.spacing, ct.grid.shape[0]
    merged = max(round((slice_mm or 0) / spacing[0]), 1)
    step = max(slice_mm or 0, spacing[0]) / merged
    count = int((kept[1] - kept[0]) * depth * spacing[0] / (step * merged))
    origin = ct.grid.to_lps([kept[0] * depth, 0, 0]) + motion.table
    grid = Grid.axial((count * merged, *ct.grid.shape[1:]), (step, *spacing[1:]), origin)
    sides = np.ceil(np.array(grid.shape) * grid.spacing / _KNOT_MM).astype(int) + 2
    knots = Grid.axial(tuple(sides), [_KNOT_MM] * 3, origin)
    indices = np.moveaxis(ct.grid.to_index(motion.back(knots.positions())), -1, 0).astype(np.float32)
    weights = [
        (1 - np.abs(np.arange(n)[:, None] * mm / _KNOT_MM - np.arange(side))).clip(0).astype(np.float32)
        for n, mm, side in zip(grid.shape, grid.spacing, sides, strict=True)
    ]
    hu = ct.voxels.clip(-1024).astype(np.float32)
    hu = ndimage.spline_filter(hu, order, np.float32) if order > 1 else hu
    voxels = np.empty((count, *grid.shape[1:]), np.int16)
    for k, plane in enumerate(voxels):
        places = (
            weights[1]
            @ np.einsum("ks,asrc->akrc", weights[0][k * merged : (k + 1) * merged], indices)
            @ weights[2].T
        )
        thin = ndimage.map_coordinates(hu, places, order=order, mode="nearest", prefilter=False)
        plane[...] = np.rint(thin.mean(0) + noise_hu * random.standard_normal(plane.shape, np.float32))
    thick = Grid.axial(voxels.shape, (step * merged, *spacing[1:]), grid.to_lps([(merged - 1) / 2, 0, 0]))
    return Volume(voxels, thick.affine)
