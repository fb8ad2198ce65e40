from dataclasses import replace

import pytest

from NoduleClassifierLib.cli.evaluating import Study, StudySizeName
from NoduleClassifierLib.studies.catalog import STUDIES, run_study
from NoduleClassifierLib.studies.sizes import STUDY_SIZES
from NoduleClassifierLib.training.runs.options import Options


def rows(text):
    return [
        [cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines() if line.startswith("|")
    ]


def test_the_command_offers_every_study():
    assert (set(Study), set(StudySizeName)) == (set(STUDIES), set(STUDY_SIZES))


def test_a_study_prints_its_table_and_trains_each_network_once(cli, prepared, fits, tmp_path):
    command = "study", "branches", prepared.folder, "--out", tmp_path, "--epochs", 1, "--folds", 2
    first = cli(*command, "--pretrained", "resnet18=random")
    assert [row[0] for row in rows(first.out)[2:]] == [
        "OA alone",
        "HVV alone",
        "HS alone",
        "all three",
        "diameter alone",
    ]
    assert "ResNet-18 starts at random" in first.out
    assert (tmp_path / "branches.md").read_text().startswith(first.out)
    assert cli(*command, "--pretrained", "resnet18=random", "--pretrained", "vgg16=random").out == first.out
    assert len(fits) == 4 * 2


def test_noise_gives_the_label_away_only_when_classes_are_turned_differently(cohort, monkeypatch, tmp_path):
    small = Options(only_fold=0, size=16, changes={"epochs": 6, "batch_size": 64})
    monkeypatch.setitem(
        STUDY_SIZES, "quick", replace(STUDY_SIZES["quick"], leak=small, leak_network="mvcnn-cnn1-1view")
    )
    monkeypatch.setattr("NoduleClassifierLib.studies.leak._TURNS_BY_CLASS", {2: (12, 4), 3: (12, 4, 4)})
    headings, _, clean, _, patch_turned = rows(run_study("leak", cohort.folder, tmp_path))[:5]
    clean_auc, leaky_auc = (
        float(row[headings.index("Noise: AUC in folds")].split()[0]) for row in (clean, patch_turned)
    )
    assert clean_auc == pytest.approx(0.5, abs=0.25)
    assert leaky_auc > 0.75
