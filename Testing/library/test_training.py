import json

import numpy as np
import pytest
import torch
import torchvision

from NoduleClassifierLib import InputError, Mask, Volume, classify
from NoduleClassifierLib.datasets.manifest import read_manifest
from NoduleClassifierLib.datasets.prepared import PreparedSet
from NoduleClassifierLib.imaging.volume_files import write_volume
from NoduleClassifierLib.inference.loading import load_segmenter
from NoduleClassifierLib.inference.model_card import ModelCard
from NoduleClassifierLib.models.backbones import ShortResNet18, load_pretrained
from NoduleClassifierLib.models.registry import ARCHITECTURES
from NoduleClassifierLib.prepare import prepare
from NoduleClassifierLib.preprocessing.click_patch import ClickPatch
from NoduleClassifierLib.training import run
from NoduleClassifierLib.training.augmentation import warp
from NoduleClassifierLib.training.folds import assign_folds
from NoduleClassifierLib.training.loop import Fit
from NoduleClassifierLib.training.segmentation import Segmentation
from shapes import ball_nodule
from support import read_csv

MVCNN = "mvcnn-inception1"


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    """Six patients in three folds, each with a small benign and a large malignant ball."""
    folder = tmp_path_factory.mktemp("study")
    rows = ["nodule_id,patient_id,fold,label,image,mask"]
    for n in range(12):
        nodule = ball_nodule(5 + 12 * (n % 2) + n / 4, seed=n)
        write_volume(Volume(nodule.hu, nodule.affine), folder / f"{n}.nii")
        write_volume(Volume(nodule.mask, nodule.affine), folder / f"{n}-mask.nii")
        rows.append(f"n{n},p{n // 2},{n // 4},{n % 2},{n}.nii,{n}-mask.nii")
    (folder / "manifest.csv").write_text("\n".join(rows))
    return folder / "manifest.csv"


@pytest.fixture(scope="module")
def prepared(manifest):
    return prepare(read_manifest(manifest), manifest.parent / "set")[0]


@pytest.fixture(scope="module")
def resnet_file(tmp_path_factory):
    """Untrained weights under torchvision's names, so that no test needs the network."""
    path = tmp_path_factory.mktemp("weights") / "resnet18.pth"
    torch.save(torchvision.models.resnet18().state_dict(), path)
    return path


@pytest.fixture
def fits(monkeypatch):
    """Each fit that a test makes, with its trained network."""
    made, original = [], Fit.run

    def recording(fit, network, on_epoch):
        original(fit, network, on_epoch)
        made.append((fit, network))

    monkeypatch.setattr(Fit, "run", recording)
    return made


def edited(manifest, name, old, new):
    path = manifest.with_name(name)
    path.write_text(manifest.read_text().replace(old, new))
    return path


def test_from_a_manifest_to_a_model_that_classifies(cli, manifest, fits, tmp_path):
    assert cli("prepare", manifest, "--out", tmp_path / "set").code == 0
    trained = cli("train", tmp_path / "set", "--model", MVCNN, "--out", tmp_path / "model", "--epochs", 8)
    assert trained.code == 0
    assert "AUC 1.000, diameter alone 1.000 (out of fold, 3 folds by patient" in trained.out
    assert {path.name for path in (tmp_path / "model").iterdir()} == {
        "model.json",
        "network.onnx",
        "out-of-fold.csv",
    }

    rows = read_csv(tmp_path / "model" / "out-of-fold.csv")
    for fold, (fit, _) in enumerate(fits[:3]):
        held_out = {row["patient_id"] for row in rows if row["fold"] == str(fold)}
        assert len(held_out) == 2
        assert {rows[i]["patient_id"] for i in fit.nodules} == {f"p{n}" for n in range(6)} - held_out
    assert len(fits[3][0].nodules) == 12

    assert cli("batch", manifest, "--model", tmp_path / "model", "--out", tmp_path / "r.csv").code == 0
    probabilities = [float(row["probability"]) for row in read_csv(tmp_path / "r.csv")]
    assert max(probabilities[::2]) < min(probabilities[1::2])
    again = cli("train", tmp_path / "set", "--model", MVCNN, "--out", tmp_path / "model")
    assert (again.code, "already holds a model" in again.err) == (2, True)


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_onnx_agrees_with_torch(prepared, resnet_file, fits, tmp_path, name):
    run.train(prepared.folder, name, tmp_path, run.Options(epochs=2, folds=0, pretrained=resnet_file))
    network, settings, nodule = fits[0][1], ARCHITECTURES[name].preprocessing, ball_nodule(11, seed=99)
    ct = Volume(nodule.hu, nodule.affine)
    assert b"site-packages" not in (tmp_path / "network.onnx").read_bytes()
    with torch.no_grad():
        if isinstance(settings, ClickPatch):
            center = np.array([7, 36, 36])
            batch = settings.cut(ct, settings.grid(ct.grid, center, 11), ct.grid.to_lps(center))[None]
            expected = network(torch.from_numpy(batch))["logits"].numpy()
            assert load_segmenter(tmp_path).predict(batch) == pytest.approx(expected, abs=5e-3)
            return
        logits = network(torch.from_numpy(settings.cut(nodule)))["logits"]
    (finding,) = classify(ct, Mask(nodule.outline), model=tmp_path).findings
    assert finding.probability == pytest.approx(logits.mean(0).softmax(0)[1].item(), abs=1e-3)
    expected = logits.softmax(1)[:, 1].tolist() if settings.per_slice else []
    assert [one.probability for one in finding.slices] == pytest.approx(expected, abs=1e-3)


