"""Whole runs of `train`."""

import json
import os
import signal
import subprocess
import sys
from dataclasses import replace

import pytest
import torch

from NoduleClassifierLib import InputError, Mask, Volume, classify
from NoduleClassifierLib.datasets.labels import Truth
from NoduleClassifierLib.datasets.prepared import PreparedSet
from NoduleClassifierLib.datasets.recognition import KnownPatients
from NoduleClassifierLib.evaluation.run_record import History, RunRecord
from NoduleClassifierLib.inference.model_card import ModelCard
from NoduleClassifierLib.training import loop
from NoduleClassifierLib.training.classifier.task import Classification
from NoduleClassifierLib.training.cluster import Cluster, join_cluster
from NoduleClassifierLib.training.runs.cross_validation import Outcome
from NoduleClassifierLib.training.runs.fine_tuning import StartingModel
from NoduleClassifierLib.training.runs.fold_decisions import FoldDecisions
from NoduleClassifierLib.training.runs.options import Options
from NoduleClassifierLib.training.runs.plan import RunPlan
from NoduleClassifierLib.training.runs.train import cross_validate, train
from shapes import ball_nodule
from support import read_csv

MVCNN, SOFTMAX = "mvcnn-inception1", "mvcnn-softmax-1view"
CLI = "from NoduleClassifierLib.cli.app import main; main()"


def folds_only(data, architecture, out, options, on_progress=lambda progress: None):
    with join_cluster("cpu") as cluster:
        return cross_validate(RunPlan.choose(data, architecture, options), cluster, out, on_progress)


def relabelled(data, change):
    return replace(data, records=[replace(record, truth=change(record)) for record in data.records])


def test_from_a_manifest_to_a_model_that_classifies(cli, manifest, tmp_path):
    assert cli("prepare", manifest, "--out", tmp_path / "set").code == 0
    trained = cli("train", tmp_path / "set", "--model", MVCNN, "--out", tmp_path / "model", "--epochs", 8)
    assert trained.code == 0
    assert "AUC 1.000, diameter alone 1.000 (out of fold, 3 folds by patient" in trained.out
    assert "fold 1, epoch 1, loss" in trained.err
    assert " left" in trained.err
    files = {path.name for path in (tmp_path / "model").iterdir()}
    assert files == {
        "model.json",
        "network.onnx",
        "out-of-fold.csv",
        "patients.json",
        "run.json",
        "scans.json",
    }

    assert cli("batch", manifest, "--model", tmp_path / "model", "--out", tmp_path / "r.csv").code == 0
    probabilities = [float(row["probability"]) for row in read_csv(tmp_path / "r.csv")]
    assert max(probabilities[::2]) < min(probabilities[1::2])
    again = cli("train", tmp_path / "set", "--model", MVCNN, "--out", tmp_path / "model")
    assert (again.code, "already holds a model" in again.err) == (2, True)


def test_three_classes_show_three_probabilities(cli, manifest, prepared, tmp_path):
    model, scan = tmp_path / "model", (manifest.with_name("1.nii"), "--roi", manifest.with_name("1-mask.nii"))
    options = "--labels", "diagnosis3", "--only-fold", 2, "--epochs", 8
    assert "one fold" in cli("train", prepared.folder, "--model", SOFTMAX, "--out", model, *options).out
    assert KnownPatients.read(model).ids == {"p0", "p1", "p2", "p3"}
    (nodule,) = json.loads(cli("classify", *scan, "--model", model, "--json").out)["nodules"]
    benign, primary, metastatic = nodule["class_probabilities"].values()
    assert (1 - benign, primary + metastatic) == pytest.approx([nodule["probability"]] * 2, abs=1e-5)
    assert f", metastatic {metastatic:.0%}" in cli("classify", *scan, "--model", model).out
    cli("batch", manifest, "--model", model, "--out", tmp_path / "r.csv")
    assert float(read_csv(tmp_path / "r.csv")[1]["probability_primary"]) == primary


