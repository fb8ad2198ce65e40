"""No command replaces or deletes what it did not write, and two runs never share a place."""

import subprocess
import sys

import nibabel
import numpy as np
import pytest

from NoduleClassifierLib.storage.atomic import sole_writer
from shapes import edited

POINT = "--point=-72,18,0"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", ["labels.csv", "hand/n0.nii.gz", "hand/n3.nii.gz"])
def test_a_batch_leaves_the_users_files_alone_unless_told_otherwise(cli, manifest, tmp_path, name):
    """The row of the last one fails."""
    (tmp_path / "hand").mkdir()
    (tmp_path / name).write_text("nodule_id,status,message\nn0,ok,mine")
    before = contents(tmp_path)
    command = (
        "batch",
        edited(manifest, "gap.csv", ",3.nii", ",absent.nii"),
        "--out",
        tmp_path / "labels.csv",
        "--masks",
        tmp_path / "hand",
    )
    refused = cli(*command)
    assert (refused.code, "--overwrite" in refused.err, contents(tmp_path)) == (2, True, before)
    assert (cli(*command, "--overwrite").code, cli(*command).code) == (1, 1)


def test_a_batchs_own_files_become_the_users_once_they_are_edited(cli, manifest, tmp_path):
    command = "batch", manifest, "--out", (table := tmp_path / "r.csv"), "--masks", tmp_path
    assert cli(*command).code == 0
    written = table.read_bytes()
    table.write_bytes(written.replace(b",ok,", b",ok,looked at it", 1))
    assert cli(*command).code == 2
    table.write_bytes(written)
    mask = nibabel.load(tmp_path / "n0.nii.gz")
    nibabel.save(
        nibabel.Nifti1Image(np.roll(mask.dataobj, 1, 0), mask.affine, mask.header), tmp_path / "n0.nii.gz"
    )
    assert "n0.nii.gz is not as a batch wrote it" in cli(*command).err


@pytest.fixture
def commands(phantom_file, manifest, prepared):
    return {
        "classify": ("classify", phantom_file, POINT),
        "demo": ("demo",),
        "train": ("train", prepared.folder, "--model", "features", "--epochs", 1),
        "combine": ("combine", "tmme", "mvcnn"),
        "prepare": ("prepare", manifest),
        "evaluate": ("evaluate", "mvcnn", manifest),
        "study": ("study", "strategies", prepared.folder),
    }


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("classify", "report.html"),
        ("demo", "synthetic-phantom.nii"),
        ("train", "network.onnx"),
        ("train", "out-of-fold.csv"),
        ("combine", "patients.json"),
        ("prepare", "unfinished/thesis.txt"),
        ("evaluate", "curves.png"),
        ("study", "strategies.md"),
    ],
)
def test_no_command_replaces_a_file_of_the_users(cli, commands, tmp_path, command, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    assert (cli(*commands[command], "--out", tmp_path).code, contents(tmp_path)) == (
        2,
        {tmp_path / name: b"mine"},
    )


@pytest.mark.parametrize("command", ["classify", "train", "combine", "prepare", "evaluate"])
def test_a_second_run_into_one_folder_is_refused(cli, commands, tmp_path, command):
    with sole_writer(tmp_path):
        run = cli(*commands[command], "--out", tmp_path)
    assert (run.code, "Another run is writing" in run.err, contents(tmp_path)) == (2, True, {})


def test_of_two_runs_at_once_one_wins_whole(phantom_file, tmp_path):
    command = [
        sys.executable,
        "-c",
        "from NoduleClassifierLib.cli.app import main; main()",
        "classify",
        phantom_file,
        POINT,
    ]
    runs = [subprocess.Popen([*command, "--out", tmp_path], stdout=subprocess.DEVNULL) for _ in range(2)]
    assert (sorted(run.wait() for run in runs), len(list(tmp_path.iterdir()))) == ([0, 2], 7)
