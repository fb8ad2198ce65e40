"""Killed runs, full disks, and what a run leaves behind or gives away."""

import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest

from dicom_files import ct_slices, save
from NoduleClassifierLib import InputError, batch
from NoduleClassifierLib.datasets import prepare_manifest as from_manifest
from NoduleClassifierLib.datasets import row_runner
from NoduleClassifierLib.datasets.manifest import read_manifest
from NoduleClassifierLib.datasets.prepared import PreparedSet
from NoduleClassifierLib.processes import in_processes
from NoduleClassifierLib.storage.atomic import replacing
from shapes import edited, write_study
from support import read_csv

pytestmark = pytest.mark.skipif(os.name != "posix", reason="These use POSIX signals and limits.")

POINT = "--point=-72,18,0"
# A limit on file size makes writes fail as a full disk does.
FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({0}, {0}))"
KILLED_AT = "sys.addaudithook(lambda kind, on: kind == 'open' and {0!r} in str(on) and os._exit(9))"
OFFLINE = "sys.addaudithook(lambda kind, on: kind == 'socket.connect' and os._exit(7))"


def command(*arguments, before="pass"):
    script = f"import os, sys; {before}; from NoduleClassifierLib.cli.app import main; main()"
    return [sys.executable, "-B", "-c", script, *map(str, arguments)]


def run(*arguments, before="pass", **options):
    return subprocess.run(command(*arguments, before=before), capture_output=True, text=True, **options)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def leftovers(folder):
    return list(folder.rglob(".partial-*"))


def interrupt_after(count):
    done = []

    def on_row():
        done.append(None)
        if len(done) == count:
            raise KeyboardInterrupt

    return on_row


def spy(monkeypatch, module, name):
    calls, original = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *arguments: calls.append(None) or original(*arguments))
    return calls


def test_a_batch_goes_on_where_it_stopped_and_redoes_what_changed(tmp_path, monkeypatch):
    rows, out, masks = read_manifest(write_study(tmp_path)), tmp_path / "out" / "r.csv", tmp_path / "masks"
    batch.run_batch(rows, out, masks=masks, workers=0)
    whole = contents(out.parent), contents(masks)
    with pytest.raises(KeyboardInterrupt):
        batch.run_batch(rows, out, masks=masks, workers=0, on_row=interrupt_after(7))
    assert (contents(out.parent), contents(masks)) == whole
    with next(out.parent.rglob("journal.txt")).open("a") as journal:
        journal.write('\n0123 {"status": "o')
    os.utime(tmp_path / "0-mask.nii", (1, 1))
    scored = spy(monkeypatch, batch, "analyse")
    batch.run_batch(rows, out, masks=masks, workers=0)
    assert (len(scored), contents(out.parent), contents(masks), leftovers(tmp_path)) == (6, *whole, [])


def test_many_rows_on_one_scan_read_it_once_and_resume_too(manifest, tmp_path, monkeypatch):
    files = f"{manifest.parent / '0.nii'},{manifest.parent / '0-mask.nii'}"
    (tmp_path / "m.csv").write_text("nodule_id,image,mask\n" + "".join(f"{n},{files}\n" for n in range(90)))
    run = partial(batch.run_batch, read_manifest(tmp_path / "m.csv"), tmp_path / "r.csv", workers=0)
    with pytest.raises(KeyboardInterrupt):
        run(on_row=interrupt_after(40))
    opened, scored = spy(monkeypatch, row_runner, "open_ct"), spy(monkeypatch, batch, "analyse")
    assert (run().total(), len(opened), len(scored)) == (90, 1, 50)


def test_prepare_goes_on_where_it_stopped(manifest, prepared, tmp_path, monkeypatch):
    with pytest.raises(KeyboardInterrupt):
        from_manifest.prepare_manifest(
            read_manifest(manifest), tmp_path, workers=0, on_row=interrupt_after(7)
        )
    with pytest.raises(InputError, match="not a prepared set"):
        PreparedSet.open(tmp_path)
    cut = spy(monkeypatch, from_manifest, "outline_nodule")
    assert (
        from_manifest.prepare_manifest(read_manifest(manifest), tmp_path, workers=0)[0].records
        == prepared.records
    )
    assert (len(cut), {path.name for path in tmp_path.iterdir()}) == (5, {"set.json", "nodules"})


def test_a_killed_parallel_batch_ends_its_workers_and_resumes(cli, tmp_path):
    manifest, out = edited(write_study(tmp_path, 20), "m.csv", ",3.nii", ",absent.nii"), tmp_path / "r.csv"
    process = subprocess.Popen(
        command("batch", manifest, "--out", out, "--workers", 2), stdout=subprocess.PIPE
    )
    while process.poll() is None and not list(tmp_path.rglob("journal.txt")):
        time.sleep(0.005)
    process.kill()
    process.communicate(timeout=60)  # returns once the workers have let go of the pipe too
    assert not out.exists()
    assert cli("batch", manifest, "--out", out, "--workers", 2).code == 1
    cli("batch", manifest, "--out", tmp_path / "serial.csv", "--workers", 1)
    for one, other in zip(read_csv(out), read_csv(tmp_path / "serial.csv"), strict=True):
        chances = (
            float(row.pop(name) or 0)
            for name in ("probability", "probability_low", "probability_high")
            for row in (one, other)
        )
        assert all(a == pytest.approx(b, abs=1e-4) for a, b in zip(chances, chances, strict=True))
        assert one | {"checksum": ""} == other | {"checksum": ""}


