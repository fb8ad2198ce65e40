"""Other scanners, simulated from a CT. The methods differ from those of training on purpose."""

from functools import partial

import numpy as np
from scipy import ndimage

from NoduleClassifierLib.core.volume import AIR_HU, Grid, Volume


def with_slices(ct, mm):
    """Means of the slices within each new one, as far as the scan reaches."""
    step, count = mm / ct.grid.spacing[0], len(ct.voxels)
    centers = (count - 1) / 2 + step * (np.arange(new := max(1, round(count / step))) - (new - 1) / 2)
    shares = np.clip((step + 1) / 2 - np.abs(np.arange(count) - centers[:, None]), 0, 1)
    affine = ct.affine @ np.diag([step, 1, 1, 1])
    affine[:3, 3] = ct.grid.to_lps([centers[0], 0, 0])
    return Volume(np.tensordot(shares / shares.sum(1, keepdims=True), ct.voxels, 1), affine)


def with_pixels(ct, mm):
    steps = np.array([1, *(mm / ct.grid.spacing[1:])])
    shape = tuple(((np.array(ct.voxels.shape) - 1) // steps + 1).astype(int))
    smooth = ndimage.gaussian_filter(ct.voxels.astype(float), np.sqrt(np.maximum(steps**2 - 1, 0) / 12))
    return Volume(smooth, ct.affine).resampled(Grid(shape, ct.affine @ np.diag([*steps, 1])), AIR_HU)


def with_noise(ct, hu):
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=ct.voxels.shape), (0, 0.5, 0.5))
    return Volume(ct.voxels + hu / noise.std() * noise, ct.affine)


def with_kernel(ct, sharpening):
    hu = ct.voxels.astype(float)
    return Volume(hu + sharpening * (hu - ndimage.gaussian_filter(hu, (0, 1, 1))), ct.affine)


SCANNERS = {
    "as scanned": lambda ct: ct,
    "3 mm slices": partial(with_slices, mm=3),
    "5 mm slices": partial(with_slices, mm=5),
    "0.5 mm pixels": partial(with_pixels, mm=0.5),
    "1 mm pixels": partial(with_pixels, mm=1),
    "50 HU more noise": partial(with_noise, hu=50),
    "100 HU more noise": partial(with_noise, hu=100),
    "sharper kernel": partial(with_kernel, sharpening=1),
}
