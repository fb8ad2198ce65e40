"""Writes the manifest that the bundled segmenter and finder learn from.

From Testing/: python -m benchmarks.training_data STACKS SURROUNDINGS SCANS OUT

It joins the two sets of nodules, and adds painted lesions. LIDC-IDRI has almost no masses, and its cubes
seldom show a hilum or the heart, so the outlines of training nodules are enlarged and painted into scans
without nodules.
"""

import csv
import sys
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from NoduleClassifierLib.core.volume import LUNG_BELOW_HU, Grid, Volume
from NoduleClassifierLib.datasets.whole_scans import rows_of_scans
from NoduleClassifierLib.imaging.ct import read_ct
from NoduleClassifierLib.imaging.volume_files import write_volume
from NoduleClassifierLib.preprocessing.click_cube import resample
from support import DATA

HELD_OUT_FOLDS = {"0", "1", "2"}  # the first sets the thresholds, and the others test
HELD_OUT_PATIENTS = {
    f"LIDC-IDRI-{n:04}" for n in (3, 5, 7, 9, 12, 55, 144)
}  # those of the whole scans and cubes
SCANS_WITHOUT_NODULES = ("LIDC-IDRI-0028", "LIDC-IDRI-0295", "LIDC-IDRI-0306")
LESIONS = (
    (60, (5, 30), 1.0),
    (55, (32, 110), 2.0),
)  # for each scan: how many, their lengths, the voxels' side
COLUMNS = ("nodule_id", "patient_id", "image", "mask", "others", "confirmed", "findings")


def training_rows(folder, prefix):
    with (folder / "manifest.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            if row["fold"] not in HELD_OUT_FOLDS and row["patient_id"] not in HELD_OUT_PATIENTS:
                files = {name: folder / row[name] for name in ("image", "mask", "others") if name in row}
                yield row | files | {"nodule_id": prefix + row["nodule_id"]}


def with_voxels_of(ct, side_mm):
    shape = tuple((ct.grid.shape * ct.grid.spacing // side_mm).astype(int))
    grid = Grid.axial(shape, [side_mm] * 3, ct.affine[:3, 3])
    return Volume(resample(ct, grid, -1000), grid.affine)


def lungs_of(ct):
    """With their vessels."""
    tissue, _ = ndimage.label(ndimage.binary_opening(ct.voxels > LUNG_BELOW_HU, iterations=2))
    body = tissue == 1 + np.bincount(tissue.ravel())[1:].argmax()
    inside = np.stack(
        [ndimage.binary_fill_holes(ndimage.binary_closing(plane, iterations=2)) for plane in body]
    )
    air, _ = ndimage.label(ndimage.binary_erosion(inside & (ct.voxels < LUNG_BELOW_HU)))
    sizes = np.bincount(air.ravel())[1:]
    lungs = np.isin(air, 1 + np.flatnonzero(sizes > sizes.max() / 4))
    return ndimage.binary_erosion(ndimage.binary_dilation(lungs, iterations=4), iterations=3)


def painted(ct, lungs, shape, length_mm, random):
    """A lesion of this shape, which ends at the lung's edge. None if too little of it lies in the lung."""
    places = np.argwhere(lungs.voxels)
    center = lungs.grid.to_lps(places[random.integers(len(places))])
    part = ct.crop(ct.grid.region(center, length_mm / 2 + max(25, 0.8 * length_mm)))
    in_lung = ndimage.gaussian_filter(resample(lungs, part.grid), 1) > 0.35
    if length_mm < 30 and in_lung.mean() > 0.7:  # the cubes have plenty of open lung
        return None
    turn = np.eye(4)
    turn[:3, :3] = (
        Rotation.random(rng=random).as_matrix() * length_mm / max(shape.grid.shape * shape.grid.spacing)
    )
    turn[:3, 3] = center - turn[:3, :3] @ shape.grid.corners().mean(0)
    smooth = ndimage.gaussian_filter(
        shape.padded((3, 3, 3)).voxels.astype(np.float32), random.uniform(0.5, 1.5)
    )
    lesion = Volume(smooth, turn @ shape.padded((3, 3, 3)).affine).resampled(part.grid).voxels > 0.45
    parts, count = ndimage.label(ndimage.binary_opening(lesion & in_lung))
    if not count or (mask := parts == 1 + np.bincount(parts.ravel())[1:].argmax()).sum() < 0.6 * lesion.sum():
        return None
    texture = ndimage.gaussian_filter(random.normal(size=mask.shape), 2.5) * random.uniform(50, 350)
    tissue = random.uniform(5, 70) + texture + random.normal(size=mask.shape) * random.uniform(5, 20)
    share = ndimage.gaussian_filter((mask | (lesion & (part.voxels > -750))).astype(np.float32), 0.6)
    share = np.where(mask | (part.voxels < -150), np.maximum(share, ndimage.binary_erosion(mask)), 0)
    hu = (8 * np.rint((part.voxels + share * (tissue - part.voxels)) / 8)).astype(np.int16)  # as the cubes'
    return Volume(hu, part.affine), Volume(mask.astype(np.uint8), part.affine)


def painted_rows(scans, shapes, out):
    random = np.random.default_rng(0)
    for patient in SCANS_WITHOUT_NODULES:
        ct = read_ct(scans / patient).axial()
        ct = Volume(ct.voxels.clip(-1024), ct.affine)
        coarse = with_voxels_of(ct, 2.0)
        lungs = Volume(lungs_of(coarse), coarse.affine)
        for count, lengths, side_mm in LESIONS:
            scan = with_voxels_of(ct, side_mm)
            for n in range(count):
                lesion = None
                while lesion is None:
                    shape = read_ct(shapes[random.integers(len(shapes))]).trimmed()
                    lesion = painted(scan, lungs, shape, np.exp(random.uniform(*np.log(lengths))), random)
                name = f"painted-{patient[-4:]}-{side_mm:g}-{n}"
                files = {"image": out / f"{name}.nii", "mask": out / f"{name}-mask.nii.gz"}
                for volume, file in zip(lesion, files.values(), strict=True):
                    write_volume(volume, file)
                yield {"nodule_id": name, "patient_id": patient, **files}


def scan_rows(scans):
    """Only the finder learns from these."""
    for row in rows_of_scans(DATA / "whole-scan-marks.csv", scans):
        if row.nodule_id in SCANS_WITHOUT_NODULES:
            yield row.cells


def main(stacks, surroundings, scans, out):
    out.mkdir(parents=True, exist_ok=True)
    cubes = list(training_rows(surroundings, "cube-"))
    shapes = [row["mask"] for row in cubes if float(row["diameter_mm"]) > 14]
    with (out / "manifest.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS, extrasaction="ignore")
        writer.writeheader()
        for row in (
            *cubes,
            *training_rows(stacks, "stack-"),
            *painted_rows(scans, shapes, out),
            *scan_rows(scans),
        ):
            writer.writerow(row | {"confirmed": "yes"})


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
