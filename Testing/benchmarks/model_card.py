"""The model card's tables. From Testing/: python -m benchmarks.model_card HELD_OUT.json"""

import json
import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.scanners import SCANNERS
from NoduleClassifierLib import NoduleFacts, PatientFacts
from NoduleClassifierLib.clinical.assessment import assess_nodule
from NoduleClassifierLib.clinical.lung_rads import lung_rads
from NoduleClassifierLib.clinical.rule_inputs import RuleInputs
from NoduleClassifierLib.core.characteristics import SCALES
from NoduleClassifierLib.core.finding import ModelInfo
from NoduleClassifierLib.datasets.labels import LabelRule, LabelSource
from NoduleClassifierLib.datasets.manifest import read_manifest
from NoduleClassifierLib.evaluation import metrics
from NoduleClassifierLib.evaluation.predictions import DIAMETER, MODEL, Prediction, Subject
from NoduleClassifierLib.evaluation.tables import figure_cells, markdown_table
from NoduleClassifierLib.inference.model_card import Decision
from NoduleClassifierLib.storage.results import case_from
from support import DATA

MEDIAN, SEVERAL = LabelRule(), LabelRule(min_readers=3)
MATCHED_WITHIN = 0.1  # of the diameter


def predictions(rows, rule=MEDIAN, answer=lambda row: RESULTS[row.nodule_id]["mask"]):
    """A nodule that gets no probability counts as 0."""
    made = []
    for row in rows:
        own, truth, chance = RESULTS[row.nodule_id], row.truth(), answer(row)["probability"] or 0.0
        subject = Subject(
            row.nodule_id, row.text("patient_id"), rule.label(truth), len(truth.ratings), size(row)
        )
        decision = Decision(own["threshold"], own["diameter_threshold"], 1)
        made.append(Prediction.of(subject, np.array([1 - chance, chance]), decision))
    return metrics.labelled(made)


def size(row):
    return row.number("diameter_mm")


def click(row):
    return RESULTS[row.nodule_id]["click"]


def clicked(rows):
    return [row for row in rows if "click" in RESULTS[row.nodule_id]]


def show(headings, lines):
    print(markdown_table(headings, [list(map(str, line)) for line in lines]), end="\n\n")


def beside_diameter(name, group, names):
    counts = "{}, {}".format(*metrics.class_counts(group, 2))
    model, diameter = (figure_cells(metrics.estimate(group, voter), names) for voter in (MODEL, DIAMETER))
    return [name, counts, *(cell for pair in zip(model, diameter, strict=True) for cell in pair)]


def headline(rows):
    scored = [row for row in clicked(rows) if click(row)["probability"] is not None]
    groups = {
        "all": predictions(rows),
        "3+ readers": predictions(rows, SEVERAL),
        "mode, ties dropped": predictions(rows, LabelRule(LabelSource.MODE)),
        "folds 3 to 9": predictions([row for row in rows if row.fold() > 2]),
        "the segmenter's unseen patients": predictions(clicked(rows)),
        "the same, from a click": predictions(clicked(rows), answer=click),
        "those that a click scores": predictions(scored),
        "the same, from the click": predictions(scored, answer=click),
    }
    show(
        ["", "Benign, malignant", "AUC", "Diameter", "Accuracy", "Diameter", "Calibration error"],
        [
            [*beside_diameter(name, group, ("auc", "accuracy")), f"{metrics.calibration_error(group):.3f}"]
            for name, group in groups.items()
        ],
    )


def subgroups(rows):
    groups = {}
    for low, high in ((0, 6), (6, 10), (10, 20), (20, 60)):
        groups[f"{low} to {high} mm"] = [row for row in rows if low <= size(row) < high]
    for word in ("solid", "part-solid", "non-solid"):
        groups[word] = [
            row for row in rows if SCALES["texture"].word_of(row.truth().characteristics["texture"]) == word
        ]
    for low, high in ((0, 0.8), (0.8, 1.3), (1.3, 2.2), (2.2, 5.1)):
        groups[f"slices {low} to {high} mm"] = [
            row for row in rows if low < RESULTS[row.nodule_id]["slice_mm"] <= high
        ]
    groups["size-matched"] = size_matched(rows)
    show(
        ["", "Benign, malignant", "AUC", "Diameter", "Dice"],
        [
            [
                *beside_diameter(name, predictions(own), ("auc",)),
                f"{mean_of(map(click, clicked(own)), 'dice'):.2f}",
            ]
            for name, own in groups.items()
        ],
    )