def test_a_job_that_crashes_its_process_fails_alone():
    harmless, fatal = signal.SIGCHLD, signal.SIGKILL
    results = list(in_processes(signal.raise_signal, [harmless, fatal, *[harmless] * 5], 2))
    assert [job for job, result in results if isinstance(result, InputError)] == [fatal]
    assert len(results) == 7


def test_an_unforeseen_error_fails_only_its_row(manifest, tmp_path, monkeypatch):
    original, calls = batch.analyse, iter(range(99))
    monkeypatch.setattr(batch, "analyse", lambda *arguments: 1 / next(calls) and original(*arguments))
    batch.run_batch(read_manifest(manifest), tmp_path / "r.csv", workers=0)
    assert [row["status"] for row in read_csv(tmp_path / "r.csv")] == ["failed"] + ["ok"] * 11


@pytest.mark.parametrize(
    "fault", [FULL_DISK.format(300), FULL_DISK.format(30000), KILLED_AT.format("1-Nodule_1.png")]
)
def test_a_failed_export_leaves_the_earlier_one_whole(cli, phantom_file, tmp_path, fault):
    cli("classify", phantom_file, "--point=62,-30,9", "--out", tmp_path)
    earlier, again = contents(tmp_path), ("classify", phantom_file, POINT, "--out", tmp_path, "--overwrite")
    failed = run(*again, before=fault)
    assert failed.returncode == 9 or (failed.returncode, failed.stderr.count("\n")) == (2, 1), failed.stderr
    assert contents(tmp_path) == earlier
    assert (cli(*again).code, leftovers(tmp_path)) == (0, [])


@pytest.mark.parametrize("name", ["batch", "prepare", "train"])
def test_a_full_disk_is_one_line_and_leaves_nothing_that_looks_whole(manifest, prepared, tmp_path, name):
    arguments = {
        "batch": (manifest, "--out", tmp_path / "r.csv", "--masks", tmp_path),
        "prepare": (manifest, "--out", tmp_path),
        "train": (
            prepared.folder,
            "--out",
            tmp_path,
            "--model",
            "mvcnn-cnn1",
            "--epochs",
            1,
            "--folds",
            0,
            "--validation",
            0,
        ),
    }
    failed = run(name, *arguments[name], before=FULL_DISK.format(400))
    assert failed.returncode == 2, failed.stderr
    assert "cannot be written (File too large)" in failed.stderr.splitlines()[-1]
    assert contents(tmp_path) == {}


def test_a_file_that_is_held_open_leaves_the_earlier_export_whole(cli, phantom_file, tmp_path, monkeypatch):
    def replace(path, target, original=Path.replace):
        if path == tmp_path / "report.html":
            raise PermissionError(13, "In use")
        return original(path, target)

    cli("classify", phantom_file, "--point=62,-30,9", "--out", tmp_path)
    earlier = contents(tmp_path)
    monkeypatch.setattr(Path, "replace", replace)
    assert (
        "report.html cannot be written"
        in cli("classify", phantom_file, POINT, "--out", tmp_path, "--overwrite").err
    )
    assert contents(tmp_path) == earlier


def test_lost_scans_cost_no_earlier_results(cli, tmp_path):
    manifest = write_study(tmp_path, patients=1)
    cli("batch", manifest, "--out", tmp_path / "out" / "r.csv", "--masks", tmp_path / "out")
    cli("prepare", edited(manifest, "gap.csv", ",1.nii", ",absent.nii"), "--out", tmp_path / "out")
    earlier = contents(tmp_path / "out")
    assert (
        "would lose 'n0'"
        in cli("prepare", edited(manifest, "b.csv", "n0", "x"), "--out", tmp_path / "out").err
    )
    for scan in tmp_path.glob("?.nii"):
        scan.unlink()
    assert cli("batch", manifest, "--out", tmp_path / "out" / "r.csv", "--masks", tmp_path / "out").code == 2
    assert contents(tmp_path / "out") == earlier


def test_a_file_in_the_making_is_private_and_then_has_ordinary_rights(tmp_path):
    with replacing(tmp_path / "made") as partial:
        partial.touch()
        assert partial.parent.stat().st_mode & 0o077 == 0
    (tmp_path / "plain").touch()
    assert (tmp_path / "made").stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_classifying_uses_no_network_logs_no_identity_and_leaves_no_temporary_file(lung, tmp_path):
    slices = ct_slices(lung)
    with pytest.warns(UserWarning, match="exceeds"):  # pydicom would quote it
        for one in slices:
            one.PatientID, one.PatientName = "PHANTOM" * 20, "PHANTOM Plain"
    (temporary := tmp_path / "tmp").mkdir()
    done = run(
        *("classify", save(slices, tmp_path / "ct"), POINT, "--out", tmp_path / "out"),
        before=OFFLINE,
        env=os.environ | {"TMPDIR": str(temporary)},
    )
    assert (done.returncode, done.stderr.count("\n"), list(temporary.iterdir())) == (0, 1, [])
    assert "PHANTOM" not in done.stdout + done.stderr