def test_no_patient_is_on_two_sides(cohort, fits, tmp_path):
    options = Options(repeats=2, changes={"epochs": 1, "validation_share": 0.25})
    record = folds_only(cohort, SOFTMAX, tmp_path, options)
    held_out = {}
    for one in record.predictions:
        held_out.setdefault((one.repeat, one.fold), set()).add(one.subject.patient_id)
    assert len({frozenset(patients) for patients in held_out.values()}) == len(fits) == 6
    for tested, (fit, _) in zip(held_out.values(), fits, strict=True):
        learned, deciding = (
            {cohort.records[i].patient_id for i in own} for own in (fit.nodules, fit.validation)
        )
        assert (len(learned), len(deciding), len(tested)) == (12, 4, 8)
        assert len(learned | deciding | tested) == 24


def test_nothing_is_decided_on_the_held_out_labels(cohort, tmp_path):
    def flip_fold_0(record):
        return replace(record.truth, given_label=record.truth.given_label ^ (record.fold == 0))

    options = Options(only_fold=0, changes={"epochs": 4, "validation_share": 0.25})
    honest = folds_only(cohort, SOFTMAX, tmp_path, options).predictions
    flipped = folds_only(relabelled(cohort, flip_fold_0), SOFTMAX, tmp_path, options).predictions
    assert [one.subject.label for one in honest] == [1 - one.subject.label for one in flipped]
    assert [one.answers for one in honest] == [one.answers for one in flipped]


def test_kept_folds_are_models_that_are_blind_to_their_patients(cohort, tmp_path):
    def spiculated_if_large(record):
        return replace(record.truth, characteristics={"spiculation": record.truth.ratings, "margin": (5,)})

    data = relabelled(replace(cohort, folder=tmp_path), spiculated_if_large)
    data.finish()
    (tmp_path / "nodules").symlink_to(cohort.folder / "nodules")
    changes = {"epochs": 6, "batch_size": 8}
    options = Options(folds=2, keep_folds=True, size=32, pretrained={"resnet18": None}, changes=changes)
    card = train(tmp_path, "default", tmp_path / "model", options)
    assert (list(card.agreements), card.training["validation_nodules"]) == (["spiculation"], 0)
    for row in read_csv(tmp_path / "model" / "out-of-fold.csv")[::12]:
        folder = tmp_path / "model" / "folds" / f"fold-{row['fold']}"
        nodule = data.load(next(record for record in data.records if record.nodule_id == row["nodule_id"]))
        (finding,) = classify(Volume(nodule.hu, nodule.affine), Mask(nodule.outline), model=folder).findings
        assert row["patient_id"] not in KnownPatients.read(folder).ids
        assert finding.probability == pytest.approx(float(row["probability"]), abs=5e-3)
        assert list(finding.characteristics) == ["spiculation"]


def test_a_fold_that_others_decide_for_ignores_its_own_scores(cohort):
    setup = RunPlan.choose(cohort, "default", Options())

    def decided(flipped_fold):
        outcomes = []
        for split in setup.splits:
            sign = -1 if split.fold == flipped_fold else 1
            scores = [{"logits": [[0, sign * (setup.labels[i] - 0.5)]]} for i in split.held_out]
            outcomes.append(Outcome(split, History(), [], scores))
        return FoldDecisions(setup, (), outcomes).decide(outcomes[0])

    assert decided(flipped_fold=0) == decided(flipped_fold=-1) != decided(flipped_fold=1)


def test_early_stopping_keeps_the_best_epoch(cohort, fits, monkeypatch, tmp_path):
    losses, weights = iter([0.9, 0.5, 0.6, 0.7, 0.1]), []

    def scripted(task, network, nodules):
        weights.append(next(network.parameters()).clone())
        return [next(losses)] * len(nodules)

    monkeypatch.setattr(Classification, "losses", scripted)
    changes = {"epochs": 9, "patience": 2, "validation_share": 0.25, "copies": 0}
    record = folds_only(cohort, SOFTMAX, tmp_path, Options(recipe="paper", only_fold=0, changes=changes))
    history = record.histories["fold 0"]
    assert (history.validation_loss, history.kept_epoch) == (pytest.approx([0.9, 0.5, 0.6, 0.7]), 2)
    assert [torch.equal(next(fits[0][1].parameters()), own) for own in weights] == [False, True, False, False]


