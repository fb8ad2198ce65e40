"""Small synthetic volumes."""

import numpy as np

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
