"""The Slicer panel's part of `benchmarks.speed`, in the test host. It runs in a process without torch."""

import importlib.util
import pickle
import sys
import time
from itertools import count
from pathlib import Path

from benchmarks.timing import heading, report, seconds
from NoduleClassifierLib import classify, read_ct
from slicer_host.display import virtual_display
from support import ROOT

MODULE = ROOT / "NoduleClassifier" / "NoduleClassifier.py"


def time_panel(scans, scratch):
    from slicer_host.application import Host

    host = Host(MODULE, scratch)
    import slicer

    from NoduleClassifierUi.scene.nodes import to_ras
    from NoduleClassifierUi.scene.stored_reading import MarkNode
    from NoduleClassifierUi.self_test import wait_for_results
    from NoduleClassifierUi.worker.exam_jobs import export_job, search_job

    panel, nudges, pauses = host.widget.panel, count(step=0.002), []

    rendering = []  # the host draws in software, which is not the module's time
    for view in (
        host.three_d,
        *(host.layout.sliceWidget(name).sliceView() for name in host.layout.sliceViewNames()),
    ):
        window = view._canvas.GetRenderWindow()
        window.AddObserver("StartEvent", lambda caller, event: rendering.append(-time.perf_counter()))
        window.AddObserver("EndEvent", lambda caller, event: rendering.append(time.perf_counter()))

    def step(action):
        rendering.clear()
        start = time.perf_counter()
        action()
        pauses.append(time.perf_counter() - start - sum(rendering))

    def mark(clicks):
        """The same points again would be answered from the scene."""
        node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode")
        for click in clicks:
            node.AddControlPoint((to_ras(click.position) + next(nudges)).tolist())
        until_done(lambda: panel.store.add(MarkNode(node)))

    def export():
        panel.scoring.start(export_job(panel.store, scratch, identify=False, to_database=False))

    def search():
        panel.scoring.start(search_job(panel.store))

    def until_done(action):
        step(action)
        while panel.scoring.busy:
            step(slicer.app.processEvents)
            time.sleep(0.002)
        step(slicer.app.processEvents)  # draws

    def remove():
        wait_for_results(panel)
        slicer.mrmlScene.RemoveNode(panel.store.entries[0].mark.source.node)
        wait_for_results(panel)

    heading("Slicer test host, against the warm library call")
    entry = importlib.util.spec_from_file_location("entry", MODULE)
    report(
        "the module's share of the start",
        seconds(lambda: entry.loader.exec_module(importlib.util.module_from_spec(entry))),
    )
    for slices in (130, 1300):
        slicer.mrmlScene.Clear()
        scan, ct = scans[slices], read_ct(scans[slices].folder)
        node = slicer.modules.volumes.logic().AddArchetypeVolume(str(min(scan.folder.iterdir())), "CT")
        slicer.util.setSliceViewerLayers(background=node, fit=True)
        panel.ui.ctSelector.setCurrentNode(node)
        mark(scan.clicks[2:3])
        remove()
        for name, clicks in scan.marks.items():
            slicer.modules.markups.logic().JumpSlicesToLocation(*to_ras(clicks[0].position), False)
            repeats = 5 if len(clicks) == 1 else 1
            library = seconds(lambda ct=ct, clicks=clicks: classify(ct, *clicks), repeats)
            pauses.clear()
            taken = seconds(lambda clicks=clicks: mark(clicks), repeats, remove)
            remark = f"longest pause {1000 * max(pauses):.0f} ms"
            report(f"points to overlay, {slices} slices, {name}", taken, remark, against=library)
        mark(scan.clicks)
        wait_for_results(panel)
        for name, job in (("export, 30 nodules", export), ("search", search)):
            pauses.clear()
            start = time.perf_counter()
            until_done(job)
            report(
                f"{name}, {slices} slices",
                time.perf_counter() - start,
                f"longest pause {1000 * max(pauses):.0f} ms",
            )
    stored = seconds(lambda: (slicer.mrmlScene.SetSaveToXMLString(True), slicer.mrmlScene.Commit()), 3)
    report(
        "the scene's file without its CT, 30 nodules",
        stored,
        f"{len(slicer.mrmlScene.GetSceneXMLString()) / 1e3:.0f} kB",
    )
    host.widget.cleanup()


if __name__ == "__main__":
    with virtual_display():
        time_panel(pickle.load(sys.stdin.buffer), Path(sys.argv[1]))
