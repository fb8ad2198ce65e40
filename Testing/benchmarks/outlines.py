"""Mean Dice of one-click outlines against a manifest's masks: python outlines.py MANIFEST"""

import sys
from pathlib import Path

import numpy as np

from NoduleClassifierLib import Point, classify, read_ct
from NoduleClassifierLib.core.measurements import dice
from NoduleClassifierLib.datasets.manifest import read_manifest
from NoduleClassifierLib.imaging.roi_files import read_rois


def click_dice(row):
    """A click that finds no nodule counts as 0."""
    ct = read_ct(row.path("image"))
    (finding,) = classify(ct, Point(tuple(map(row.number, "xyz")))).findings
    (truth,) = read_rois(row.path("mask"))
    if finding.outline is None:
        return 0.0
    return dice(finding.outline.mask_on(ct.grid).voxels, truth.volume.mask_on(ct.grid).voxels)


if __name__ == "__main__":
    rows = read_manifest(Path(sys.argv[1]))
    scores = np.array([click_dice(row) for row in rows])
    readers = np.array([len(row.truth().ratings) for row in rows])
    for row, score, count in zip(rows, scores, readers, strict=True):
        print(f"{row.nodule_id:10} {row.text('diameter_mm'):>6} mm  {count} readers  Dice {score:.2f}")
    for name, chosen in (("All", scores), ("3+ readers", scores[readers >= 3])):
        print(f"{name}: mean Dice {chosen.mean():.3f} over {len(chosen)} nodules, {sum(chosen == 0)} missed")
