"""Times each interface on LIDC patient 0003. From Testing/: python -m benchmarks.speed"""

import subprocess
import sys
import tempfile
import time
from itertools import count
from pathlib import Path
from statistics import median

from NoduleClassifierLib import Point, classify, read_ct
from slicer_host.display import virtual_display
from support import DATA, ROOT, patient_clicks, unpack_patient

COMMAND = Path(sys.executable).with_name("nodule-classifier")
NODULES = {"13 mm nodule": "0003-2", "31 mm nodule": "0003-1"}


def report(name, action, repeats=9, between=lambda: None):
    """The median, after one run to warm up."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
        between()
    print(f"{name:62} {1000 * median(times[1:]):8.0f} ms", flush=True)


def run(*arguments):
    subprocess.run([COMMAND, *arguments], check=True, capture_output=True)


def time_plain_tmme():
    import torch
    from torchvision.models import resnet50

    networks, slices = [resnet50(num_classes=2).eval() for _ in range(3)], torch.rand(8, 3, 200, 200)
    with torch.no_grad():
        report(
            "Plain PyTorch, three ResNet-50s at 200 px, 8 slices",
            lambda: [net(slices) for net in networks],
            3,
        )


def time_library(patient, clicks):
    ct = read_ct(patient)
    for name, click in clicks.items():
        report(f"Python, warm click, {name}", lambda click=click: classify(ct, Point(click)))


def time_command_line(patient, clicks, scratch):
    points = ["--point={},{},{}".format(*click) for click in clicks.values()]
    report("--help", lambda: run("--help"), 3)
    report("classify, cold, 140 DICOM slices, 2 nodules", lambda: run("classify", patient, *points), 3)
    report(
        "the same with --out",
        lambda: run("classify", patient, *points, "--out", scratch / "out", "--overwrite"),
        3,
    )
    batch = ["batch", DATA / "cubes" / "manifest.csv", "--out", scratch / "results.csv"]
    report("batch, cold, 34 masks", lambda: run(*batch), 1)


def time_panel(patient, clicks, scratch):
    from slicer_host.application import Host
    from slicer_host.patient import load_series

    host = Host(ROOT / "NoduleClassifier" / "NoduleClassifier.py", scratch)
    import slicer

    from NoduleClassifierUi.nodes import to_ras
    from NoduleClassifierUi.reading import Source
    from NoduleClassifierUi.self_test import wait_for_results

    panel = host.widget.panel
    panel.ui.ctSelector.setCurrentNode(load_series(patient))

    nudges = count(step=0.01)  # the same point again would be answered from the scene

    def mark(click):
        node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode")
        node.AddControlPoint((to_ras(click) + next(nudges)).tolist())
        panel.scoring.add(Source(node))
        while panel.scoring.busy:
            slicer.app.processEvents()
            time.sleep(0.002)
        slicer.app.processEvents()  # draws

    def remove():
        wait_for_results(panel)
        slicer.mrmlScene.RemoveNode(panel.scoring.entries[0].mark.source.node)
        wait_for_results(panel)

    for name, click in clicks.items():
        report(f"Slicer test host, point to overlay, {name}", lambda click=click: mark(click), between=remove)
    for click in clicks.values():
        mark(click)
    report("Slicer test host, export of both nodules", lambda: panel.export(scratch), 3)
    host.widget.cleanup()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        patient = unpack_patient(DATA, scratch / "patient")
        clicks = {name: patient_clicks(DATA)[nodule] for name, nodule in NODULES.items()}
        time_library(patient, clicks)
        time_command_line(patient, clicks, scratch)
        time_plain_tmme()
        with virtual_display():
            time_panel(patient, clicks, scratch)