@pytest.mark.parametrize("stop_at", [1, 2, 7, 8, 11])
def test_a_run_resumes_from_any_step_to_the_same_result(cohort, monkeypatch, tmp_path, stop_at):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(loop, "CHECKPOINT_TIME_SHARE", 1e9)
    options = Options(folds=2, size=32, changes={"epochs": 4, "batch_size": 8, "validation_share": 0.3})
    steps = []

    def interrupt(progress):
        steps.append(progress.done)
        if len(steps) == stop_at:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        folds_only(cohort, "mvcnn-cnn3-1view", tmp_path, options, interrupt)
    resumed = folds_only(cohort, "mvcnn-cnn3-1view", tmp_path, options, interrupt)
    assert steps == [step / len(steps) for step in range(1, len(steps) + 1)]
    assert resumed.predictions == folds_only(cohort, "mvcnn-cnn3-1view", tmp_path, options).predictions


def test_a_killed_process_resumes_to_the_same_model(prepared, tmp_path):
    arguments = ["train", prepared.folder, "--model", SOFTMAX, "--epochs", "30", "--out", tmp_path / "a"]
    with subprocess.Popen(
        [sys.executable, "-c", CLI, *arguments], stderr=subprocess.PIPE, text=True
    ) as process:
        next(line for line in process.stderr if "fold 1, epoch 3" in line)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    options, parts = Options(changes={"epochs": 30}), set()
    train(prepared.folder, SOFTMAX, tmp_path / "a", options, lambda one: parts.add(one.part))
    assert "fold 0" not in parts
    train(prepared.folder, SOFTMAX, tmp_path / "b", options)
    train(prepared.folder, SOFTMAX, tmp_path / "c", replace(options, seed=1))
    resumed, same, other = (ModelCard.read(tmp_path / name) for name in "abc")
    assert (resumed == same, resumed.checksums == other.checksums) == (True, False)


