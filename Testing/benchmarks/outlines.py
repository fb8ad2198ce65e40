"""One-click outlines against a manifest's masks. From Testing/: python -m benchmarks.outlines MANIFEST"""

import sys
from pathlib import Path

import numpy as np

from benchmarks.scanners import SCANNERS
from NoduleClassifierLib import Point, classify, read_ct
from NoduleClassifierLib.core.measurements import dice
from NoduleClassifierLib.datasets.manifest import read_manifest
from NoduleClassifierLib.evaluation.tables import markdown_table
from NoduleClassifierLib.imaging.mark_files import read_marks


def read_row(row):
    """The CT, the click and the readers' mask."""
    (mask,) = read_marks(row.path("mask"))
    return read_ct(row.path("image")), Point(tuple(map(row.number, "xyz"))), mask


def overlap(finding, mask, ct):
    """Dice on the CT's grid. A click that finds no nodule counts as 0."""
    if finding.outline is None:
        return 0.0
    return dice(finding.outline.mask_on(ct.grid).voxels, mask.volume.mask_on(ct.grid).voxels)


def click_dice(row, scanner=SCANNERS["as scanned"]):
    ct, click, mask = read_row(row)
    return overlap(classify(scanner(ct), click).findings[0], mask, ct)


if __name__ == "__main__":
    rows, lines = read_manifest(Path(sys.argv[1])), []
    several = np.array([len(row.truth().ratings) >= 3 for row in rows])
    for name, scanner in SCANNERS.items():
        scores = np.array([click_dice(row, scanner) for row in rows])
        lines.append([name, f"{scores.mean():.3f}", f"{scores[several].mean():.3f}", str(sum(scores == 0))])
    print(markdown_table(["Scan", f"Dice, all {len(rows)}", f"3+ readers ({sum(several)})", "Missed"], lines))
