"""Matching the marks of each CT with its findings and with the reader's notes.

A finding is looked up by the digest of its mark and the CT around it, so one that no longer matches
is never shown, whatever changes while the worker is busy.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from NoduleClassifierLib.clinical.assessment import pair
from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.facts import SIZE_FACTS
from NoduleClassifierLib.core.finding import Case, Finding
from NoduleClassifierUi.scene.nodes import Node
from NoduleClassifierUi.scene.scene_marks import SceneMark
from NoduleClassifierUi.scene.stored_reading import Note, StoredReading


@dataclass(frozen=True, eq=False)
class Entry:
    """A mark with its finding, or with why scoring it failed, or with neither while it waits."""

    mark: SceneMark
    note: Note
    finding: Finding | None = None
    failure: str = ""

    @property
    def name(self) -> str:
        return self.note.name or self.mark.name

    @property
    def waiting(self) -> bool:
        return self.finding is None and not self.failure


@dataclass(frozen=True)
class Exam:
    reading: StoredReading
    marks: Sequence[SceneMark]
    case: Case | None


def match(exams: Sequence[Exam], failures: Mapping[str, str]) -> dict[Node, list[Entry]]:
    """By CT. An earlier CT's entries are made first, since its categories lead to the later ones."""
    made: dict[Node, list[Entry]] = {}
    holders = {mark.key: exam for exam in exams for mark in exam.marks}

    def entries_of(exam: Exam) -> list[Entry]:
        if (ct := exam.reading.ct) not in made:
            made[ct] = []  # CTs that are paired in a circle end here
            findings, notes = exam.case.findings if exam.case else (), exam.reading.notes
            known = {own.fingerprint.inputs: own for own in findings if own.fingerprint}
            entries = (_entry(mark, notes.get(mark.key, Note()), known, failures) for mark in exam.marks)
            made[ct] = [paired(entry) for entry in entries if not entry.note.removed]
        return made[ct]

    def paired(entry: Entry) -> Entry:
        exam, days = holders.get(entry.note.pair), entry.note.days
        if not (exam and days and entry.finding):
            return entry
        then = next((own.finding for own in entries_of(exam) if own.mark.key == entry.note.pair), None)
        if not (then and then.size):
            return entry
        return replace(entry, finding=pair(entry.finding, then, days, exam.reading.patient))

    for exam in exams:
        entries_of(exam)
    return made


def _entry(mark: SceneMark, note: Note, known: Mapping[str, Finding], failures: Mapping[str, str]) -> Entry:
    if note.sized_on != mark.digest:
        note = replace(note, facts=replace(note.facts, **dict.fromkeys(SIZE_FACTS)))
    entry = Entry(mark, note)
    if isinstance(mark.request, InputError):
        return replace(entry, finding=Finding.refused(entry.name, mark.request))
    if finding := known.get(mark.digest):
        return replace(entry, finding=replace(finding, name=entry.name, facts=note.facts))
    return replace(entry, failure=failures.get(mark.digest, ""))
