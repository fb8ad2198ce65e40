"""The segmenter on nodules in real surroundings, of patients that it has not learned from.

From Testing/: python -m benchmarks.outlines SURROUNDINGS_MANIFEST FOLD... Each cube is clicked, corrected
three times, clicked elsewhere in the nodule, beside it, and on a vessel.
"""

import sys
from pathlib import Path

import numpy as np
from scipy import ndimage

from benchmarks.misses import places
from NoduleClassifierLib import Point, read_ct
from NoduleClassifierLib.core.measurements import dice
from NoduleClassifierLib.datasets.manifest import read_manifest
from NoduleClassifierLib.imaging.mark_files import read_marks
from NoduleClassifierLib.inference.loading import load_models
from NoduleClassifierLib.pipeline import analyse
from NoduleClassifierLib.processes import core_count, in_processes

BESIDE_MM = 2.5


def read_row(row):
    """The CT, the click and the readers' mask."""
    marks = read_marks(row.path("mask"))
    return (
        read_ct(row.path("image")),
        Point(row.position()),
        max(marks, key=lambda mark: mark.volume.voxels.sum()),
    )


def outlined(finding, ct):
    """On the CT's grid. Nothing, if the click was refused or doubted."""
    if finding.outline is None or finding.is_in_doubt:
        return np.zeros(ct.voxels.shape, bool)
    return finding.outline.mask_on(ct.grid).voxels


def overlap(finding, mask, ct):
    return dice(outlined(finding, ct), mask.volume.mask_on(ct.grid).voxels)


def click_dice(row):
    ct, click, mask = read_row(row)
    return overlap(analyse(ct, click, load_models()), mask, ct)


def corrected(click, found, truth, grid):
    """With one more click, in the middle of the largest error."""
    errors = [
        (side, ndimage.label(wrong)[0])
        for side, wrong in (("include", truth & ~found), ("exclude", found & ~truth))
    ]
    side, parts = max(errors, key=lambda error: np.bincount(error[1].ravel())[1:].max(initial=0))
    if not parts.any():
        return click
    largest = parts == 1 + np.bincount(parts.ravel())[1:].argmax()
    depth = ndimage.gaussian_filter(largest.astype(float), 1.5) * largest
    place = grid.to_lps(np.unravel_index(depth.argmax(), depth.shape))
    return click.changed(**{side: (*getattr(click, side), tuple(place))})


def measure_row(row, segmenter=None):
    (ct, click, mask), models = read_row(row), load_models("mvcnn", segmenter)
    truth, random = mask.volume.mask_on(ct.grid).voxels, np.random.default_rng(row.line)
    others = read_ct(row.path("others")).voxels > 0

    def outline(mark):
        return outlined(analyse(ct, mark, models), ct)

    def click_among(voxels):
        return Point(tuple(ct.grid.to_lps(random.choice(np.argwhere(voxels)) + random.uniform(-0.4, 0.4, 3))))

    first = found = outline(click)
    result = {"dice": dice(first, truth), "volume": first.sum() / truth.sum()}
    for _ in range(3):
        found = outline(click := corrected(click, found, truth, ct.grid))
    depth, distance = (ndimage.distance_transform_edt(side, ct.grid.spacing) for side in (truth, ~truth))
    volumes = first.sum(), outline(click_among(depth >= depth.max() / 2)).sum()
    beside = outline(click_among((np.abs(distance - BESIDE_MM - 0.5) < 0.3) & ~others))
    result |= {
        "corrected": dice(found, truth),
        "two clicks agree": max(volumes) <= 1.1 * min(volumes),
        "beside, something else": bool(beside.any() and not (beside & truth).any()),
        "beside, that nodule": bool((beside & truth).any()),
    }
    vessels = places(ct)["vessel"] & ~ndimage.binary_dilation(truth | others, iterations=5)
    vessels &= np.pad(np.ones(np.subtract(truth.shape, 12), bool), 6)
    if vessels.any():
        result["vessel scored"] = analyse(ct, click_among(vessels), models).probability is not None
    return result


def summary(results):
    def column(name):
        return np.array([result[name] for result in results.values() if name in result])

    lines = [
        f"{len(results)} nodules; {np.sum(column('volume') == 0)} refused or doubted",
        f"one click: Dice {column('dice').mean():.3f}, under 0.5: {np.sum(column('dice') < 0.5)}, "
        f"over five times the volume: {np.sum(column('volume') > 5)}",
        f"three corrections: Dice {column('corrected').mean():.3f}, "
        f"under 0.6: {np.sum(column('corrected') < 0.6)}",
    ]
    shares = ("two clicks agree", "beside, that nodule", "beside, something else", "vessel scored")
    lines += [f"{name}: {column(name).sum()} of {len(column(name))}" for name in shares]
    worst = sorted(results, key=lambda name: results[name]["dice"])[:10]
    return "\n".join([*lines, "worst: " + ", ".join(f"{name} {results[name]['dice']:.2f}" for name in worst)])


if __name__ == "__main__":
    chosen = [row for row in read_manifest(Path(sys.argv[1])) if row.text("fold") in sys.argv[2:]]
    print(summary({row.nodule_id: result for row, result in in_processes(measure_row, chosen, core_count())}))
