"""How often a click beside any nodule gets no probability. From Testing/: python -m benchmarks.misses"""

import tempfile
from pathlib import Path

import numpy as np
from scipy import ndimage

from NoduleClassifierLib import Point, classify, read_ct
from NoduleClassifierLib.evaluation.tables import markdown_table
from support import DATA, read_csv, unpack_patient

CLICKS = 100


def places(ct):
    """By kind. Soft tissue lies within 15 mm of a lung, since it is easy to refuse farther out."""

    def over(combine, values, mm):
        return combine(values, 2 * np.rint(mm / ct.grid.spacing).astype(int) + 1)

    hu = ct.voxels
    in_body = ndimage.binary_fill_holes(hu > -500, axes=(1, 2))
    lung = in_body & (hu < -600) if len(hu[0]) == 512 else hu < -600  # a crop holds no outside air
    among_lung = over(ndimage.uniform_filter, lung.astype(np.float32), 6) > 0.55
    near_lung = over(ndimage.maximum_filter, among_lung, 15)
    return {
        "clear lung": over(ndimage.minimum_filter, lung, 2.5),
        "chest wall or mediastinum": near_lung & (over(ndimage.minimum_filter, hu, 2.5) > -300),
        "vessel": among_lung & (hu > -200),
    }


def refused(ct, nodules=(), clicks=CLICKS):
    """The share for each kind of place. `nodules` are the manifest's rows of this scan."""
    shares = {}
    for kind, allowed in places(ct).items():
        positions = ct.grid.to_lps(np.random.default_rng(0).choice(np.argwhere(allowed), 5 * clicks))
        for row in nodules:
            distances = np.linalg.norm(positions - [float(row[axis]) for axis in "xyz"], axis=1)
            positions = positions[distances > float(row["diameter_mm"]) + 3]
        findings = classify(ct, *(Point(tuple(position)) for position in positions[:clicks])).findings
        shares[kind] = np.mean([finding.probability is None for finding in findings])
    return shares


if __name__ == "__main__":
    results = {"0.625 mm, no nodule": refused(read_ct(DATA / "thin-lung.nii.gz"))}
    for number in ("0003", "0007"):
        nodules = [row for row in read_csv(DATA / "cubes" / "manifest.csv") if number in row["patient_id"]]
        with tempfile.TemporaryDirectory() as folder:
            ct = read_ct(unpack_patient(DATA, Path(folder), number))
        results[f"2.5 mm, patient {number}"] = refused(ct, nodules)
    lines = [[scan, *(f"{share:.0%}" for share in shares.values())] for scan, shares in results.items()]
    print(markdown_table([f"No probability, of {CLICKS}", *next(iter(results.values()))], lines))
