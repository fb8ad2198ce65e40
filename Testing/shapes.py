"""Small synthetic volumes."""

import numpy as np
from scipy import ndimage

from NoduleClassifierLib.core.nodule import Nodule
from NoduleClassifierLib.core.volume import Grid, Volume
from NoduleClassifierLib.imaging.volume_files import write_volume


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


def write_study(folder, patients=6):
    """A manifest of patients in three folds, each with a small benign and a large malignant ball."""
    rows = ["nodule_id,patient_id,fold,label,diagnosis,malignancy,image,mask"]
    for n in range(2 * patients):
        nodule, large = ball_nodule(5 + 12 * (n % 2) + n % 12 / 4, seed=n), n % 2
        write_volume(Volume(nodule.hu, nodule.affine), folder / f"{n}.nii")
        write_volume(Volume(nodule.mask, nodule.affine), folder / f"{n}-mask.nii")
        truth = (
            f"{large},{('benign', 'primary', 'benign', 'metastatic')[n % 4]},{'4 4 5' if large else '1 2 2'}"
        )
        rows.append(f"n{n},p{n // 2},{n // 4 % 3},{truth},{n}.nii,{n}-mask.nii")
    (folder / "manifest.csv").write_text("\n".join(rows))
    return folder / "manifest.csv"


def edited(manifest, name, old, new):
    path = manifest.with_name(name)
    path.write_text(manifest.read_text().replace(old, new))
    return path


def scanned_ellipsoid(diameters, spacing, center=(0.13, 0.21, 0.17), hu=30, degrees=0):
    """A CT of an ellipsoid of known size, with partial volume, blur and noise, and its half-filled voxels."""
    spacing, reach = np.array(spacing), np.max(diameters) / 2 + 12
    shape, parts = 2 * np.ceil(reach / spacing).astype(int) + 1, np.ceil(spacing / 0.35).astype(int)
    z, y, x = (
        (np.arange(n * part) - (n * part - 1) / 2).astype(np.float32) * step / part - offset
        for n, part, step, offset in zip(shape, parts, spacing, center[::-1], strict=True)
    )
    turned = (x + 1j * y[:, None]) * np.exp(-1j * np.radians(degrees))
    a, b, c = np.broadcast_to(diameters, 3) / 2
    fine = (turned.real / a) ** 2 + (turned.imag / b) ** 2 <= 1 - (z[:, None, None] / c) ** 2
    share = fine.reshape(np.column_stack([shape, parts]).ravel()).mean(axis=(1, 3, 5))
    seen = ndimage.gaussian_filter(-850 + (hu + 850) * share, (0, *(0.45 / spacing[1:])))
    affine = Grid.axial(tuple(shape), spacing, -(spacing * (shape - 1) / 2)[::-1]).affine
    return Volume(seen + np.random.default_rng(0).normal(0, 15, shape), affine), Volume(share >= 0.5, affine)


def rescanned(ct):
    """The same anatomy with other noise, as on another day."""
    noise = np.random.default_rng(1).integers(-6, 7, ct.voxels.shape)
    return Volume((ct.voxels + noise).astype(np.int16), ct.affine)