def size_matched(rows):
    """Each malignant nodule with the unused benign one that is nearest in diameter, if one is near."""
    benign, malignant = ([row for row in rows if MEDIAN.label(row.truth()) == label] for label in (0, 1))
    matched = []
    for row in malignant:
        gaps = np.abs(np.log([size(other) / size(row) for other in benign]))
        if gaps.min() <= MATCHED_WITHIN:
            matched += [row, benign.pop(gaps.argmin())]
    return matched


def diagnoses(rows):
    nodules, by_patient = predictions(rows, LabelRule(LabelSource.DIAGNOSIS)), defaultdict(list)
    for one in nodules:
        by_patient[one.subject.patient_id].append(one)
    patients = [
        Prediction(
            own[0].subject,
            [],
            {
                voter: max((one.answers[voter] for one in own), key=lambda answer: answer.score)
                for voter in (MODEL, DIAMETER)
            },
        )
        for own in by_patient.values()
    ]
    groups = {"a nodule": nodules, "a patient, by the worst nodule": patients}
    lines = [beside_diameter(name, group, ("auc",)) for name, group in groups.items()]
    show(["Diagnoses", "Benign, malignant", "AUC", "Diameter"], lines)


def ranges(rows):
    rows = clicked(rows)
    answers = {row.nodule_id: click(row) for row in rows if click(row)["probability"] is not None}
    scored = predictions([row for row in rows if row.nodule_id in answers], answer=click)
    ends = [
        [answers[one.subject.nodule_id][f"probability_{end}"] for end in ("low", "high")] for one in scored
    ]
    widths = np.diff(ends)[:, 0]
    wrong = np.array([one.answers[MODEL].predicted != one.subject.label for one in scored])
    lines = []
    for low, high in ((0, 0.05), (0.05, 0.15), (0.15, 0.3), (0.3, 1)):
        own = (widths >= low) & (widths < high)
        shares = wrong[own].mean(), wrong[own].sum() / wrong.sum()
        lines.append(
            [f"{100 * low:.0f} to {100 * high:.0f} points", own.sum(), *(f"{x:.0%}" for x in shares)]
        )
    show(["Width of the range", "Nodules", "Called wrongly", "Share of all errors"], lines)


def characteristics(rows):
    lines = []
    for name, scale in SCALES.items():
        said = np.array([scale.word_of(row.truth().characteristics[name]) for row in rows])
        cells = [name, f"{max(np.mean(said == word) for word in scale.words):.1%}"]
        for source in ("click", "mask"):
            found = [
                RESULTS[row.nodule_id].get(source, {}).get("characteristics", {}).get(name, {})
                for row in rows
            ]
            words = np.array([own.get("value", "") for own in found])
            cells.append(f"{np.mean((words == said)[words != '']):.1%}" if any(words) else "left out")
        recalls = {word: np.mean(words[(said == word) & (words != "")] == word) for word in scale.words}
        found = ", ".join(f"{word} {share:.0%}" for word, share in recalls.items())
        lines.append([*cells, f"{np.mean(list(recalls.values())):.1%}", found])
    show(["", "Constant guess", "From a click", "From a mask", "Balanced", "Found from a mask"], lines)


def one_reader(rows):
    """Each of four readers in turn, where that reader did not say 3."""
    calls, scores = [], defaultdict(list)
    for row in (row for row in rows if len(row.truth().ratings) == 4):
        for n, rating in enumerate(ratings := row.truth().ratings):
            if rating != 3:
                calls.append(rating > 3)
                scores["model"].append(RESULTS[row.nodule_id]["mask"]["probability"] or 0)
                scores["the other three"].append(np.delete(ratings, n).mean())
                scores["diameter"].append(size(row))
    show(
        [f"{len(calls)} calls", "AUC"],
        [[name, f"{roc_auc_score(calls, values):.3f}"] for name, values in scores.items()],
    )


