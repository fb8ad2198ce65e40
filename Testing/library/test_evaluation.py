import json
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn import metrics

from NoduleClassifierLib import read_ct
from NoduleClassifierLib.core.characteristics import SCALES, Agreement
from NoduleClassifierLib.evaluation.agreement import beating_a_constant
from NoduleClassifierLib.evaluation.calibration import choose_threshold, fit_calibration
from NoduleClassifierLib.evaluation.metrics import estimate
from NoduleClassifierLib.evaluation.predictions import Prediction, Subject
from NoduleClassifierLib.imaging.volume_files import write_volume
from NoduleClassifierLib.inference.model_card import Decision
from NoduleClassifierLib.studies.leak import error_from_angle
from shapes import edited, reoriented
from support import read_csv

SCORED = st.lists(
    st.tuples(st.integers(0, 1), st.sampled_from([n / 16 for n in range(17)])), max_size=30
).map(lambda pairs: [(0, 0.3), (1, 0.6), *pairs])


def predictions(pairs, copies=1, repeat=0):
    return [
        Prediction.of(
            Subject(f"{n}-{copy}", f"p{n}", label, 1, 5.0),
            np.array([1 - score, score]),
            Decision(0.45, 8, 1),
            repeat=repeat,
        )
        for n, (label, score) in enumerate(pairs)
        for copy in range(copies)
    ]


@given(SCORED)
def test_figures_agree_with_scikit_learn(pairs):
    labels, scores = map(np.array, zip(*pairs, strict=True))
    figures = {name: one.value for name, one in estimate(predictions(pairs), resamples=100).items()}
    assert figures == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(labels, scores > 0.45),
            "error": metrics.zero_one_loss(labels, scores > 0.45),
            "sensitivity": metrics.recall_score(labels, scores > 0.45),
            "specificity": metrics.recall_score(labels, scores > 0.45, pos_label=0),
            "auc": metrics.roc_auc_score(labels, scores),
            "fold_auc": metrics.roc_auc_score(labels, scores),
        }
    )


def test_offsets_between_folds_do_not_lower_the_auc_in_folds():
    folds = [[(0, 0.1), (1, 0.2), (1, 0.3)], [(0, 0.7), (0, 0.8), (1, 0.9), (1, 0.75)], [(0, 0.95)]]
    scored = [replace(one, fold=fold) for fold, pairs in enumerate(folds) for one in predictions(pairs)]
    figures = estimate(scored, resamples=100)
    assert (figures["auc"].value, figures["fold_auc"].value) == pytest.approx((7 / 16, 5 / 6))


def test_intervals_count_patients_not_nodules_or_repeats():
    pairs = [(n % 2, float(n % 2 if n % 5 else 1 - n % 2)) for n in range(100)]
    once = estimate(predictions(pairs))["accuracy"]
    assert (once.low, once.value, once.high) == pytest.approx((0.8 - 0.078, 0.8, 0.8 + 0.078), abs=0.011)
    assert estimate(predictions(pairs, copies=4) + predictions(pairs, repeat=1))["accuracy"] == once
    assert estimate(predictions([(0, 0.1), (0, 0.9)]))["auc"] is None


@given(SCORED)
def test_no_threshold_is_more_accurate_than_the_chosen_one(pairs):
    labels, scores = map(np.array, zip(*pairs, strict=True))
    chosen = choose_threshold(scores, labels > 0, 0.5)
    assert ((scores >= chosen) == labels).sum() == max(((scores >= t) == labels).sum() for t in [*scores, 2])


def test_calibration_finds_the_scale_and_bias():
    random = np.random.default_rng(0)
    logits = random.normal(size=(20_000, 3))
    labels = random.multinomial(1, softmax(2.5 * logits + [0, -1, 0.5], axis=1)).argmax(1)
    calibration = fit_calibration(logits, labels)
    assert [calibration.scale, *calibration.bias] == pytest.approx([2.5, 0, -1, 0.5], abs=0.08)


