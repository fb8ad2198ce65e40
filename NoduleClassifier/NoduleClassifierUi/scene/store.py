"""Watches the scene, and keeps an entry for every mark in it and a case for the chosen CT."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import slicer
from slicer.i18n import tr as _

from NoduleClassifierLib.clinical.assessment import Assessment, assess
from NoduleClassifierLib.core.case import Case, ScanRecord
from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.facts import PatientFacts
from NoduleClassifierLib.core.finding import ModelInfo
from NoduleClassifierLib.follow_up.earlier_exam import Hindsight
from NoduleClassifierLib.worker.messages import ModelChoice, Scored
from NoduleClassifierUi.scene.entries import Entry, Exam, carried_over, match
from NoduleClassifierUi.scene.nodes import Node
from NoduleClassifierUi.scene.notes import Adjustments
from NoduleClassifierUi.scene.scene_marks import SceneMark, change_events, current_marks
from NoduleClassifierUi.scene.stored_reading import MarkNode, StoredReading
from NoduleClassifierUi.timers import later

_CUTTING_S = 0.03  # many marks at once are cut over several turns of the event loop
_SETTLE_MS = 15  # one edit fires many events


class SceneStore(slicer.util.VTKObservationMixin):
    def __init__(self) -> None:
        super().__init__()
        self.listeners: list[Callable[[], None]] = []  # called after each `rescan`
        self.failure_of: Callable[[str], str] = lambda digest: ""
        self.ct: Node = None
        self.models = ModelChoice()
        self.reading: StoredReading | None = None
        self.case: Case | None = None
        self.assessment = Assessment((), None)  # of the case
        self.entries_by_ct: dict[Node, list[Entry]] = {}
        self.problem = ""  # with the stored reading as a whole
        self._readings: list[StoredReading] = []
        self._marks: dict[tuple[Node, MarkNode, str], list[SceneMark]] = {}
        self._timer = later(self.rescan)
        self.rescan()

    @property
    def entries(self) -> list[Entry]:
        return self.entries_by_ct.get(self.ct, [])

    @property
    def patient(self) -> PatientFacts:
        return self.reading.patient if self.reading else PatientFacts()

    @property
    def is_settled(self) -> bool:
        """Whether the entries show the scene as it is now."""
        return not self._timer.isActive()

    def set_ct(self, node: Node) -> None:
        self.ct = node
        self.rescan()

    def set_models(self, models: ModelChoice) -> None:
        self.models = models
        if self.reading:
            self.reading.models = models
        self.rescan()

    def set_patient(self, facts: PatientFacts) -> None:
        self.open_reading().patient = facts
        self.rescan()

    def open_reading(self) -> StoredReading:
        if self.ct is None or self.problem:
            raise InputError(self.problem or _("Choose a CT first."))
        self.reading = self.reading or StoredReading.create(self.ct, self.models)
        return self.reading

    def add(self, source: MarkNode) -> None:
        self.open_reading().add(source)
        self.rescan()

    def remove(self, entry: Entry) -> None:
        is_alone = sum(other.mark.source == entry.mark.source for other in self.entries) == 1
        if is_alone and entry.note.finder_score is None:  # a dismissed suggestion is remembered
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

    def adjust(self, entry: Entry, adjustments: Adjustments) -> None:
        self._forget_marks_of(entry.mark.source.node)
        self.note(entry, adjustments=adjustments)

    def keep(self, scored: Scored) -> None:
        """Findings of an earlier version of the model are dropped, so that a case never mixes two."""
        if self.reading and (fingerprint := scored.finding.fingerprint):
            stored = self.reading.case
            kept = stored.findings if stored and stored.model == scored.model else ()
            others = (finding for finding in kept if finding.fingerprint != fingerprint)
            if any(entry.mark.digest == fingerprint.inputs for entry in self.entries):
                self.reading.case = Case(scored.model, (*others, scored.finding))

    def keep_hindsight(self, subject: str, hindsight: Hindsight) -> None:
        for entry in (entry for entry in self.entries if entry.needs_hindsight == subject):
            self.open_reading().note(entry.mark.key, hindsight=hindsight, hindsight_on=subject)

    def finished_case(self) -> Case:
        self.rescan()
        if not self.case or not all(entry.finding and not entry.needs_hindsight for entry in self.entries):
            raise InputError(_("Some nodules have no result yet. Wait for them, try again, or remove them."))
        return replace(self.case, scan=ScanRecord.of(self.open_reading().scan(), self.case.findings))

    def reading_of(self, ct: Node) -> StoredReading:
        return next(reading for reading in self._readings if reading.ct is ct)

    def begin_case(self, model: ModelInfo) -> None:
        """So that a scan without a nodule can have a report too."""
        if not (reading := self.open_reading()).case:
            reading.case = Case(model, ())

    def close(self) -> None:
        self.removeObservers()
        self._timer.stop()

    def rescan(self) -> None:
        """Match the scene's marks with the stored findings."""
        scene = slicer.mrmlScene
        self.removeObservers()
        for event in (scene.NodeRemovedEvent, scene.EndBatchProcessEvent, scene.EndImportEvent):
            self.addObserver(scene, event, self._on_event)
        if scene.IsBatchProcessing():
            self._marks, self.entries_by_ct = {}, {}  # nothing watches the nodes until the batch ends
            return
        if self.ct and not scene.IsNodePresent(self.ct):
            self.ct = None
        self.entries_by_ct = match(self._exams(), self.failure_of)
        for node in {node for ct, source, _uid in self._marks for node in (ct, source.node)}:
            for event in change_events(node):
                self.addObserver(node, event, self._on_event)
        self._timer.stop()
        if any(mark.block is None for marks in self._marks.values() for mark in marks):
            self._timer.start(0)
        self._assemble_case()
        for listener in self.listeners:
            listener()

    def _on_event(self, caller: Node, event: str) -> None:
        self._forget_marks_of(caller)
        if not self._timer.isActive():
            self._timer.start(_SETTLE_MS)

    def _forget_marks_of(self, node: Node) -> None:
        self._marks = {
            place: marks for place, marks in self._marks.items() if node not in (place[0], place[1].node)
        }

    def _exams(self) -> list[Exam]:
        self.reading, self.problem = None, ""
        exams, known, self._marks = [], self._marks, {}
        deadline, has_cut = time.monotonic() + _CUTTING_S, False
        self._readings = StoredReading.all_in_scene(self._readings)
        for reading in self._readings:
            ct = reading.ct
            try:
                reading.require_readable()
                stored, notes = reading.case, reading.notes
            except InputError as error:
                self.problem = str(error) if ct and ct is self.ct else self.problem
                continue
            if ct is None:
                reading.delete()
                continue
            places = [(ct, source, source.uid) for source in reading.sources]
            self._marks |= {place: known.get(place) or current_marks(place[1], notes) for place in places}
            for marks in (self._marks[place] for place in places):
                for n, mark in enumerate(marks):
                    if mark.block is None and (not has_cut or time.monotonic() < deadline):
                        marks[n], has_cut = mark.cut_from(reading), True
            exams.append(Exam(reading, [mark for place in places for mark in self._marks[place]], stored))
            if ct is self.ct:
                self.reading, self.models = reading, replace(reading.models, finder=self.models.finder)
        return exams

    def _assemble_case(self) -> None:
        """Its findings know of each other, as when two overlap, so the entries take theirs from it."""
        self.case, self.assessment = None, Assessment((), None)
        if not (self.reading and (stored := self.reading.case)):
            return
        removed = {key for key, note in self.reading.notes.items() if note.removed}
        marks = (mark for place, marks in self._marks.items() if place[0] is self.ct for mark in marks)
        digests = {mark.digest for mark in marks if mark.key not in removed}
        in_use = tuple(
            found for found in stored.findings if found.fingerprint and found.fingerprint.inputs in digests
        )
        if (
            len(in_use) < len(stored.findings)
            and self.is_settled
            and not any(entry.waiting for entry in self.entries)
        ):
            self.reading.case = Case(stored.model, in_use)
        with suppress(InputError):  # each entry says what is wrong with the CT
            findings = [entry.finding for entry in self.entries if entry.finding]
            self.case = Case.of(
                self.reading.scan(),
                stored.model,
                findings,
                self.patient,
                carried_over(self.entries),
                sampled=False,
            )
            self.assessment = assess(self.case)
            noted = iter(self.case.findings)
            self.entries_by_ct[self.ct] = [
                replace(entry, finding=entry.finding and next(noted)) for entry in self.entries
            ]
