"""Follow-up on simulated pairs of scans: are nodules found again, and is growth called only where it is?

From Testing/: python -m benchmarks.follow_up cubes SURROUNDINGS_MANIFEST FOLD... or scans SCANS
"""

import math
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.scanners import with_slices
from NoduleClassifierLib import InputError, Point, assess, classify, read_ct
from NoduleClassifierLib.core.characteristics import SCALES
from NoduleClassifierLib.datasets.manifest import read_manifest
from NoduleClassifierLib.datasets.whole_scans import rows_of_scans
from NoduleClassifierLib.evaluation.tables import markdown_table
from NoduleClassifierLib.follow_up.registration import match_lungs
from NoduleClassifierLib.processes import core_count, in_processes
from scan_pairs import Motion, later_scan, with_nodule_scaled, without_nodule
from support import DATA

SIZES_MM, SLICES_MM = ((0, 6), (6, 10), (10, math.inf)), ((0, 1.5), (1.5, 3.1), (3.1, 6))


def follow(earlier, earlier_ct, ct, motion):
    """A record for each of the earlier nodules."""
    try:
        case = classify(ct, earlier=earlier, earlier_ct=earlier_ct, days=365)
    except InputError:
        return [{"match": "refused", "verdict": None, "is_elsewhere": False} for _ in earlier.findings]
    records = []
    for then, now, nodule in zip(earlier.findings, case.findings, assess(case).nodules, strict=True):
        growth, place = nodule and nodule.growth, motion.forward(then.position)
        records.append(
            {
                "match": str(now.match) if ct.grid.contains(place) else f"outside, {now.match}",
                "is_elsewhere": now.match == "found again"
                and math.dist(now.position, place) > max(then.size.long_axis_mm / 2, 3),
                "verdict": growth and str(growth.verdict),
                "change": growth and math.log1p(growth.volume_change),
                "diameter_change": growth and growth.diameter_change_mm,
                "diameter": then.size.mean_diameter_mm,
                "volume": then.size.volume_mm3,
                "slice_mm": max(ct.grid.spacing[0], earlier_ct.grid.spacing[0]),
            }
        )
    return records


def pairs_of_a_cube(row):
    """Unchanged and doubled, each at one of four combinations of slices; and for every third, gone."""
    ct, random, records = read_ct(row.path("image")).axial(), np.random.default_rng(row.line), []
    texture = SCALES["texture"].word_of(row.truth().characteristics["texture"])
    for kind in ("unchanged", "unchanged", "doubled", *(["gone"] if row.line % 3 == 0 else [])):
        then_mm, now_mm = [(None, None), (None, 5), (5, None), (5, 5), (2.5, 2.5), (None, None)][
            random.integers(6)
        ]
        before = with_slices(ct, then_mm) if then_mm and then_mm > ct.grid.spacing[0] else ct
        earlier = classify(before, Point(row.position(), confirmed=True))
        if not (size := earlier.findings[0].size) or size.lower_bound:
            continue
        center, radius = earlier.findings[0].position, size.long_axis_mm / 2
        changed = {
            "unchanged": lambda: ct,
            "doubled": lambda center=center, radius=radius: with_nodule_scaled(ct, center, radius, 2),
            "gone": lambda center=center, radius=radius: without_nodule(ct, center, radius, random),
        }[kind]()
        motion = Motion.random(ct, random, shift_mm=4, breath_mm=3, ripple_mm=0.5)
        later = later_scan(changed, motion, random, slice_mm=now_mm, noise_hu=random.uniform(10, 50))
        (record,) = follow(earlier, before, later, motion)
        records.append(
            record
            | {
                "kind": kind,
                "name": row.nodule_id,
                "is_solid": texture == "solid",
                "is_unlike": then_mm != now_mm,
            }
        )
    return records


def pairs_of_a_scan(row):
    ct, random, records = read_ct(row.path("image")).axial(), np.random.default_rng(row.line), []
    marks = [Point(found.position, confirmed=True) for found in row.findings() if found.diameter_mm]
    earlier = classify(ct, *marks)
    earlier = classify(
        ct,
        *(
            mark
            for mark, found in zip(marks, earlier.findings, strict=True)
            if found.size and not found.same_as
        ),
    )
    for options in ({}, {"slice_mm": 5, "kept": (0.3, 0.9), "noise_hu": 50}):
        motion = Motion.random(ct, random)
        records += follow(earlier, ct, later_scan(ct, motion, random, order=1, **options), motion)
    return [record | {"kind": "unchanged", "name": row.nodule_id} for record in records]


def summarise(records):
    for kind in dict.fromkeys(record["kind"] for record in records):
        chosen = [record for record in records if record["kind"] == kind]
        print(
            kind,
            len(chosen),
            *(dict(Counter(record[key] for record in chosen)) for key in ("match", "verdict")),
        )
    print("paired with something else:", [record["name"] for record in records if record["is_elsewhere"]])
    unchanged = [record for record in records if record["kind"] == "unchanged" and record["verdict"]]
    print(
        "unchanged, called grown:", [record["name"] for record in unchanged if record["verdict"] == "grown"]
    )
    doubled = [
        record
        for record in records
        if record["kind"] == "doubled" and record["is_solid"] and record.get("diameter", 6) >= 6
    ]
    for low, high in SLICES_MM:
        print(
            f"solid from 6 mm, doubled, slices to {high}:",
            dict(Counter(record["verdict"] for record in doubled if low < record.get("slice_mm", 1) <= high)),
        )

    def spread(size, slices):
        chosen = [
            record
            for record in unchanged
            if size[0] <= record["diameter"] < size[1] and slices[0] < record["slice_mm"] <= slices[1]
        ]
        if not chosen:
            return ""
        volume, diameter = np.percentile(
            np.abs([(record["change"], record["diameter_change"]) for record in chosen]), 95, axis=0
        )
        return f"{math.expm1(volume):.0%}, {diameter:.1f} mm ({len(chosen)})"

    lines = [
        [f"{size[0]} to {size[1]} mm", *(spread(size, slices) for slices in SLICES_MM)] for size in SIZES_MM
    ]
    print(markdown_table(["95% of changes", *(f"slices to {high} mm" for _, high in SLICES_MM)], lines))


def cube_records(manifest, *folds):
    rows = [row for row in read_manifest(Path(manifest)) if row.text("fold") in folds]
    return [record for _, records in in_processes(pairs_of_a_cube, rows, core_count()) for record in records]


def scan_records(folder):
    rows = rows_of_scans(DATA / "whole-scan-marks.csv", Path(folder))
    rows = [row for row in rows if any(found.is_nodule for found in row.findings())]
    scans = [read_ct(row.path("image")) for row in rows]
    start = time.perf_counter()
    shares = [match_lungs(*pair)[1] for pair in zip(scans, scans[1:] + scans[:1], strict=True)]
    print(
        f"other patients: {np.round(shares, 2)} of the landmarks, in "
        f"{(time.perf_counter() - start) / len(scans):.1f} s each"
    )
    return [record for _, records in in_processes(pairs_of_a_scan, rows, core_count()) for record in records]


if __name__ == "__main__":
    summarise({"cubes": cube_records, "scans": scan_records}[sys.argv[1]](*sys.argv[2:]))
