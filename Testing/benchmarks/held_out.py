"""Scores each nodule of the stacks with a classifier and a segmenter that never saw its patient.

From Testing/: python -m benchmarks.held_out OUT.json MODEL_FOLDER...
The folders are those of single folds, classifiers and segmenters alike. `benchmarks.model_card` tables OUT.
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
from NoduleClassifierLib.inference.loading import load_classifier, load_segmenter
from NoduleClassifierLib.inference.model_card import ModelCard, read_patients
from NoduleClassifierLib.pipeline import analyse
from NoduleClassifierLib.processes import core_count, in_processes
from support import DATA

THIN_MM = 1.3
OTHER_CLICKS, CLICKED_AGAIN_EVERY, RESCANNED_EVERY = 2, 5, 3


@cache
def models_blind_to(patient, folders):
    blind = [folder for folder in folders if patient.casefold() not in read_patients(folder)]
    (classifier,) = (folder for folder in blind if ModelCard.read(folder).decision)
    (segmenter,) = set(blind) - {classifier}
    return classifier, segmenter


def core_clicks(mask, count):
    """Anywhere in voxels that lie at least half as deep in the nodule as its deepest."""
    padded, random = mask.volume.padded((1, 1, 1)), np.random.default_rng(0)
    depth = ndimage.distance_transform_edt(padded.voxels, padded.grid.spacing)
    voxels = random.choice(np.argwhere(depth >= depth.max() / 2), count)
    offsets = random.uniform(-0.5, 0.5, voxels.shape) * (0, 1, 1)
    return [Point(tuple(position)) for position in padded.grid.to_lps(voxels + offsets)]


def score(number, row, folders):
    folder, segmenter = models_blind_to(row.text("patient_id"), folders)
    classifier, (ct, click, mask) = load_classifier(folder), read_row(row)
    run = partial(analyse, classifier=classifier, segmenter=load_segmenter(segmenter))

    def answer(scan, roi):
        finding = run(scan, roi)
        return finding.to_json() | {"dice": overlap(finding, mask, ct), "slices": None}

    decision, slice_mm = classifier.card.decision, ct.grid.spacing[0]
    result = {"mask": answer(ct, mask), "click": answer(ct, click), "slice_mm": slice_mm}
    result |= {"threshold": decision.threshold, "diameter_threshold": decision.diameter_mm}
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
    folds = [[own for own in rows if own[1].fold() == fold] for fold in range(10)]
    for _, scored in in_processes(partial(score_all, tuple(folders)), folds, core_count()):
        results |= scored
    out.write_text(json.dumps(results))
