"""Keeps a finding for every mark on the chosen CT.

A finding is looked up by the digest of its mark and the CT around it, so one that no longer matches
is never shown, whatever changes while the worker is busy.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.finding import Case, Finding
from NoduleClassifierLib.inference.catalog import CLASSIFIERS, find_model, model_checksum
from NoduleClassifierUi.marks import Mark, Request, change_events, current_marks
from NoduleClassifierUi.nodes import Node
from NoduleClassifierUi.packages import ensure_packages, packages_present
from NoduleClassifierUi.reading import Reading, Source, show_own_marks_of
from NoduleClassifierUi.worker_client import WorkerClient

_SETTLE_MS = 15  # one edit fires many events


@dataclass(frozen=True)
class Entry:
    """A mark with its finding, or with why scoring it failed, or with neither while it waits."""

    mark: Mark
    finding: Finding | None = None
    failure: str = ""

    @property
    def waiting(self) -> bool:
        return self.finding is None and not self.failure


class Scoring(slicer.util.VTKObservationMixin):
    def __init__(self) -> None:
        super().__init__()
        self.on_change: Callable[[], None] = lambda: None
        self.on_progress: Callable[[], None] = lambda: None  # only `stage` has changed
        self.ct: Node = None
        self.model = "default"
        self.case: Case | None = None
        self.entries: list[Entry] = []
        self.stage = ""  # of the request in progress
        self.problem = ""  # with the stored reading as a whole
        self.worker = WorkerClient(self._on_stage, self._on_answer)
        self._reading: Reading | None = None
        self._marks: dict[Source, list[Mark]] = {}
        self._failures: dict[str, str] = {}
        self._in_progress: tuple[str, str] | None = None  # digest and model
        self._timer = qt.QTimer()
        self._timer.setSingleShot(True)
        self._timer.connect("timeout()", self._rescan)
        self._rescan()

    @property
    def busy(self) -> bool:
        return self._timer.isActive() or any(entry.waiting for entry in self.entries)

    @property
    def is_from_another_version(self) -> bool:
        """Whether a reopened scene's results come from other weights than are installed now."""
        with suppress(OSError, ValueError):  # the folder may be on another machine
            folder = CLASSIFIERS.get(self.model, Path(self.model))
            return self.case is not None and self.case.model.checksum != model_checksum(folder)
        return False

    def set_ct(self, node: Node) -> None:
        self.ct = node
        self._marks.clear()
        show_own_marks_of(node)
        self._rescan()

    def set_model(self, model: str) -> None:
        """A bundled model's name, or a model folder's absolute path."""
        if model not in CLASSIFIERS:
            from NoduleClassifierLib.inference.model_card import read_classifier_card  # imports SciPy

            read_classifier_card(find_model(Path(model))[0])  # a wrong folder should not cost the results
        self.model, self.case = model, None
        if self._reading:
            self._reading.model = model
        self.retry()

    def add(self, source: Source) -> None:
        if self.ct is None or self.problem:
            raise InputError(self.problem or _("Choose a CT first."))
        (self._reading or Reading.create(self.ct, self.model)).add(source)
        self._rescan()

    def remove(self, source: Source) -> None:
        if self._reading:
            self._reading.remove(source)
        self._rescan()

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
        self._failures |= dict.fromkeys((request.digest for request in self._waiting()), _("Cancelled."))
        self._update()
        self.warm_up()

    def retry(self) -> None:
        self._failures.clear()
        self._update()

    def close(self) -> None:
        self.removeObservers()
        self._timer.stop()
        self.worker.stop()

    def _on_event(self, caller: Node, event: str) -> None:
        self._marks = {own: marks for own, marks in self._marks.items() if caller not in (own.node, self.ct)}
        if not self._timer.isActive():
            self._timer.start(_SETTLE_MS)

    def _rescan(self) -> None:
        scene = slicer.mrmlScene
        self.removeObservers()
        for event in (scene.NodeRemovedEvent, scene.EndBatchProcessEvent, scene.EndImportEvent):
            self.addObserver(scene, event, self._on_event)
        if scene.IsBatchProcessing():
            self._marks, self.entries = {}, []  # nothing watches the nodes until the batch ends
            return
        if self.ct and not scene.IsNodePresent(self.ct):
            self.ct = None
        self._open_reading()
        sources = self._reading.sources if self._reading else []
        self._marks = {
            source: self._marks.get(source) or current_marks(self.ct, source) for source in sources
        }
        for node in {self.ct, *(source.node for source in sources)} - {None}:
            for event in change_events(node):
                self.addObserver(node, event, self._on_event)
        self._timer.stop()
        self._update()

    def _open_reading(self) -> None:
        self._reading, self.case, self.problem = None, None, ""
        for reading in Reading.all_in_scene():
            if reading.ct is None:
                if reading.is_readable:
                    reading.delete()
            elif reading.ct is self.ct:
                try:
                    reading.require_readable()
                    self.case, self.model, self._reading = reading.case, reading.model, reading
                except InputError as error:
                    self.problem = str(error)

    def _update(self) -> None:
        """Match marks with findings, store those, and give the worker the next mark without one."""
        findings = self.case.findings if self.case else ()
        known = {own.fingerprint.inputs: own for own in findings if own.fingerprint}
        self.entries = [self._entry(mark, known) for marks in self._marks.values() for mark in marks]
        if self.case and self._reading:
            self.case = replace(
                self.case, findings=tuple(entry.finding for entry in self.entries if entry.finding)
            )
            self._reading.case = self.case
        if self._in_progress is None and (waiting := self._waiting()):
            self._in_progress, self.stage = (waiting[0].digest, self.model), ""
            self.worker.submit(waiting[0].block, waiting[0].roi, self.model)
        self.on_change()

    def _entry(self, mark: Mark, known: dict[str, Finding]) -> Entry:
        if isinstance(mark.request, InputError):
            return Entry(mark, Finding.refused(mark.name, mark.request))
        if finding := known.get(mark.request.digest):
            return Entry(mark, replace(finding, name=mark.name))
        return Entry(mark, failure=self._failures.get(mark.request.digest, ""))

    def _waiting(self) -> list[Request]:
        requests = (entry.mark.request for entry in self.entries if entry.waiting)
        return [request for request in requests if isinstance(request, Request)]

    def _on_stage(self, stage: str) -> None:
        self.stage = stage
        self.on_progress()

    def _on_answer(self, answer: Case | str) -> None:
        assert self._in_progress
        (digest, model), self._in_progress = self._in_progress, None
        if model == self.model:
            self._take(answer, digest)
        self._rescan()

    def _take(self, answer: Case | str, digest: str) -> None:
        if isinstance(answer, str):
            self._failures[digest] = answer
        elif (fingerprint := answer.findings[0].fingerprint) and fingerprint.inputs == digest:
            # Findings of an earlier version of the model are scored again, so that a case never mixes two.
            earlier = self.case.findings if self.case and self.case.model == answer.model else ()
            self.case = replace(answer, findings=(*earlier, *answer.findings))
            if self._reading:
                self._reading.case = self.case
        else:
            self._failures[digest] = _("The CT changed while it was being scored.")
            self._marks.clear()