def test_two_processes_learn_what_one_does(cohort, tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    command = [
        *torchrun,
        "--nproc-per-node=2",
        "--no-python",
        sys.executable,
        "-c",
        CLI,
        "train",
        cohort.folder,
    ]
    options = [
        "--model",
        SOFTMAX,
        "--recipe",
        "paper",
        "--copies",
        "2",
        "--epochs",
        "2",
        "--validation",
        "0.25",
    ]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    run = subprocess.run(
        [*command, *options, "--out", tmp_path], capture_output=True, text=True, env=environment
    )
    assert (run.returncode, run.stdout.count("Wrote")) == (0, 1), run.stderr
    assert ModelCard.read(tmp_path).training["processes"] == 2
    changes = {"copies": 2, "epochs": 2, "validation_share": 0.25}
    one = folds_only(cohort, SOFTMAX, tmp_path / "one", Options(recipe="paper", changes=changes))
    two = RunRecord.read(tmp_path)
    for name, history in one.histories.items():
        assert two.histories[name].training_loss == pytest.approx(history.training_loss, rel=0.02)
    for ours, theirs in zip(one.predictions, two.predictions, strict=True):
        assert ours.probabilities == pytest.approx(theirs.probabilities, abs=0.01)


@pytest.mark.parametrize("name", ["tmme", "mvcnn", "segmenter"])
def test_fine_tuning_starts_from_the_bundled_model(prepared, name):
    from NoduleClassifierLib.inference.bundled import WEIGHTS
    from NoduleClassifierLib.inference.network import Network

    setup = RunPlan.choose(prepared, None, Options(start_from=name))
    task = setup.architecture.task(setup.task_setup(torch.device("cpu")))
    inputs, _ = task.epoch([0, 1], setup.new_network(0))(slice(2))
    bundled = Network(WEIGHTS / name, setup.parent.card, setup.parent.network).run(inputs.numpy())["logits"]
    assert all(parameter.requires_grad for parameter in setup.new_network(0).parameters())
    assert setup.new_network(0).eval()(inputs)["logits"].detach().numpy() == pytest.approx(bundled, abs=1e-3)


def test_fine_tuning_learns_new_labels_and_tests_only_on_new_patients(prepared, cohort, tmp_path):
    opposite = relabelled(
        cohort, lambda record: replace(record.truth, given_label=1 - record.truth.given_label)
    )
    first = Options(start_from="mvcnn", folds=0, labels="diagnosis3", changes={"epochs": 1})
    train(prepared.folder, None, tmp_path / "first", first)
    second = Options(start_from=tmp_path / "first", folds=2, changes={"epochs": 12, "learning_rate": 5e-3})
    record = folds_only(opposite, None, tmp_path / "second", second)
    assert {one.subject.patient_id for one in record.predictions} == {f"p{n}" for n in range(6, 24)}
    assert all(one.answers["model"].predicted == one.subject.label for one in record.predictions)
    assert {"p0", "lidc-idri-0003"} <= StartingModel.open(tmp_path / "first").patients.ids
    with pytest.raises(InputError, match="learned from all these patients"):
        train(prepared.folder, None, tmp_path / "third", second)


@pytest.mark.parametrize(
    ("name", "expected"), [("mvcnn-cnn2", torch.bfloat16), ("mvcnn-cnn3", torch.float32)]
)
def test_a_kernel_longer_than_its_input_keeps_a_cpu_in_32_bits(
    prepared, monkeypatch, tmp_path, name, expected
):
    used, autocast = set(), torch.autocast
    monkeypatch.setattr(Cluster, "precision", torch.bfloat16)
    monkeypatch.setattr(torch, "autocast", lambda *own, **more: used.add(own[1]) or autocast(*own, **more))
    folds_only(prepared, name, tmp_path, Options(only_fold=0, size=16, device="cpu", changes={"epochs": 1}))
    assert used == {expected}


def test_mixed_precision_trains_and_exports(prepared, resnet_file, monkeypatch, tmp_path):
    monkeypatch.setattr(Cluster, "precision", torch.bfloat16)
    options = Options(folds=0, size=32, pretrained={"resnet18": resnet_file}, changes={"epochs": 4})
    train(prepared.folder, "tmme-hs-resnet18", tmp_path, options)
    first, *_, last = RunRecord.read(tmp_path).histories["final"].training_loss
    nodule = ball_nodule(9)
    assert last < first
    assert classify(Volume(nodule.hu, nodule.affine), Mask(nodule.outline), model=tmp_path).findings[0].slices


@pytest.mark.parametrize(
    ("architecture", "options", "words"),
    [
        (MVCNN, {"excluded": KnownPatients({"0"})}, "none of the patients"),
        (MVCNN, {"excluded": KnownPatients({f"P{n}" for n in range(6)})}, "no nodule to train on"),
        (MVCNN, {"min_readers": 4}, "no nodule to train on"),
        (MVCNN, {"folds": 7}, "6 patients cannot be split into 7 folds"),
        (MVCNN, {"only_fold": 3}, "no fold 3"),
        (MVCNN, {"folds": 0, "changes": {"learning_rate": 1e20}}, "diverged"),
        (MVCNN, {"folds": 0, "changes": {"learning_rate": 1e20, "epochs": 1}}, "diverged"),
        (
            MVCNN,
            {"labels": "diagnosis3", "excluded": KnownPatients({"p1", "p3"})},
            "fold 2 has no metastatic",
        ),
        (
            MVCNN,
            {"labels": "diagnosis3", "excluded": KnownPatients({"p1", "p3", "p5"})},
            "set has no metastatic",
        ),
        (MVCNN, {"start_from": "tmme"}, "Leave out `model`"),
        ("segmenter", {"recipe": "paper"}, "no recipe"),
        ("tmme-vgg", {}, "no architecture"),
        (None, {}, "Name an architecture"),
    ],
)
def test_a_run_that_cannot_work_says_why(prepared, tmp_path, architecture, options, words):
    with pytest.raises(InputError, match=words):
        train(prepared.folder, architecture, tmp_path, Options(**options))
    assert not (tmp_path / "model.json").exists()


def test_a_held_out_fold_of_one_class_stops_the_run(prepared, tmp_path):
    benign = relabelled(prepared, lambda record: Truth(0) if record.fold == 0 else record.truth)
    with pytest.raises(InputError, match="of one class"):
        folds_only(benign, SOFTMAX, tmp_path, Options(only_fold=0))


def test_a_newer_set_is_refused(tmp_path):
    (tmp_path / "set.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(InputError, match="format version 2"):
        PreparedSet.open(tmp_path)


def test_a_full_gpu_names_the_batch_size(cli, prepared, tmp_path, monkeypatch):
    def run_out(*arguments):
        raise torch.OutOfMemoryError

    monkeypatch.setattr("NoduleClassifierLib.training.loop.Fit.run", run_out)
    run = cli("train", prepared.folder, "--model", "features", "--folds", 0, "--out", tmp_path)
    assert (run.code, "Lower --batch-size" in run.err, "Traceback" in run.err) == (2, True, False)
