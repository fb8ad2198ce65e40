"""The bundled classifiers at the edges of what they learned from. From Testing/: python -m benchmarks.edges

A lobulated lesion is painted deep into a lung of LIDC-IDRI-0003, and given to each model as a mask.
"""

import tempfile
from pathlib import Path

import numpy as np
from scipy import ndimage

from benchmarks.scanners import with_slices
from NoduleClassifierLib import Mask, Volume, classify, read_ct
from NoduleClassifierLib.evaluation.tables import markdown_table
from NoduleClassifierLib.inference.bundled import CLASSIFIERS
from NoduleClassifierLib.reports.text import percent
from support import DATA, unpack_patient

CENTER = (-80, 30, -190)


def painted(ct, diameter_mm, hu=35, cavity_mm=0):
    part, random = ct.crop(ct.grid.region(CENTER, 85)), np.random.default_rng(0)
    distance, spacing = np.linalg.norm(part.grid.positions() - CENTER, axis=-1), part.grid.spacing
    lobes = ndimage.gaussian_filter(random.normal(size=distance.shape), 5 / spacing)
    inside = (
        distance
        < max(diameter_mm / 2, distance.min() + 0.5) + min(1.5, diameter_mm / 20) * lobes / lobes.std()
    )
    share = ndimage.gaussian_filter(inside.astype(float), 0.7 / spacing)
    lesion = np.where(distance < cavity_mm / 2, -950, random.normal(hu, 15, share.shape))
    return Volume(part.voxels * (1 - share) + share * lesion, part.affine), Mask(Volume(inside, part.affine))


def reformatted(ct, mask):
    """As coronal slices of 3 mm."""
    coronal = with_slices(Volume(ct.voxels.swapaxes(0, 1), ct.affine[:, [1, 0, 2, 3]]), 3)
    return coronal, mask


def probes(ct):
    yield from ((f"solid, {mm} mm", painted(ct, mm)) for mm in (3.5, 12, 24, 30, 36, 45, 60))
    yield from ((f"calcified, {mm} mm", painted(ct, mm, hu=900)) for mm in (12, 36))
    yield "metal, 12 mm", painted(ct, 12, hu=3000)
    yield from ((f"enhancing to 120 HU, {mm} mm", painted(ct, mm, hu=120)) for mm in (24, 45))
    yield from ((f"cavitary, {mm} mm", painted(ct, mm, cavity_mm=0.65 * mm)) for mm in (24, 45))
    yield from ((f"coronal reformat, {mm} mm", reformatted(*painted(ct, mm))) for mm in (12, 24))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        scan, lines = read_ct(unpack_patient(DATA, Path(folder))), []
    for name, marked in probes(scan):
        findings = [classify(*marked, model=model).findings[0] for model in CLASSIFIERS]
        chances = [
            "none" if finding.probability is None else percent(finding.probability) for finding in findings
        ]
        lines.append([name, f"{findings[0].size.long_axis_mm:.0f}", *chances])
    print(markdown_table(["Lesion", "Long axis, mm", *CLASSIFIERS], lines))
