import json
import os
import subprocess
import sys

import numpy as np
import pytest
from matplotlib.image import imread

from NoduleClassifierLib import Volume, classify, read_ct
from NoduleClassifierLib.imaging.phantom import NODULES
from NoduleClassifierLib.imaging.volume_files import write_volume
from NoduleClassifierLib.reports.pictures.colors import probability_color
from NoduleClassifierLib.reports.text import NO_SLICE_SCORES, percent
from shapes import ellipsoid
from support import read_csv

CLICK = "--point=62,-30,9"


@pytest.fixture(scope="module")
def expected(phantom):
    return classify(phantom, NODULES[1].click).findings[0]


def test_classify_prints_the_nodule_and_each_slice(cli, phantom_file, expected):
    run = cli("classify", phantom_file, CLICK)
    assert run.code == 0
    assert f"Nodule 1: radiologists' suspicion {percent(expected.probability)}" in run.out
    assert f"{expected.measurements.long_axis_mm:.1f} x" in run.out
    assert run.out.count("z = ") == len(expected.slices) > 0
    assert "not a medical device" in run.out
    assert NO_SLICE_SCORES in cli("classify", phantom_file, CLICK, "--model", "mvcnn").out


def test_json_and_the_output_folder(cli, phantom, phantom_file, expected, tmp_path):
    run = cli("classify", phantom_file, CLICK, "--point=0,0,900", "--json", "--out", tmp_path)
    printed = json.loads(run.out)
    assert (run.code, printed["format_version"], printed["model"]["name"]) == (1, 1, "default")
    good, bad = printed["nodules"]
    assert good["probability"] == pytest.approx(expected.probability, abs=1e-3)
    assert good["slices"][0].keys() == {"position_mm", "probability"}
    assert (bad["status"], bad["probability"], bad["slices"]) == ("outside_scan", None, [])

    written = json.loads((tmp_path / "results.json").read_text())["nodules"][0]
    files = written.pop("files")
    assert written == good
    mask = read_ct(tmp_path / files["mask"])
    assert np.array_equal(mask.voxels, expected.outline.mask_on(phantom.grid).voxels)
    tiles = imread(tmp_path / files["picture"])[..., :3]
    color = probability_color(expected.slices[0].probability)
    assert (np.abs(tiles - color).max(-1) < 0.02).sum() > 200


def test_earlier_results_are_replaced_only_on_request(cli, phantom_file, tmp_path):
    (tmp_path / "results.json").write_text("earlier")
    assert cli("classify", phantom_file, CLICK, "--out", tmp_path).code == 2
    assert (tmp_path / "results.json").read_text() == "earlier"
    assert cli("classify", phantom_file, CLICK, "--out", tmp_path, "--overwrite").code == 0


def test_a_name_stays_text_in_files_and_pictures(cli, phantom_file, tmp_path):
    point = {"label": r"../$\frac$ 結節", "position": [62, -30, 9]}
    (tmp_path / "m.mrk.json").write_text(
        json.dumps({"markups": [{"type": "Fiducial", "controlPoints": [point]}]})
    )
    assert (
        cli("classify", phantom_file, "--roi", tmp_path / "m.mrk.json", "--out", tmp_path / "out").code == 0
    )
    assert (tmp_path / "out" / "1-%2E.%2F$%5Cfrac$_結節.png").is_file()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["{ct}", "--point=0,0,900"], "outside the scan"),
        (["{ct}", "--point=1,2"], "not a point"),
        (["{ct}", "--point=nan,2,3"], "not a point"),
        (["{ct}"], "No nodule is marked"),
        (["{ct}", "--roi", "empty.nrrd"], "is empty"),
        (["{ct}", "--roi", "junk.mrk.json"], "cannot be read"),
        (["{ct}", CLICK, "--model", "best"], "is no model"),
        (["junk.nii.gz", CLICK], "cannot be read"),
        (["junk.mha", CLICK], "cannot be read"),
        (["junk.nrrd", CLICK], "cannot be read"),
        (["absent.nrrd", CLICK], "does not exist"),
        ([".", CLICK], "holds no CT slices"),
    ],
)
def test_refusals_are_one_line(cli, phantom, phantom_file, tmp_path, monkeypatch, arguments, words):
    monkeypatch.chdir(tmp_path)
    write_volume(Volume(np.zeros((3, 3, 3), bool), phantom.affine), tmp_path / "empty.nrrd")
    for suffix in ("nii.gz", "mha", "nrrd", "mrk.json"):
        (tmp_path / f"junk.{suffix}").write_text("junk")
    run = cli("classify", *(argument.format(ct=phantom_file) for argument in arguments))
    assert (run.code, run.out, run.err.count("\n")) == (2, "", 1)
    assert words in run.err


