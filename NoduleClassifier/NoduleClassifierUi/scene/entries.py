"""Matching the marks of each CT with its findings and with the reader's notes.

A finding is looked up by the digest of its mark and the CT around it, so one that no longer matches
is never shown, whatever changes while the worker is busy.
"""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from NoduleClassifierLib.core.case import Case
from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.facts import SIZE_FACTS, Likeness, PatientFacts
from NoduleClassifierLib.core.finding import Finding, ModelInfo
from NoduleClassifierLib.core.marks import Mask
from NoduleClassifierLib.core.volume import Volume
from NoduleClassifierLib.follow_up.earlier_exam import EarlierExam, Hindsight
from NoduleClassifierUi.scene.nodes import Node
from NoduleClassifierUi.scene.notes import FollowUpNote, Note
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
    earlier_ct: Node = None  # that it is compared with
    earlier_exam: EarlierExam | None = None
    earlier: Finding | None = None  # its counterpart there
    needs_hindsight: str = ""  # names the look at the earlier CT that the worker has yet to take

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
    by_ct, as_earlier = {exam.reading.ct: exam for exam in exams}, dict[Node, EarlierExam]()

    def entries_of(exam: Exam) -> list[Entry]:
        if (ct := exam.reading.ct) not in made:
            made[ct] = []  # CTs that are paired in a circle end here
            findings, notes = exam.stored.findings if exam.stored else (), exam.reading.notes
            known = {finding.fingerprint.inputs: finding for finding in findings if finding.fingerprint}
            entries = (_entry(mark, notes.get(mark.key, Note()), known, failure_of) for mark in exam.marks)
            follow_up = exam.reading.follow_up
            made[ct] = [
                compared(entry, exam.reading, follow_up)
                for entry in _listed(list(entries), exam.reading.min_score or 0)
            ]
        return made[ct]

    def compared(entry: Entry, reading: StoredReading, follow_up: FollowUpNote | None) -> Entry:
        pair = entry.note.pair
        before = holders.get(pair) if pair else by_ct.get(reading.earlier_ct) if follow_up else None
        if not (before and before.stored and entry.finding):
            return entry
        others, ct = [other for other in entries_of(before) if other.finding], before.reading.ct
        try:
            exam = as_earlier[ct] = as_earlier.get(ct) or earlier_exam(
                before.reading, before.stored.model, others
            )
            by_key = {
                other.mark.key: then
                for other, then in zip(others, exam.case.findings, strict=True)
                if then.size
            }
            if pair and pair not in by_key:
                return entry
            entry = replace(entry, earlier_ct=ct, earlier_exam=exam, earlier=by_key.get(pair))
            return _beside_earlier(entry, reading.scan(), follow_up if ct is reading.earlier_ct else None)
        except InputError as error:
            return replace(entry, pair_problem=str(error), earlier=None)

    for exam in exams:
        entries_of(exam)
    return made


def earlier_exam(reading: StoredReading, model: ModelInfo, entries: Sequence[Entry]) -> EarlierExam:
    ct, findings = reading.scan(), [entry.finding for entry in entries if entry.finding]
    return EarlierExam(Case.of(ct, model, findings, reading.patient, carried_over(entries)), ct.headers)


def carried_over(entries: Sequence[Entry]) -> PatientFacts | None:
    """From the exam that these nodules are compared with."""
    for entry in entries:
        if entry.earlier_exam and entry.finding and (earlier := entry.finding.facts.earlier):
            return entry.earlier_exam.carried_over(earlier.days)
    return None


def _beside_earlier(entry: Entry, ct: Volume, follow_up: FollowUpNote | None) -> Entry:
    finding, exam, earlier, note = entry.finding, entry.earlier_exam, entry.earlier, entry.note
    assert finding and exam
    if not follow_up:  # else that was checked before the registration
        exam.require_earlier_than(ct, same_patient=note.same_patient)
    hindsight, wanted = Hindsight(), ""
    if (
        finding.size
        and not finding.is_in_doubt
        and not (earlier and exam.unlikeness(finding, earlier, ct) == Likeness())
    ):
        subject = (
            f"{finding.fingerprint} "
            f"{earlier.fingerprint if earlier else [then.position for then in exam.nodules]}"
        )
        subject = hashlib.sha256(subject.encode()).hexdigest()[:20]
        hindsight, wanted = (
            (note.hindsight, "") if note.hindsight and note.hindsight_on == subject else (hindsight, subject)
        )
    days = note.days or (follow_up.days if follow_up else None)
    finding = exam.with_hindsight(finding, earlier, ct, days, hindsight)
    return replace(entry, finding=finding, earlier=earlier or hindsight.unmarked, needs_hindsight=wanted)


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


def _entry(
    mark: SceneMark, note: Note, known: Mapping[str, Finding], failure_of: Callable[[str], str]
) -> Entry:
    if mark.block is not None and note.sized_on != mark.digest:
        note = replace(note, facts=replace(note.facts, **dict.fromkeys(SIZE_FACTS)))
    entry, sighting = Entry(mark, note), note.sighting_at(mark.mark)
    if sighting and not sighting.shows_something:
        finding = sighting.without_nodule(entry.name)
    elif isinstance(mark.block, InputError):
        finding = Finding.refused(entry.name, mark.block)
    elif mark.digest in known:
        finding = sighting.settles(known[mark.digest]) if sighting else known[mark.digest]
    else:
        return replace(entry, failure=failure_of(mark.digest))
    return replace(
        entry, finding=replace(finding, name=entry.name, facts=note.facts, finder_score=note.finder_score)
    )
