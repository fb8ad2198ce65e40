"""Times each feature through each interface. From Testing/: python -m benchmarks.speed [PART...]"""

import argparse
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from benchmarks.speed_inputs import write_manifest, write_scans
from benchmarks.timing import heading, process, report, seconds
from dicom_files import ct_slices, save
from NoduleClassifierLib import Point, classify, export, read_ct
from scan_pairs import Motion, later_scan
from support import DATA, ROOT, patient_clicks, unpack_patient

COMMAND = Path(sys.executable).with_name("nodule-classifier")
ONLY_READ = """
import sys, SimpleITK
reader = SimpleITK.ImageSeriesReader()
reader.SetFileNames(reader.GetGDCMSeriesFileNames(sys.argv[1]))
reader.Execute()
"""


def time_plain_tmme():
    import torch
    from torchvision.models import resnet50

    networks, slices = [resnet50(num_classes=2).eval() for _ in range(3)], torch.rand(8, 3, 200, 200)
    with torch.no_grad():
        return report("plain TMME, 8 slices", seconds(lambda: [network(slices) for network in networks], 3))


def time_paper_size_tmme(scratch, plain):
    """As `train` exports it and `classify` runs it. Untrained weights take as long as any."""
    import torch

    from NoduleClassifierLib.inference.network import Network
    from NoduleClassifierLib.models.blueprint import Blueprint
    from NoduleClassifierLib.training.architectures import ARCHITECTURES
    from NoduleClassifierLib.training.onnx_export import export_onnx

    slices, file = torch.rand(8, 3, 200, 200), scratch / "paper-size.onnx"
    export_onnx(ARCHITECTURES["tmme-resnet50"].build(Blueprint(200, 2, 0)), slices, file)
    network = Network(scratch, SimpleNamespace(read_network=lambda folder, card: file.read_bytes()), None)
    report("paper-size TMME, 8 slices", seconds(lambda: network.run(slices.numpy()), 5), against=plain)


def time_python(scans, scratch):
    heading("Python, warm, against plain TMME")
    time_paper_size_tmme(scratch, plain := time_plain_tmme())
    ct = read_ct(unpack_patient(DATA, scratch / "real"))
    for name, place in patient_clicks(DATA).items():
        report(
            f"a click on the real nodule {name}",
            seconds(lambda place=place: classify(ct, Point(place))),
            against=plain,
        )
    for slices in (130, 1300):
        ct, plain = read_ct(scans[slices].folder), time_plain_tmme()  # again, since a machine's speed drifts
        for name, clicks in scans[slices].marks.items():
            taken = seconds(lambda ct=ct, clicks=clicks: classify(ct, *clicks), 15 if len(clicks) == 1 else 1)
            report(f"a click, {slices} slices, {name}", taken / len(clicks), against=plain)
        click = scans[slices].clicks[10]
        corrected = click.changed(
            include=[np.add(click.position, (7, 0, 0))], exclude=[np.add(click.position, (0, 4, 0))]
        )
        report(
            f"two corrections, {slices} slices",
            seconds(lambda ct=ct, mark=corrected: classify(ct, mark)),
            against=plain,
        )
        for name in ("35 mm", "30 nodules"):
            case = classify(ct, *scans[slices].marks[name])
            taken = seconds(lambda ct=ct, case=case: export(case, ct, scratch / "out", overwrite=True), 1)
            report(f"export with DICOM, {slices} slices, {name}", taken)


def time_command_line(scans, scratch):
    heading("Command line, cold, against reading the series with SimpleITK")
    report("`--help`", *process(COMMAND, "--help"))
    for slices, scan in scans.items():
        reading = report(
            f"SimpleITK alone, {slices} slices", *process(sys.executable, "-c", ONLY_READ, scan.folder)
        )
        for name, clicks in scan.marks.items():
            points = ["--point={},{},{}".format(*click.position) for click in clicks]
            taken = process(COMMAND, "classify", scan.folder, *points, repeats=3 if len(clicks) == 1 else 1)
            report(f"`classify`, {slices} slices, {name}", *taken, against=reading)


