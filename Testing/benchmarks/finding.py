"""The finder on patients that it has not learned from: sensitivity on cubes, and false marks on whole scans.

From Testing/: python -m benchmarks.finding SURROUNDINGS_MANIFEST SCANS FOLD...
"""

import math
import sys
from pathlib import Path

import numpy as np

from benchmarks.training_data import SCANS_WITHOUT_NODULES
from NoduleClassifierLib import find, read_ct
from NoduleClassifierLib.core.characteristics import SCALES
from NoduleClassifierLib.core.scan_marks import KnownFinding
from NoduleClassifierLib.datasets.manifest import read_manifest
from NoduleClassifierLib.datasets.whole_scans import rows_of_scans
from NoduleClassifierLib.evaluation.froc import Froc, SearchOutcome
from NoduleClassifierLib.evaluation.tables import markdown_table
from NoduleClassifierLib.inference.loading import load_finder
from NoduleClassifierLib.processes import core_count, in_processes
from support import DATA

CANCERS = {"Lung_Dx-A0001": ((40.5, 202, -209), 70), "LUNG1-002": ((-72, 14, -13.4), 116)}


def finds_in(image, **options):
    return [(found.position, found.score) for found in find(image, min_score=0, **options)]


def search_cube(row):
    """A find counts within half of the nodule's mean diameter, as in LUNA16."""
    mask = read_ct(row.path("mask"))
    diameter = np.cbrt(np.count_nonzero(mask.voxels) * mask.grid.voxel_mm3 * 6 / np.pi)
    known = KnownFinding(tuple(mask.grid.to_lps(np.argwhere(mask.voxels).mean(0))), max(diameter, 3), True)
    return SearchOutcome.of(finds_in(row.path("image")), [known], is_whole=False)


def search_scan(row):
    return SearchOutcome.of(finds_in(row.path("image")), row.findings())


def groups(rows):
    yield "all", rows
    for low, high in ((0, 6), (6, 10), (10, 15), (15, math.inf)):
        yield f"{low} to {high} mm", [row for row in rows if low <= row.number("diameter_mm") < high]
    for word in ("solid", "part-solid", "non-solid"):
        yield (
            word,
            [
                row
                for row in rows
                if SCALES["texture"].word_of(row.truth().characteristics["texture"]) == word
            ],
        )
    for low, high in ((0, 1.3), (1.3, 2.2), (2.2, 5)):
        yield f"slices {low} to {high} mm", [row for row in rows if low < row.number("scan_slice_mm") <= high]


def main(manifest, folder, *folds):
    cubes = [row for row in read_manifest(Path(manifest)) if row.text("fold") in folds]
    scans = rows_of_scans(DATA / "whole-scan-marks.csv", Path(folder))
    scans = [row for row in scans if row.nodule_id not in (*SCANS_WITHOUT_NODULES, *CANCERS)]
    outcomes = {row.nodule_id: found for row, found in in_processes(search_cube, cubes, core_count())}
    whole = {row.nodule_id: found for row, found in in_processes(search_scan, scans, core_count())}
    default = load_finder().settings.min_score
    print(
        Froc(
            [*outcomes.values(), *(SearchOutcome([], scan.false_scores) for scan in whole.values())]
        ).describe()
    )
    lines = [
        [
            name,
            len(rows),
            f"{np.mean([outcomes[row.nodule_id].nodule_scores[0] >= default for row in rows]):.0%}",
        ]
        for name, rows in groups(cubes)
    ]
    print(markdown_table(["At the default score", "Nodules", "Found"], lines))
    print("missed:", [name for name, outcome in outcomes.items() if outcome.nodule_scores[0] < default])
    for name, scan in whole.items():
        print(
            name,
            "nodules",
            scan.nodule_scores,
            "false",
            sorted((s for s in scan.false_scores if s >= default), reverse=True),
        )
    for name, (position, diameter) in CANCERS.items():
        image = next(
            file
            for file in sorted(Path(folder, name).rglob("*.dcm"))
            if file.stat().st_size < 1e6 and "RT" not in file.name
        )
        print(name, SearchOutcome.of(finds_in(image), [KnownFinding(position, diameter, True)]))


if __name__ == "__main__":
    main(*sys.argv[1:])
