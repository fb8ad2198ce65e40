"""Scans of chosen sizes, made from LIDC-IDRI-0007, with round nodules of known size added to its lungs."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage

from dicom_files import ct_slices, save
from NoduleClassifierLib import Point, Volume, read_ct
from NoduleClassifierLib.core.volume import Grid
from support import DATA, read_csv, unpack_patient

SLICE_MM = {130: 2.5, 300: 1.0, 1300: 0.5}  # by the number of slices; the last is as long as a trunk
DIAMETERS_MM = (35, 4, *np.linspace(5, 20, 28))


@dataclass(frozen=True)
class Scan:
    folder: Path
    clicks: list[Point]
    plain_folder: Path | None  # without the added nodules

    @property
    def marks(self):
        return {"4 mm": self.clicks[1:2], "35 mm": self.clicks[:1], "30 nodules": self.clicks}


def write_scans(scratch):
    real = read_ct(unpack_patient(DATA, scratch / "patient", "0007"))
    clicks, scans = _clear_places(real), {}
    for count, mm in SLICE_MM.items():
        grid = Grid.axial((count, *real.voxels.shape[1:]), (mm, *real.grid.spacing[1:]), real.affine[:3, 3])
        places = np.arange(count) * mm / real.grid.spacing[0] % (len(real.voxels) - 1)
        ct = Volume(np.empty(grid.shape, np.int16), grid.affine)
        for plane, k, share in zip(ct.voxels, places.astype(int), places % 1, strict=True):
            plane[...] = (1 - share) * real.voxels[k] + share * real.voxels[k + 1]
        plain = save(ct_slices(ct, signed=True), scratch / f"{count}-plain") if count < 1000 else None
        for click, diameter in zip(clicks, DIAMETERS_MM, strict=True):
            part = ct.crop(grid.region(click.position, diameter))
            depth_mm = diameter / 2 - np.linalg.norm(part.grid.positions() - click.position, axis=-1)
            part.voxels[...] = part.voxels + (30 - part.voxels) * (0.5 + depth_mm / 1.5).clip(0, 1)
        scans[count] = Scan(save(ct_slices(ct, signed=True), scratch / f"{count}-slices"), clicks, plain)
    return scans


def write_manifest(path, rows):
    """The first rows of the stacks, with their clicks."""
    lines = ["nodule_id,patient_id,image,mask,x,y,z,malignancy"]
    for row in read_csv(DATA / "stacks" / "manifest.csv")[:rows]:
        row |= {name: str(DATA / "stacks" / row[name]) for name in ("image", "mask")}
        lines.append(",".join(row[name] for name in lines[0].split(",")))
    path.write_text("\n".join(lines))
    return path


def _clear_places(ct):
    """One after another, each as deep in the lungs as there is room."""
    coarse = Volume(ct.voxels[:128, ::4, ::4], ct.affine @ np.diag([1, 4, 4, 1]))
    smooth = ndimage.median_filter(coarse.voxels, 3)
    lung = ndimage.binary_fill_holes(smooth > -500, axes=(1, 2)) & (smooth < -500)
    room, positions = ndimage.distance_transform_edt(lung, coarse.grid.spacing), coarse.grid.positions()
    clicks = []
    for diameter in DIAMETERS_MM:
        center = positions[np.unravel_index(room.argmax(), room.shape)]
        room = np.minimum(room, np.linalg.norm(positions - center, axis=-1) - diameter / 2 - 10)
        clicks.append(Point(tuple(center.tolist())))
    return clicks