def time_tables(scans, scratch):
    heading("Manifests, against 200 rows")
    commands = {
        "`batch` from masks": lambda manifest, out: ("batch", manifest, "--out", out / "masks.csv"),
        "`batch` from clicks": lambda manifest, out: (
            "batch",
            manifest,
            "--out",
            out / "clicks.csv",
            "--from",
            "point",
        ),
        "`prepare`": lambda manifest, out: ("prepare", manifest, "--out", out / "set"),
        "`evaluate`": lambda manifest, out: (
            "evaluate",
            "default",
            manifest,
            "--include-seen",
            "--out",
            out / "figures",
        ),
    }
    for name, arguments in commands.items():
        few = None
        for rows in (200, 2000):
            own = arguments(write_manifest(scratch / f"{rows}.csv", rows), scratch / str(rows))
            few = report(f"{name}, {rows} rows", *process(COMMAND, *own, repeats=1), against=few)
    one_worker = (
        "batch",
        scratch / "200.csv",
        "--out",
        scratch / "one.csv",
        "--from",
        "point",
        "--workers",
        1,
    )
    report("`batch` from clicks, 200 rows, `--workers 1`", *process(COMMAND, *one_worker, repeats=1))


def time_panel(scans, scratch):
    subprocess.run(
        [ROOT / ".venv-slicer" / "bin" / "python", "-m", "benchmarks.speed_panel", scratch],
        input=pickle.dumps(scans),
        check=True,
    )


def time_search(scans, scratch):
    """Needs `pip install monai`.

    Its LUNA16 detector's network is timed on one patch, and scaled to the scan.
    """
    import torch
    from monai.apps.detection.networks.retinanet_network import RetinaNet, resnet_fpn_feature_extractor
    from monai.networks.nets import resnet

    backbone = resnet.ResNet(
        resnet.ResNetBottleneck,
        [3, 4, 6, 3],
        resnet.get_inplanes(),
        n_input_channels=1,
        conv1_t_stride=(2, 2, 1),
    )
    features = resnet_fpn_feature_extractor(backbone, 3, returned_layers=(1, 2))
    network, patch = RetinaNet(3, 1, 3, features, (16, 16, 8)).eval(), torch.rand(1, 1, 128, 128, 48)
    with torch.no_grad():
        a_voxel = seconds(lambda: network(patch), 2) / patch.numel()
    heading("Cold `find`, against MONAI's network")
    for slices in (130, 300):
        grid = read_ct(scans[slices].folder).grid
        monai = report(
            f"MONAI, {slices} slices", a_voxel * np.prod(grid.shape) * grid.voxel_mm3 / (0.703**2 * 1.25)
        )
        taken = process(
            COMMAND, "find", scans[slices].plain_folder, "--out", scratch / f"plain-{slices}.csv", repeats=1
        )
        report(f"`find`, {slices} slices", *taken, against=monai)
        taken = process(
            COMMAND, "find", scans[slices].folder, "--out", scratch / f"many-{slices}.csv", repeats=1
        )
        report(f"`find`, {slices} slices, 30 nodules", *taken, against=monai)


def time_follow_up(scans, scratch):
    heading("Cold follow-up, against `find` on one scan")
    for slices in (130, 300):
        folder, random = scans[slices].folder, np.random.default_rng(0)
        ct, earlier = read_ct(folder), scratch / f"earlier-{slices}"
        later = save(
            ct_slices(later_scan(ct, Motion.random(ct, random), random, order=1), signed=True),
            scratch / f"later-{slices}",
        )
        classify(ct, *scans[slices].clicks[:5], out=earlier)
        finding = report(
            f"`find`, {slices} slices",
            *process(
                COMMAND,
                "find",
                scans[slices].plain_folder,
                "--out",
                scratch / f"{slices}.csv",
                "--overwrite",
                repeats=1,
            ),
        )
        taken = process(
            COMMAND, "classify", later, "--earlier", earlier, "--earlier-ct", folder, "--days", 365, repeats=1
        )
        report(f"five nodules followed up, {slices} slices", *taken, against=finding)


PARTS = {
    "python": time_python,
    "search": time_search,
    "follow-up": time_follow_up,
    "command": time_command_line,
    "tables": time_tables,
    "panel": time_panel,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of: {', '.join(PARTS)}; by default all")
    parts = [PARTS[name] for name in parser.parse_args().parts or PARTS]
    with tempfile.TemporaryDirectory() as folder:
        scans = write_scans(Path(folder))
        for part in parts:
            part(scans, Path(folder))
