"""The bundled models on LIDC-IDRI."""

import json

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from benchmarks.misses import refused
from benchmarks.outlines import click_dice
from NoduleClassifierLib import Mask, Point, classify, read_ct
from NoduleClassifierLib.datasets.labels import LabelRule
from NoduleClassifierLib.datasets.manifest import read_manifest
from NoduleClassifierLib.datasets.recognition import KnownPatients
from NoduleClassifierLib.inference.bundled import CLASSIFIERS, SEGMENTER
from NoduleClassifierLib.inference.model_card import ModelCard
from support import ROOT, patient_clicks, read_csv


def test_clicks_on_the_dicom_series_match_those_on_its_cubes(cli, data, patient_folder):
    clicks = {name: "--point={},{},{}".format(*click) for name, click in patient_clicks(data).items()}
    run = cli("classify", patient_folder, *clicks.values(), "--json")
    nodules = json.loads(run.out)["nodules"]
    assert (run.code, len(nodules)) == (0, 4)
    for name, nodule in list(zip(clicks, nodules, strict=True))[1:]:  # the first is cut short in its cube
        cube = cli("classify", data / "cubes" / "image" / f"{name}.nii.gz", clicks[name], "--json")
        assert json.loads(cube.out)["nodules"][0]["probability"] == pytest.approx(
            nodule["probability"], abs=0.02
        )


def test_the_segmenter_outlines_patients_it_has_not_seen(data):
    rows = read_manifest(data / "cubes" / "manifest.csv")
    assert not KnownPatients.read(SEGMENTER).among((row.text("patient_id"), ()) for row in rows)
    assert np.mean([click_dice(row) for row in rows]) >= 0.76


def test_ground_glass_is_not_merged_with_the_solid_nodule_above_it(patient_folder):
    haze, solid = classify(patient_folder, Point((77.2, 71.4, -211.5)), Point((72.3, 75.5, -189))).findings
    assert (haze.size.mean_hu < -500, Mask(haze.outline).covers(solid.position)) == (True, False)


def test_a_click_does_not_end_on_the_neighbour(data):
    row = next(row for row in read_manifest(data / "cubes" / "manifest.csv") if row.nodule_id == "0003-0")
    assert click_dice(row) > 0.5


def test_clicks_beside_any_nodule_are_refused(data):
    shares = refused(read_ct(data / "thin-lung.nii.gz"), clicks=20)
    assert min(shares.values()) >= 0.8


@pytest.mark.parametrize("model", CLASSIFIERS)
def test_the_published_predictions_give_the_figures_on_the_card(data, model):
    predicted = {row["nodule_id"]: float(row[model]) for row in read_csv(ROOT / "docs" / "out-of-fold.csv")}
    rows = [
        row
        for row in read_manifest(data / "stacks" / "manifest.csv")
        if LabelRule().label(row.truth()) is not None
    ]
    labels = [LabelRule().label(row.truth()) for row in rows]
    figures = ModelCard.read(CLASSIFIERS[model]).cross_validation["all"]
    assert figures["auc"] == pytest.approx(
        roc_auc_score(labels, [predicted[row.nodule_id] for row in rows]), abs=1e-4
    )
    diameters = [row.number("diameter_mm") for row in rows]
    assert figures["diameter_auc"] == pytest.approx(roc_auc_score(labels, diameters), abs=1e-4)