def test_the_demo_runs_without_torch_and_can_be_repeated(cli, tmp_path):
    script = "import sys; sys.modules['torch'] = None; from NoduleClassifierLib.cli.app import main; main()"
    ascii_terminal = os.environ | {"PYTHONIOENCODING": "ascii"}
    command = [sys.executable, "-c", script, "demo"]
    run = subprocess.run(command, cwd=tmp_path, env=ascii_terminal, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert "synthetic phantom, not a patient" in run.stdout
    assert len(list(tmp_path.glob("demo-output/*Suggestion*.png"))) >= len(NODULES)
    assert cli("demo", "--out", tmp_path / "demo-output").code == 0


def test_help_imports_nothing_heavy():
    script = "import sys, NoduleClassifierLib.cli.app; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_models_lists_figures_beside_diameter(cli):
    assert cli("models").out.count("diameter alone 0.909") == 3


@pytest.fixture
def manifest(phantom, phantom_file, tmp_path):
    write_volume(ellipsoid(phantom.grid, NODULES[0].center, 20), tmp_path / "masks" / "ball.nii.gz")
    rows = [
        "nodule_id,image,mask,x,y,z,remark",
        f"ball,{phantom_file},masks/ball.nii.gz,-72,18,0,",
        "lost,absent.nii,,1,2,3,",
        f"007,{phantom_file},,62,-30,9,ignored",
        f"=1+1,{phantom_file},,0,0,900,",
        f"typo,{phantom_file},,6z,-30,9,",
        f"007,{phantom_file},,62,-30,9,",
    ]
    (tmp_path / "manifest.csv").write_text("\n".join(rows))
    return tmp_path / "manifest.csv"


def test_batch_answers_every_row_in_order(cli, manifest, phantom, expected, tmp_path):
    assert cli("batch", manifest, "--out", tmp_path / "r.csv", "--masks", tmp_path / "out").code == 1
    rows = read_csv(tmp_path / "r.csv")
    assert ",".join(rows[0]).startswith(
        "nodule_id,status,message,probability,long_axis_mm,short_axis_mm,volume_mm3"
    )
    assert [(row["nodule_id"], row["status"]) for row in rows] == [
        ("ball", "ok"),
        ("lost", "unreadable"),
        ("007", "ok"),
        ("'=1+1", "outside_scan"),
        ("typo", "invalid"),
        ("007", "invalid"),
    ]
    assert "line 6: 'x' is '6z'" in rows[4]["message"]
    assert float(rows[2]["probability"]) == pytest.approx(expected.probability, abs=1e-3)
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["007.nii.gz", "ball.nii.gz"]
    written, given = (read_ct(tmp_path / folder / "ball.nii.gz") for folder in ("out", "masks"))
    assert np.array_equal(written.voxels, given.voxels)


def test_what_the_file_system_refuses_fails_only_its_row(cli, phantom_file, tmp_path):
    rows = [f"{'n' * 250},{phantom_file}", f"long,{'p' * 300}.nii", f"fine,{phantom_file}"]
    (tmp_path / "m.csv").write_text(
        "\n".join(["nodule_id,image,x,y,z", *(f"{row},62,-30,9" for row in rows)])
    )
    write_volume(Volume(np.ones((2, 2, 2), bool), np.eye(4)), tmp_path / "long.nii.gz")  # an earlier run's
    assert cli("batch", tmp_path / "m.csv", "--out", tmp_path / "r.csv", "--masks", tmp_path).code == 1
    assert [row["status"] for row in read_csv(tmp_path / "r.csv")] == ["invalid", "unreadable", "ok"]
    assert [path.name for path in tmp_path.glob("*.gz")] == ["fine.nii.gz"]


def test_batch_from_points_ignores_masks(cli, manifest, tmp_path):
    (tmp_path / "masks" / "ball.nii.gz").unlink()
    cli("batch", manifest, "--out", tmp_path / "r.csv", "--from", "point")
    assert read_csv(tmp_path / "r.csv")[0]["status"] == "ok"


def test_batch_never_overwrites_its_inputs(cli, manifest, tmp_path):
    for target in (["--out", manifest], ["--out", tmp_path / "r.csv", "--masks", tmp_path / "masks"]):
        run = cli("batch", manifest, *target)
        assert (run.code, "one of the inputs" in run.err) == (2, True)
