"""What a script or Slicer's Python console can ask of the module. Each call returns once it is done."""

import time
from os import PathLike
from pathlib import Path

import slicer

from NoduleClassifierLib.core.case import Case
from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.facts import PatientFacts
from NoduleClassifierUi.scene.nodes import Node
from NoduleClassifierUi.scene.result_nodes import add_results
from NoduleClassifierUi.scene.store import SceneStore
from NoduleClassifierUi.scene.stored_reading import MarkNode
from NoduleClassifierUi.worker.exam_jobs import ExamJob, export_job, follow_up_job, search_job
from NoduleClassifierUi.worker.scoring import Scoring

_PATIENCE_S = 600


class Console:
    def __init__(self, store: SceneStore, scoring: Scoring) -> None:
        self._store, self._scoring = store, scoring

    def classify(self, ct: Node, marks: tuple[Node, ...], patient: PatientFacts | None) -> Case:
        self._choose(ct)
        for node in marks:
            self._store.add(MarkNode(node))
        if patient:
            self._store.set_patient(patient)
        return self._case()

    def find(self, ct: Node) -> Case:
        self._choose(ct)
        self._run(search_job(self._store))
        return self._case()

    def follow_up(self, ct: Node, earlier_ct: Node, *, same_patient: bool) -> Case:
        self._choose(ct)
        self._run(follow_up_job(self._store, earlier_ct, same_patient=same_patient))
        return self._case()

    def export(self, ct: Node, parent: str | PathLike[str], *, identify: bool, to_database: bool) -> Path:
        self._choose(ct)
        self._run(job := export_job(self._store, Path(parent), identify=identify, to_database=to_database))
        return Path(job.request.key)

    def add_to_scene(self, ct: Node) -> tuple[Node, Node]:
        self._choose(ct)
        return add_results(ct, self._case())

    def _choose(self, ct: Node) -> None:
        self._scoring.prepare_worker()
        self._store.set_ct(ct)
        self._store.open_reading()
        wait_until_idle(self._scoring)

    def _run(self, job: ExamJob) -> None:
        self._scoring.start(job)
        wait_until_idle(self._scoring)
        if self._scoring.job_failed:
            raise InputError(self._scoring.job_outcome)

    def _case(self) -> Case:
        wait_until_idle(self._scoring)
        self._scoring.begin_case()
        return self._store.finished_case()


def wait_until_idle(scoring: Scoring) -> None:
    deadline = time.monotonic() + _PATIENCE_S
    while not scoring.idle:
        if time.monotonic() > deadline:
            raise TimeoutError("The worker did not answer.")
        slicer.app.processEvents()
        time.sleep(0.002)
    slicer.app.processEvents()  # the axes and surfaces follow
