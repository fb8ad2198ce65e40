"""A prepared nodule or whole scan on the training device, with each voxel labelled for the finder."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from NoduleClassifierLib.core.nodule import Nodule
from NoduleClassifierLib.core.scan_marks import KnownFinding
from NoduleClassifierLib.core.volume import AIR_HU, LUNG_BELOW_HU, Array, Volume, as_position
from NoduleClassifierLib.datasets.prepared import PreparedSet, Record
from NoduleClassifierLib.preprocessing.click_cube import resample
from NoduleClassifierLib.preprocessing.lungs import cubic_grid
from NoduleClassifierLib.training.augmentation import on_device_of
from NoduleClassifierLib.training.segmenter.blocks import through_slices, weighted

IGNORED, CORE = 1, 2  # labels; all else is no nodule
_DEEPEST_CORE_MM = 8.0  # a mass's core is all that lies this deep in it
_HALO_MM = 3.0
_REAL_DEPTH_MM = 45.0


@dataclass(frozen=True)
class SearchBlock:
    layers: Tensor  # [HU/label, slice, row, column], in cubic voxels
    voxel_mm: float
    nodules: list[tuple[Array, float]]  # each one's centre as an index, and its diameter
    places: Array  # indices in and around the lung, to draw crops at
    is_whole_scan: bool
    has_surroundings: bool  # else it ends where its nodule does, and other nodules in it are not marked

    @classmethod
    def of(cls, data: PreparedSet, record: Record, device: torch.device) -> Self:
        stored = data.load(record)
        voxel_mm = max(1.0, float(stored.grid.spacing.min()))
        grid = cubic_grid(stored.grid.corners(), voxel_mm)
        hu = resample(Volume(stored.hu, stored.affine), grid, AIR_HU, mean_of_held=True)
        mask, labels = resample(Volume(stored.mask, stored.affine), grid), np.zeros(grid.shape, np.int16)
        known = known_findings(record, stored)
        if record.findings is None:
            others = data.load_others(record)
            near = (mask > 0) | (others is not None and resample(Volume(others, stored.affine), grid) > 0)
            labels[ndimage.maximum_filter(near, 2 * round(_HALO_MM / voxel_mm) + 1)] = IGNORED
            depth = ndimage.distance_transform_edt(mask >= min(0.5, mask.max()), voxel_mm)
            labels[depth >= min(depth.max() / 2, _DEEPEST_CORE_MM)] = CORE
        for finding in record.findings or ():
            region = grid.region(finding.position, finding.radius_mm + _HALO_MM)
            distance = np.linalg.norm(grid.cropped(region).positions() - finding.position, axis=-1)
            label = np.where(finding.is_nodule & (distance <= max(finding.radius_mm / 2, 1.2)), CORE, IGNORED)
            labels[region] = np.maximum(labels[region], label * (distance <= finding.radius_mm + _HALO_MM))
        lung = (mask > 0.5 if record.findings is not None else hu < LUNG_BELOW_HU)[::4, ::4, ::4]
        places = 4 * np.argwhere(ndimage.binary_dilation(lung, iterations=2) if lung.any() else ~lung)
        return cls(
            torch.from_numpy(np.stack([np.rint(hu).astype(np.int16), labels])).to(device),
            voxel_mm,
            [(grid.to_index(found.position), 2 * found.radius_mm) for found in known if found.is_nodule],
            places.astype(np.int16),
            record.findings is not None,
            has_surroundings=grid.shape[0] * voxel_mm > _REAL_DEPTH_MM,
        )

    def crop(self, center: Array, voxel_mm: Array, side: int, thickness_mm: float) -> Tensor:
        """[HU/label, slice, row, column]. Beyond the block lies its mirror image, which has no core."""
        shares, nearest, held = [], [], []
        for axis, (count, step) in enumerate(
            zip(self.layers.shape[1:], voxel_mm / self.voxel_mm, strict=True)
        ):
            places = center[axis] + step * (np.arange(side) - (side - 1) / 2)
            held.append((places >= 0) & (places <= count - 1))
            places = count - 1 - np.abs(places % max(2 * (count - 1), 1) - (count - 1))
            weights = through_slices(places, step, count, 0 if axis else thickness_mm / self.voxel_mm)
            shares.append(weights / weights.sum(1, keepdims=True).clip(1e-3))
            nearest.append(on_device_of(self.layers, np.rint(places).astype(int)))
        labels = self.layers[1][nearest[0][:, None, None], nearest[1][:, None], nearest[2]]
        is_held = on_device_of(labels, held[0][:, None, None] & held[1][:, None] & held[2])
        return torch.stack(
            [weighted(self.layers[0], shares, AIR_HU), labels.minimum(IGNORED + is_held).float()]
        )


def known_findings(record: Record, stored: Nodule) -> list[KnownFinding]:
    if record.findings is not None:
        return list(record.findings)
    center = stored.grid.to_lps(np.argwhere(stored.mask).mean(0))
    return [KnownFinding(as_position(center), record.diameter_mm, is_nodule=True)]
