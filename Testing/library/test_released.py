"""What release 0.1.0 stored opens whole, and the bundled models give the numbers that are pinned here."""

import json
import shutil
from pathlib import Path

import pytest

from NoduleClassifierLib import assess, classify, find
from NoduleClassifierLib.datasets.prepared import PreparedSet
from NoduleClassifierLib.imaging.phantom import NODULES
from NoduleClassifierLib.reports.export_folder import read_case
from support import RELEASED, drawn_masks, read_csv

PINNED = json.loads(Path(__file__).with_name("pinned_outputs.json").read_text())
RELEASED_OUTPUTS = json.loads((RELEASED / "outputs.json").read_text())


def assert_probabilities(phantom, model, expected):
    for finding in classify(phantom, *drawn_masks(phantom), model=model).findings:
        found = [finding.probability, *(score.probability for score in finding.slices)]
        assert found == pytest.approx(expected[finding.name], rel=2e-3, abs=1e-5)


def assert_outlines(phantom, expected, **options):
    for finding in classify(phantom, *(nodule.click for nodule in NODULES), **options).findings:
        found = [finding.outline.voxels.sum(), finding.size.long_axis_mm, finding.size.short_axis_mm]
        assert found == pytest.approx(expected[finding.name], rel=2e-3)


def assert_holds(document, stored):
    """Every stored value is there, and later releases may have added more."""
    if isinstance(stored, dict):
        for name, value in stored.items():
            assert_holds(document[name], value)
    else:
        assert document == stored


@pytest.mark.parametrize("model", ["default", "tmme", "mvcnn"])
def test_a_bundled_classifier_gives_its_pinned_probabilities(phantom, model):
    assert_probabilities(phantom, model, PINNED[model])


def test_the_bundled_segmenter_gives_its_pinned_outlines(phantom):
    assert_outlines(phantom, PINNED["segmenter"])


def test_the_bundled_finder_gives_its_pinned_suggestions(phantom):
    found = [[*suggestion.position, suggestion.score] for suggestion in find(phantom)]
    assert found == [pytest.approx(pinned, abs=0.03) for pinned in PINNED["finder"]]


def test_a_released_model_folder_gives_its_numbers(phantom):
    assert_probabilities(phantom, RELEASED / "model", RELEASED_OUTPUTS["model"])


def test_a_released_segmenter_gives_its_outlines(phantom):
    assert_outlines(phantom, RELEASED_OUTPUTS["segmenter"], segmenter=RELEASED / "segmenter")


def test_a_released_export_opens_whole():
    stored, case = (
        json.loads((RELEASED / "export" / "results.json").read_text()),
        read_case(RELEASED / "export"),
    )
    written = json.loads(json.dumps(case.to_json()))
    assert_holds(written, {name: stored[name] for name in ("model", "patient")})
    for nodule, entry in zip(written["nodules"], stored["nodules"], strict=True):
        assert_holds(nodule, {name: entry[name] for name in entry.keys() - {"assessment", "files"}})
    assert [nodule and nodule.guideline.result for nodule in assess(case).nodules] == ["2", "1", None]


def test_a_released_run_evaluates_to_the_released_evaluation(cli, tmp_path):
    out = shutil.copytree(RELEASED / "evaluation", tmp_path / "evaluation")
    assert cli("evaluate", RELEASED / "model", "--out", out, "--overwrite").code == 0
    assert_holds(*(json.loads((one / "figures.json").read_text()) for one in (out, RELEASED / "evaluation")))
    assert read_csv(out / "predictions.csv") == read_csv(RELEASED / "evaluation" / "predictions.csv")


def test_a_released_set_opens_whole_and_fine_tunes_a_released_model(cli, tmp_path):
    data = PreparedSet.open(RELEASED / "set")
    assert [(one.patient_id, one.fold, one.truth.ratings) for one in data.records[3:5]] == [
        ("p1", 0, (4, 5)),
        ("p2", 1, (1, 2)),
    ]
    assert [data.load(record).mask.sum() > 1000 for record in data.records] == [False, True] * 4
    options = "--start-from", RELEASED / "model", "--folds", 0, "--epochs", 1
    assert cli("train", RELEASED / "set", *options, "--out", tmp_path / "tuned").code == 0
