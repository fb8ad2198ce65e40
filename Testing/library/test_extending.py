"""A new architecture, added as docs/architecture.md says, and several models made into one."""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy.special import logit

from NoduleClassifierLib import Mask, Volume, classify
from NoduleClassifierLib.inference.model_card import ModelCard
from NoduleClassifierLib.training import architectures
from support import ROOT, drawn_masks, read_csv


def test_the_architecture_on_the_page_trains_and_classifies(cli, prepared, phantom, tmp_path, monkeypatch):
    network, line = re.findall(
        r"```python\n(.*?)```", Path(ROOT, "docs", "architecture.md").read_text(), re.S
    )
    names = dict(vars(architectures))
    exec(network, names)
    for name, architecture in eval(f"{{{line}}}", names).items():
        monkeypatch.setitem(architectures.ARCHITECTURES, name, architecture)
    assert cli("train", prepared.folder, "--model", name, "--out", tmp_path).code == 0
    large, small, _ = classify(phantom, *drawn_masks(phantom), model=tmp_path).findings
    assert large.slices and large.probability > small.probability


def test_a_combined_model_takes_the_mean_of_its_members_logits(cli, phantom, tmp_path):
    assert cli("combine", "tmme", "mvcnn", "--out", tmp_path).code == 0
    both, *alone = (
        classify(phantom, drawn_masks(phantom)[1], model=model).findings[0]
        for model in (tmp_path, "tmme", "mvcnn")
    )
    assert logit(both.probability) == pytest.approx(
        np.mean([logit(found.probability) for found in alone]), abs=1e-3
    )
    assert logit(both.probability) == pytest.approx(
        np.mean([logit(score.probability) for score in both.slices]), abs=1e-3
    )
    assert list(both.votes) == ["oa", "hvv", "hs", "mvcnn-inception1"]


def test_runs_on_the_same_folds_get_figures_and_fold_models_together(cli, cohort, tmp_path):
    for name in ("features", "mvcnn-softmax-1view"):
        assert (
            cli(
                "train",
                cohort.folder,
                "--model",
                name,
                "--epochs",
                6,
                "--keep-folds",
                "--out",
                tmp_path / name,
            ).code
            == 0
        )
    combined = cli("combine", *sorted(tmp_path.iterdir()), "--out", (out := tmp_path / "both"))
    assert "diameter alone 1.000 (out of fold, 3 folds" in combined.out
    row, nodule = read_csv(out / "out-of-fold.csv")[0], cohort.load(cohort.records[0])
    (finding,) = classify(
        Volume(nodule.hu, nodule.affine), Mask(nodule.outline), model=out / "folds" / "fold-0"
    ).findings
    assert (row["nodule_id"], finding.probability) == (
        "n0",
        pytest.approx(float(row["probability"]), abs=0.01),
    )
    assert cli("combine", *out.glob("folds/*"), "--out", tmp_path / "folds").code == 0
    assert (len(ModelCard.read(tmp_path / "folds").networks), cli("evaluate", out).code) == (6, 0)
