"""Matching the marks of each CT with its findings and with the reader's notes.

A finding is looked up by the digest of its mark and the CT around it, so one that no longer matches
is never shown, whatever changes while the worker is busy.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from NoduleClassifierLib.core.case import Case
from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.facts import SIZE_FACTS
from NoduleClassifierLib.core.finding import Finding, ModelInfo
from NoduleClassifierLib.core.marks import Mask
from NoduleClassifierLib.follow_up.pairing import EarlierExam
from NoduleClassifierUi.scene.nodes import Node, read_ct
from NoduleClassifierUi.scene.notes import Note
from NoduleClassifierUi.scene.scene_marks import SceneMark
from NoduleClassifierUi.scene.stored_reading import StoredReading


@dataclass(frozen=True, eq=False)
class Entry:
    """A mark with its finding, or with why scoring it failed, or with neither while it waits."""

    mark: SceneMark
    note: Note
    finding: Finding | None = None
    failure: str = ""
    pair_problem: str = ""  # why the pair in its note does not count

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
    stored: Case | None


def match(exams: Sequence[Exam], failure_of: Callable[[str], str]) -> dict[Node, list[Entry]]:
    """By CT. An earlier CT's entries are made first, since its categories lead to the later ones."""
    made: dict[Node, list[Entry]] = {}
    holders = {mark.key: exam for exam in exams for mark in exam.marks}

    def entries_of(exam: Exam) -> list[Entry]:
        if (ct := exam.reading.ct) not in made:
            made[ct] = []  # CTs that are paired in a circle end here
            findings, notes = exam.stored.findings if exam.stored else (), exam.reading.notes
            known = {finding.fingerprint.inputs: finding for finding in findings if finding.fingerprint}
            entries = (_entry(mark, notes.get(mark.key, Note()), known, failure_of) for mark in exam.marks)
            made[ct] = [paired(entry, ct) for entry in _listed(list(entries), exam.reading.min_score or 0)]
        return made[ct]

    def paired(entry: Entry, ct: Node) -> Entry:
        exam, note = holders.get(entry.note.pair), entry.note
        if not (exam and exam.stored and entry.finding and entry.finding.size):
            return entry
        then = next((other.finding for other in entries_of(exam) if other.mark.key == note.pair), None)
        if not (then and then.size):
            return entry
        try:
            scan, earlier = read_ct(ct), _earlier_exam(exam.reading, exam.stored.model, then)
            earlier.require_earlier_than(scan, same_patient=note.same_patient)
            return replace(entry, finding=earlier.paired(entry.finding, then, scan, note.days))
        except InputError as error:
            return replace(entry, pair_problem=str(error))

    for exam in exams:
        entries_of(exam)
    return made


def _listed(entries: Sequence[Entry], min_score: float) -> list[Entry]:
    """The reader's nodules, and then the suggestions that are sure enough and not marked already."""
    kept = [entry for entry in entries if not entry.note.removed]
    nodules = [entry for entry in kept if not entry.note.is_unconfirmed]
    outlines = [Mask(entry.finding.outline) for entry in nodules if entry.finding and entry.finding.outline]

    def is_marked(entry: Entry) -> bool:
        place = entry.mark.mark.place() if entry.mark.mark else None
        return place is not None and any(outline.covers(place) for outline in outlines)

    suggested = [
        entry for entry in kept if entry.note.is_unconfirmed and (entry.note.finder_score or 0) >= min_score
    ]
    return nodules + [entry for entry in suggested if not is_marked(entry)]


def _earlier_exam(reading: StoredReading, model: ModelInfo, finding: Finding) -> EarlierExam:
    ct = read_ct(reading.ct)
    return EarlierExam(Case.of(ct, model, [finding], reading.patient), ct.headers)


def _entry(
    mark: SceneMark, note: Note, known: Mapping[str, Finding], failure_of: Callable[[str], str]
) -> Entry:
    if note.sized_on != mark.digest:
        note = replace(note, facts=replace(note.facts, **dict.fromkeys(SIZE_FACTS)))
    entry = Entry(mark, note)
    if isinstance(mark.block, InputError):
        return replace(
            entry,
            finding=replace(
                Finding.refused(entry.name, mark.block), facts=note.facts, finder_score=note.finder_score
            ),
        )
    if finding := known.get(mark.digest):
        return replace(
            entry, finding=replace(finding, name=entry.name, facts=note.facts, finder_score=note.finder_score)
        )
    return replace(entry, failure=failure_of(mark.digest))
