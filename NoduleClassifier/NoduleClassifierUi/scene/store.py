"""Keeps an entry for every mark in the scene, and has the worker score those of the chosen CT."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _

from NoduleClassifierLib.core.errors import MALFORMED, InputError
from NoduleClassifierLib.core.facts import PatientFacts
from NoduleClassifierLib.core.finding import Case
from NoduleClassifierLib.inference.bundled import CLASSIFIERS, find_model, model_checksum
from NoduleClassifierUi.scene.entries import Entry, Exam, match
from NoduleClassifierUi.scene.nodes import Node
from NoduleClassifierUi.scene.scene_marks import Request, SceneMark, change_events, current_marks
from NoduleClassifierUi.scene.stored_reading import MarkNode, StoredReading
from NoduleClassifierUi.timers import later
from NoduleClassifierUi.worker.packages import ensure_packages, packages_present
from NoduleClassifierUi.worker.process import WorkerProcess

_SETTLE_MS = 15  # one edit fires many events


class Scoring(slicer.util.VTKObservationMixin):
    def __init__(self) -> None:
        super().__init__()
        self.on_change: Callable[[], None] = lambda: None
        self.on_progress: Callable[[], None] = lambda: None  # only `stage` has changed
        self.ct: Node = None
        self.model = "default"
        self.models = list(CLASSIFIERS)  # and the folders that the user has chosen
        self.reading: StoredReading | None = None
        self.case: Case | None = None
        self.entries_by_ct: dict[Node, list[Entry]] = {}
        self.stage = ""  # of the request in progress
        self.problem = ""  # with the stored reading as a whole
        self.worker = WorkerProcess(self._on_stage, self._on_answer)
        self._readings: list[StoredReading] = []
        self._marks: dict[tuple[Node, MarkNode, str], list[SceneMark]] = {}
        self.failures: dict[str, str] = {}  # by digest
        self._compared: set[str] = set()  # digests, so that a comparison that fails is tried once
        self._in_progress: tuple[str, str] | None = None  # digest and model
        self._timer = later(self.rescan)
        self.rescan()

    @property
    def entries(self) -> list[Entry]:
        return self.entries_by_ct.get(self.ct, [])

    @property
    def patient(self) -> PatientFacts:
        return self.reading.patient if self.reading else PatientFacts()

    @property
    def busy(self) -> bool:
        """Whether a nodule waits for its result. The other models' answers follow later."""
        return self._timer.isActive() or any(entry.waiting for entry in self.entries)

    @property
    def idle(self) -> bool:
        return not self.busy and self._in_progress is None

    @property
    def is_from_another_version(self) -> bool:
        """Whether a reopened scene's results come from other weights than are installed now."""
        return self.case is not None and _checksum(self.model) not in (None, self.case.model.checksum)

    def set_ct(self, node: Node) -> None:
        self.ct = node
        self._compared.clear()
        self.rescan()

    def set_model(self, model: str) -> None:
        """A bundled model's name, or a model folder's absolute path."""
        if model not in CLASSIFIERS:
            from NoduleClassifierLib.inference.model_card import read_classifier_card  # imports SciPy

            read_classifier_card(find_model(Path(model))[0])  # a wrong folder should not cost the results
        self.model = model
        if self.reading:
            self.reading.model = model
        self.retry()

    def open_reading(self) -> StoredReading:
        if self.ct is None or self.problem:
            raise InputError(self.problem or _("Choose a CT first."))
        self.reading = self.reading or StoredReading.create(self.ct, self.model)
        return self.reading

    def add(self, source: MarkNode) -> None:
        self.open_reading().add(source)
        self.rescan()

    def remove(self, entry: Entry) -> None:
        if sum(own.mark.source == entry.mark.source for own in self.entries) == 1:
            self.open_reading().remove(entry.mark.source)
        else:
            self.open_reading().note(entry.mark.key, removed=True)
        self.rescan()

    def note(self, entry: Entry, **changes: Any) -> None:
        """Change fields of the entry's `Note`."""
        self.open_reading().note(
            entry.mark.key, **{"facts": entry.note.facts, "sized_on": entry.mark.digest, **changes}
        )
        self.rescan()

    def set_patient(self, facts: PatientFacts) -> None:
        self.open_reading().patient = facts
        self.rescan()

    def warm_up(self) -> None:
        if packages_present():
            self.worker.start(self.model)

    def prepare_worker(self) -> None:
        """Install what is missing, after asking."""
        ensure_packages()
        self.worker.start(self.model)

    def cancel(self) -> None:
        self.worker.stop()
        self._in_progress = None
        self._compared.clear()
        self.failures |= {entry.mark.digest: _("Cancelled.") for entry in self.entries if entry.waiting}
        self.rescan()
        self.warm_up()

    def retry(self) -> None:
        self.failures.clear()
        self._compared.clear()
        self.rescan()

    def close(self) -> None:
        self.removeObservers()
        self._timer.stop()
        self.worker.stop()

    def rescan(self) -> None:
        """Match the scene's marks with the stored findings, and give the worker its next request."""
        scene = slicer.mrmlScene
        self.removeObservers()
        for event in (scene.NodeRemovedEvent, scene.EndBatchProcessEvent, scene.EndImportEvent):
            self.addObserver(scene, event, self._on_event)
        if scene.IsBatchProcessing():
            self._marks, self.entries_by_ct = {}, {}  # nothing watches the nodes until the batch ends
            return
        if self.ct and not scene.IsNodePresent(self.ct):
            self.ct = None
        self.entries_by_ct = match(self._exams(), self.failures)
        for node in {node for ct, source, _uid in self._marks for node in (ct, source.node)}:
            for event in change_events(node):
                self.addObserver(node, event, self._on_event)
        self._timer.stop()
        if self.case and self.reading:
            findings = tuple(entry.finding for entry in self.entries if entry.finding)
            self.case = self.reading.case = replace(self.case, findings=findings, patient=self.patient)
        if self._in_progress is None:
            self._submit_next()
        self.on_change()

    def _on_event(self, caller: Node, event: str) -> None:
        self._marks = {
            own: marks for own, marks in self._marks.items() if caller not in (own[0], own[1].node)
        }
        if not self._timer.isActive():
            self._timer.start(_SETTLE_MS)

    def _exams(self) -> list[Exam]:
        self.reading, self.case, self.problem = None, None, ""
        exams, known, self._marks = [], self._marks, {}
        self._readings = StoredReading.all_in_scene(self._readings)
        for reading in self._readings:
            ct = reading.ct
            try:
                reading.require_readable()
                case = reading.case
            except InputError as error:
                self.problem = str(error) if ct and ct is self.ct else self.problem
                continue
            if ct is None:
                reading.delete()
                continue
            places = [(ct, source, source.uid) for source in reading.sources]
            self._marks |= {place: known.get(place) or current_marks(*place[:2]) for place in places}
            exams.append(Exam(reading, [mark for place in places for mark in self._marks[place]], case))
            if ct is self.ct:
                self.reading, self.case, self.model = reading, case, reading.model
        self.models = list(dict.fromkeys([*self.models, self.model]))
        return exams

    def _submit_next(self) -> None:
        requests = [(own, own.mark.request) for own in self.entries if isinstance(own.mark.request, Request)]
        self.stage = ""
        for entry, request in requests:
            if entry.waiting:
                self._in_progress = request.digest, self.model
                return self.worker.submit(request.block, request.mark, self.model)
        if not self.case or self.is_from_another_version:
            return None
        others = {own: checksum for own in self.models if own != self.model and (checksum := _checksum(own))}
        for entry, request in requests:
            if (finding := entry.finding) and finding.probability is not None:
                lacking = set(others.values()) - {own.model.checksum for own in finding.comparisons}
                if lacking and request.digest not in self._compared:
                    self._compared.add(request.digest)
                    self._in_progress = request.digest, self.model
                    return self.worker.compare(request.block, Case(self.case.model, (finding,)), list(others))
        return None

    def _on_stage(self, stage: str) -> None:
        self.stage = stage
        self.on_progress()

    def _on_answer(self, answer: Case | str) -> None:
        assert self._in_progress
        (digest, model), self._in_progress = self._in_progress, None
        if model == self.model:
            self._take(answer, digest)
        self.rescan()

    def _take(self, answer: Case | str, digest: str) -> None:
        if isinstance(answer, str):
            self.failures[digest] = answer
        elif not (fingerprint := answer.findings[0].fingerprint) or fingerprint.inputs != digest:
            self.failures[digest] = _("The CT changed while it was being scored.")
            self._marks.clear()
        elif self.reading and any(entry.mark.digest == digest for entry in self.entries):
            # Findings of an earlier version of the model are scored again, so that a case never mixes two.
            earlier = self.case.findings if self.case and self.case.model == answer.model else ()
            self.reading.case = replace(answer, findings=(*earlier, *answer.findings))
            self._compared.discard(digest)
            self.failures.pop(digest, None)


def _checksum(model: str) -> str | None:
    with suppress(OSError, *MALFORMED):  # the folder may be on another machine
        return model_checksum(CLASSIFIERS.get(model, Path(model)))
    return None
