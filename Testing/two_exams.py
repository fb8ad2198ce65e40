"""Patient 0003, and a simulated exam a year later: one nodule grows, one stays, one goes and one appears."""

import numpy as np

from dicom_files import ct_slices, save
from NoduleClassifierLib.core.volume import Grid, Volume
from NoduleClassifierLib.preprocessing.click_cube import resample
from scan_pairs import Motion, later_scan, with_ball, with_nodule_scaled, without_nodule

GROWS, STAYS, GOES = (-47.4, -30.2, -169.0), (73.2, 72.0, -189.0), (23.5, -47.6, -172.0)
APPEARS = (-80.0, 30.0, -190.0)


def coarse(ct):
    """With pixels of 1.2 mm and only the middle of the lungs, so that tests are quick."""
    grid = Grid.axial((56, 290, 340), (2.5, 1.2, 1.2), (*np.add(ct.grid.corners().min(0)[:2], (6, 40)), -249))
    return Volume(resample(ct.axial(), grid, -1000).round().astype(np.int16).clip(-1024), grid.affine)


def series(ct, folder, day, age):
    slices = ct_slices(Volume(ct.voxels.clip(-1024), ct.affine))
    for image in slices:
        image.update({"StudyDate": day, "PatientAge": age, "PatientSex": "F"})
    return save(slices, folder, lambda image: f"{image.InstanceNumber}.dcm")


def write_exams(ct, folder):
    """The two series, the later scan, and the motion between them."""
    random = np.random.default_rng(1)
    changed = with_ball(with_nodule_scaled(without_nodule(ct, GOES, 6, random), GROWS, 8, 2.2), APPEARS, 7)
    motion = Motion.random(ct, random, shift_mm=8, breath_mm=10)
    later = later_scan(changed, motion, random, order=1)
    return (
        series(ct, folder / "first", "20240110", "064Y"),
        series(later, folder / "second", "20250109", "065Y"),
        later,
        motion,
    )
