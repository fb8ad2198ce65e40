"""Times the grouping and consensus of all LIDC-IDRI annotations, and compares them with pylidc's.

python lidc.py lidc-reference.csv
"""

import csv
import sys
import time
from pathlib import Path

import numpy as np

from NoduleClassifierLib.datasets.lidc.consensus import find_nodules
from NoduleClassifierLib.datasets.lidc.database import read_scans, series_by_patient


def disagreements(reference):
    """How many nodules were found, and the reference's rows that none of them matches."""
    ours = {
        " ".join(str(annotation.id) for annotation in nodule.annotations): nodule
        for scan in read_scans(list(series_by_patient()))
        for nodule in find_nodules(scan)
    }
    with reference.open(newline="") as file:
        return len(ours), [
            row for row in csv.DictReader(file) if not agrees(ours.get(row["annotation_ids"]), row)
        ]


def agrees(nodule, row):
    if nodule is None or nodule.mask.sum() != int(row["consensus_voxels"]):
        return False
    center = np.argwhere(nodule.mask).mean(0) + nodule.corner
    expected = [float(row[column]) for column in ("slice", "row", "col", "diameter_mm")]
    same_ratings = " ".join(map(str, nodule.truth.ratings)) == row["malignancy"]
    return same_ratings and np.allclose([*center, nodule.diameter_mm], expected, rtol=0, atol=0.006)


if __name__ == "__main__":
    start = time.perf_counter()
    count, wrong = disagreements(Path(sys.argv[1]))
    print(*wrong, f"{count} nodules in {time.perf_counter() - start:.1f} s; {len(wrong)} disagree.", sep="\n")