def test_an_interrupted_run_resumes_to_the_same_model(prepared, tmp_path):
    options, resumed_epochs = run.Options(epochs=3, folds=0), []

    def interrupt(progress):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run.train(prepared.folder, MVCNN, tmp_path / "a", options, interrupt)
    run.train(
        prepared.folder, MVCNN, tmp_path / "a", options, lambda one: resumed_epochs.append(one.epochs_done)
    )
    whole = run.train(prepared.folder, MVCNN, tmp_path / "b", options)
    assert resumed_epochs == [2, 3]
    assert ModelCard.read(tmp_path / "a") == whole


def test_made_up_folds_keep_patients_together(prepared):
    folds = assign_folds(prepared.records, 2, seed=1)
    assert (set(folds), folds[::2]) == ({0, 1}, folds[1::2])
    with pytest.raises(InputError, match="6 patients cannot be split into 7 folds"):
        assign_folds(prepared.records, 7, seed=1)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [("n1,p0,0", "n1,p0,2", "Keep each patient in one fold"), ("n1,p0", "n1,P0", "Use one spelling")],
)
def test_a_patient_on_both_sides_is_refused(manifest, tmp_path, old, new, words):
    with pytest.raises(InputError, match=words):
        prepare(read_manifest(edited(manifest, "leaky.csv", old, new)), tmp_path)


def test_prepare_lists_the_rows_it_leaves_out(cli, manifest, tmp_path):
    result = cli("prepare", edited(manifest, "gap.csv", ",3.nii", ",absent.nii"), "--out", tmp_path)
    assert (result.code, len(PreparedSet.open(tmp_path).records)) == (1, 11)
    assert "Left out 'n3'" in result.err


def test_excluded_patients_are_not_learned_from(prepared, tmp_path):
    everyone = {record.patient_id.upper() for record in prepared.records}
    with pytest.raises(InputError, match="none of the patients"):
        run.train(prepared.folder, MVCNN, tmp_path, run.Options(excluded_patients={"0"}))
    with pytest.raises(InputError, match="no nodule to train on"):
        run.train(prepared.folder, MVCNN, tmp_path, run.Options(excluded_patients=everyone))


def test_one_class_or_a_diverging_loss_stops_the_run(prepared, tmp_path):
    benign = PreparedSet(tmp_path / "set", prepared.records[::2])
    for record in benign.records:
        benign.store(prepared.load(record))
    benign.save_index()
    with pytest.raises(InputError, match="no malignant nodule"):
        run.train(benign.folder, MVCNN, tmp_path / "a", run.Options())
    with pytest.raises(InputError, match="diverged"):
        run.train(prepared.folder, MVCNN, tmp_path / "b", run.Options(folds=0, learning_rate=1e20))


def test_a_newer_set_is_refused(tmp_path):
    (tmp_path / "set.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(InputError, match="format version 2"):
        PreparedSet.open(tmp_path)


def test_the_grey_backbone_computes_what_torchvision_does(resnet_file):
    ours, theirs = ShortResNet18(2).eval(), torchvision.models.resnet18().eval()
    load_pretrained(ours, resnet_file)
    theirs.load_state_dict(torch.load(resnet_file))
    grey = torch.rand(2, 1, 48, 48)
    trunk = torch.nn.Sequential(*list(theirs.children())[:6], theirs.layer3[0])
    features = trunk((grey.expand(-1, 3, -1, -1) - 0.449) / 0.226).mean(dim=(2, 3))
    assert torch.allclose(ours(grey), ours.head(features), atol=1e-4)


def test_missing_pretrained_weights_are_an_error(prepared, tmp_path):
    with pytest.raises(InputError, match="ImageNet weights"):
        run.train(prepared.folder, "tmme", tmp_path, run.Options(pretrained=tmp_path / "absent.pth"))


def test_the_patches_of_a_slice_are_augmented_alike():
    patches = torch.rand(1, 1, 40, 40).expand(2, 3, -1, -1)
    first, second = warp(patches, 28)
    assert torch.equal(first[0], first[2])
    assert not torch.allclose(first, second)


def test_segmenter_examples_keep_click_and_outline_on_the_nodule(prepared):
    torch.manual_seed(0)
    nodules = list(range(12))
    inputs, targets = Segmentation(prepared, ClickPatch(), torch.device("cpu")).batch(nodules * 4, nodules)
    hits = targets.flatten(1).any(1)
    hu, click, mask = inputs[hits, 0], inputs[hits, 1].flatten(1), targets[hits, 0]
    assert hu[mask > 0.9].median() > -100 > -700 > hu[mask == 0].median()
    assert (mask.flatten(1).gather(1, click.argmax(1, keepdim=True)) > 0.3).float().mean() > 0.8
