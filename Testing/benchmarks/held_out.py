"""Scores each nodule of the stacks with a classifier that never saw its patient.

From Testing/: python -m benchmarks.held_out OUT.json FOLD_MODEL... Clicks are tried only on the patients that
the bundled segmenter has not seen either. `benchmarks.model_card` tables OUT.
"""

import json
import sys
from functools import cache, partial
from pathlib import Path

import numpy as np
from scipy import ndimage

from benchmarks.outlines import overlap, read_row
from benchmarks.scanners import SCANNERS
from NoduleClassifierLib import Point
from NoduleClassifierLib.datasets.labels import LabelRule
from NoduleClassifierLib.datasets.manifest import read_manifest
from NoduleClassifierLib.datasets.recognition import KnownPatients
from NoduleClassifierLib.inference.bundled import SEGMENTER
from NoduleClassifierLib.inference.loading import load_models
from NoduleClassifierLib.pipeline import analyse
from NoduleClassifierLib.processes import core_count, in_processes
from NoduleClassifierLib.storage.results import finding_document
from support import DATA

THIN_MM = 1.3
OTHER_CLICKS, CLICKED_AGAIN_EVERY, RESCANNED_EVERY = 2, 3, 2


@cache
def blind_to(patient, folders):
    return next(
        (folder for folder in folders if patient.casefold() not in KnownPatients.read(folder).ids), None
    )


def core_clicks(mask, count):
    """Anywhere in voxels that lie at least half as deep in the nodule as its deepest."""
    padded, random = mask.volume.padded((1, 1, 1)), np.random.default_rng(0)
    depth = ndimage.distance_transform_edt(padded.voxels, padded.grid.spacing)
    voxels = random.choice(np.argwhere(depth >= depth.max() / 2), count)
    offsets = random.uniform(-0.5, 0.5, voxels.shape) * (0, 1, 1)
    return [Point(tuple(position)) for position in padded.grid.to_lps(voxels + offsets)]


def score(number, row, folders):
    patient, (ct, click, mask) = row.text("patient_id"), read_row(row)
    models = load_models(blind_to(patient, folders))

    def answer(scan, mark):
        finding = analyse(scan, mark, models)
        return finding_document(finding) | {"dice": overlap(finding, mask, ct), "slices": None}

    decision, slice_mm = models.classifier.card.decision, ct.grid.spacing[0]
    result = {"mask": answer(ct, mask), "slice_mm": slice_mm}
    result |= {"threshold": decision.threshold, "diameter_threshold": decision.diameter_mm}
    if not blind_to(patient, (SEGMENTER,)):
        return result
    result["click"] = answer(ct, click)
    if number % CLICKED_AGAIN_EVERY == 0:
        result["other_clicks"] = [answer(ct, other) for other in core_clicks(mask, OTHER_CLICKS)]
    if number % RESCANNED_EVERY == 0 and slice_mm < THIN_MM and LabelRule().label(row.truth()) is not None:
        result["scanners"] = {name: answer(scanner(ct), click) for name, scanner in SCANNERS.items()}
    return result


def score_all(folders, numbered_rows):
    return {row.nodule_id: score(number, row, folders) for number, row in numbered_rows}


if __name__ == "__main__":
    out, *folders = map(Path, sys.argv[1:])
    rows, results = list(enumerate(read_manifest(DATA / "stacks" / "manifest.csv"))), {}
    folds = [[pair for pair in rows if pair[1].fold() == fold] for fold in range(10)]
    for _, scored in in_processes(partial(score_all, tuple(folders)), folds, core_count()):
        results |= scored
    out.write_text(json.dumps(results))