def categories(rows):
    """Baseline Lung-RADS from the predicted type, against that from the readers' type."""
    patient, pairs = PatientFacts("lung-rads", baseline=True), []
    for row in rows:
        stored = {"format_version": 1, "model": vars(ModelInfo("", "", True, "", "")), "patient": {}}
        (finding,) = case_from(
            stored | {"nodules": [RESULTS[row.nodule_id]["mask"] | {"slices": []}]}
        ).findings
        if finding.probability is not None:
            finding = replace(finding, facts=NoduleFacts(benign_pattern=False))
            kind = SCALES["texture"].word_of(row.truth().characteristics["texture"])
            told = lung_rads(RuleInputs.of(finding).as_type(kind), patient).result
            pairs.append((assess_nodule(finding, patient).guideline.result, told))
    given = [ours == told for ours, told in pairs if ours]
    print(
        f"Asks about {1 - len(given) / len(pairs):.1%} of {len(pairs)}; "
        f"of the rest, {np.mean(given):.1%} agree\n"
    )


def clicks(rows):
    for source in ("mask", "click"):
        statuses = [result[source]["status"] for result in RESULTS.values() if source in result]
        print(source, {status: statuses.count(status) for status in set(statuses)})
    print(f"Dice {mean_of(map(click, clicked(rows)), 'dice'):.3f}")
    again = [[own["click"], *own["other_clicks"]] for own in RESULTS.values() if "other_clicks" in own]
    chances = np.array([[answer["probability"] for answer in own] for own in again], float)
    steady = (np.ptp(chances, axis=1) <= 0.05) | np.isnan(chances).all(axis=1)
    print(f"Within 0.05 over {chances.shape[1]} clicks: {steady.mean():.1%} of {len(chances)}\n")


def scanners(rows):
    rows, lines = [row for row in rows if "scanners" in RESULTS[row.nodule_id]], []
    for name in SCANNERS:
        answers = {row.nodule_id: RESULTS[row.nodule_id]["scanners"][name] for row in rows}
        group = predictions(rows, answer=lambda row, answers=answers: answers[row.nodule_id])
        pairs = np.array(
            [[own["probability"] for own in (answers[r.nodule_id], click(r))] for r in rows], float
        )
        moved = np.nanquantile(np.abs(np.diff(pairs)), [0.5, 0.95])
        auc, dice = metrics.estimate(group, resamples=1)["auc"].value, mean_of(answers.values(), "dice")
        refused = np.isnan(pairs[:, 0]).mean()
        lines.append([name, f"{auc:.3f}", "{:.3f}, {:.3f}".format(*moved), f"{dice:.2f}", f"{refused:.1%}"])
    print(beside_diameter("thin-slice sample", predictions(rows, answer=click), ("auc",)))
    show(["Scan", "AUC", "Probability moves: median, 95%", "Dice", "No probability"], lines)


def sizes(rows):
    lines = []
    for source in ("mask", "click"):
        answers = [(row, RESULTS[row.nodule_id][source]) for row in rows if source in RESULTS[row.nodule_id]]
        offsets = [own["long_axis_mm"] - size(row) for row, own in answers if own["long_axis_mm"]]
        lines.append([source, *(f"{mm:+.2f}" for mm in np.quantile(offsets, [0.5, 0.05, 0.95]))])
    show(["Long axis less diameter_mm", "Median", "5%", "95%"], lines)


def mean_of(answers, key):
    return np.mean([answer[key] for answer in answers])


if __name__ == "__main__":
    RESULTS = json.loads(Path(sys.argv[1]).read_text())
    for table in (
        headline,
        subgroups,
        diagnoses,
        ranges,
        characteristics,
        one_reader,
        categories,
        clicks,
        scanners,
        sizes,
    ):
        table(read_manifest(DATA / "stacks" / "manifest.csv"))