def test_a_run_is_evaluated(cli, cohort, tmp_path):
    options = "--model", "mvcnn-softmax", "--labels", "diagnosis3", "--repeats", 2, "--validation", 0.4
    assert cli("train", cohort.folder, *options, "--out", tmp_path / "run").code == 0
    result = cli("evaluate", tmp_path / "run", "--out", tmp_path / "report")
    assert result.code == 0
    assert "2 x 3 folds" in result.out
    assert "24 benign, 12 primary, 12 metastatic" in result.out
    figures, rows = (
        json.loads((tmp_path / "report" / "figures.json").read_text()),
        read_csv(tmp_path / "report" / "predictions.csv"),
    )
    right = sum(row["label"] == row["predicted"] for row in rows)
    assert (len(rows), np.trace(figures["confusion"])) == (96, right)
    assert figures["groups"]["all"]["model"]["accuracy"]["value"] == pytest.approx(right / 96)
    assert figures["groups"]["all"]["diameter"]["auc"]["value"] == 1
    assert (tmp_path / "report" / "curves.png").read_bytes().startswith(b"\x89PNG")
    assert "--overwrite" in cli("evaluate", tmp_path / "run", "--out", tmp_path / "report").err


def test_a_model_is_evaluated_on_patients_it_has_not_seen(cli, manifest, tmp_path):
    mixed = edited(manifest, "mixed.csv", ",p0,", ",lidc-idri-0003,")
    result = cli("evaluate", "mvcnn", mixed, "--out", tmp_path)
    assert (result.code, result.err.count("has learned from its patient")) == (1, 2)
    assert "5 benign, 5 malignant" in result.out
    cli("batch", mixed, "--model", "mvcnn", "--out", tmp_path / "batch.csv")
    expected = [float(row["probability"]) for row in read_csv(tmp_path / "batch.csv")[2:]]
    assert [float(row["probability"]) for row in read_csv(tmp_path / "predictions.csv")] == pytest.approx(
        expected
    )
    assert "2 nodules NOT INDEPENDENT" in cli("evaluate", "mvcnn", mixed, "--include-seen").out
    assert "two classes" in cli("evaluate", "mvcnn", mixed, "--labels", "diagnosis3").err


def test_the_angle_alone_nearly_gives_the_papers_errors():
    assert error_from_angle([186, 590]) == pytest.approx(0.0512, abs=1e-4)
    assert error_from_angle([186, 169, 421]) == pytest.approx(0.1038, abs=1e-4)


def test_only_characteristics_that_beat_a_constant_guess_are_kept():
    ratings = np.array([1] * 30 + [5] * 10)
    names = ("texture", "spiculation", "lobulation")
    subjects = [
        Subject("n", "p", 0, 1, 5, {name: SCALES[name].word_of([rating]) for name in names})
        for rating in ratings
    ]
    by_luck = np.where(np.arange(40) < 38, 1, 5)
    predicted = np.stack([ratings, np.ones(40, int), by_luck, ratings, ratings], axis=1)
    assert beating_a_constant(list(zip(subjects, np.eye(6)[predicted - 1].tolist(), strict=True))) == {
        "texture": Agreement(1.0, 0.75)
    }


def test_a_training_patient_is_recognised_under_any_name(cli, manifest, prepared, tmp_path):
    """One by the spelling of the ID, one by its scan in another format, and one by a crop of a nodule."""
    assert (
        cli("train", prepared.folder, "--model", "features", "--only-fold", 2, "--out", tmp_path / "m").code
        == 0
    )
    ct, crop = read_ct(manifest.with_name("2.nii")), np.s_[1:14, 5:70, 9:66]
    write_volume(reoriented(ct, (1, 2, 0), (True, False, True)), tmp_path / "turned.nrrd")
    write_volume(read_ct(manifest.with_name("5.nii")).crop(crop), tmp_path / "cropped.nii")
    images = {"P-000": 10, "a": "turned.nrrd", "b": "cropped.nii", "c": 8, "d": 9}
    rows = [
        f"{n},{patient},{n % 2},{image if isinstance(image, str) else manifest.with_name(f'{image}.nii')},"
        f"{manifest.with_name(f'{mask}-mask.nii')}"
        for n, ((patient, image), mask) in enumerate(zip(images.items(), (10, 2, 5, 8, 9), strict=True))
    ]
    (tmp_path / "new.csv").write_text("\n".join(["nodule_id,patient_id,label,image,mask", *rows]))
    result = cli("evaluate", tmp_path / "m", tmp_path / "new.csv")
    assert re.findall(r"Left out '(.)': The model has learned", result.err) == ["0", "1", "2"]
