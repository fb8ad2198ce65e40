"""An earlier CT's nodules on the chosen one. Each becomes a point, unless it is marked already."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import date

from slicer.i18n import tr as _

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.finding import Finding
from NoduleClassifierLib.core.marks import free_name
from NoduleClassifierLib.core.volume import Position, Volume, as_position
from NoduleClassifierLib.follow_up.earlier_exam import EarlierExam, Sighting, days_between
from NoduleClassifierLib.follow_up.landmarks import Registration
from NoduleClassifierLib.worker.whole_exam import LookBack
from NoduleClassifierUi.scene.entries import Entry, earlier_exam
from NoduleClassifierUi.scene.new_marks import add_confirmed_point
from NoduleClassifierUi.scene.nodes import Node, read_ct
from NoduleClassifierUi.scene.notes import FollowUpNote
from NoduleClassifierUi.scene.store import SceneStore
from NoduleClassifierUi.scene.stored_reading import placement_of

_AROUND_MM = 60.0  # beyond a nodule's length


def earlier_cts(store: SceneStore) -> list[Node]:
    """The other CTs with nodules that are not dated later than the chosen one, the most recent first."""
    dated: dict[Node, date] = {}
    for ct, entries in store.entries_by_ct.items():
        if store.ct not in (None, ct) and any(map(_is_to_be_followed, entries)):
            with suppress(InputError):
                headers = store.reading_of(ct).scan().headers
                present = (store.reading.scan() if store.reading else read_ct(store.ct)).headers
                if (days_between(headers, present) or 0) >= 0:
                    dated[ct] = (headers and headers.study_date) or date.min
    return sorted(dated, key=lambda ct: dated[ct])[::-1]


def exam_to_follow(store: SceneStore, ct: Node) -> tuple[EarlierExam, list[str]]:
    """And the key of each of its nodules."""
    entries = list(filter(_is_to_be_followed, store.entries_by_ct.get(ct, [])))
    if not (entries and (case := store.reading_of(ct).case)):
        raise InputError(
            _("The earlier CT has no measured nodule. Choose it above, and mark its nodules first.")
        )
    exam = earlier_exam(store.reading_of(ct), case.model, entries)
    return exam, [
        entry.mark.key for entry, found in zip(entries, exam.case.findings, strict=True) if not found.same_as
    ]


def add_sightings(
    store: SceneStore,
    earlier_ct: Node,
    sightings: Mapping[str, tuple[Finding, Sighting]],
    registration: Registration,
    *,
    same_patient: bool,
) -> None:
    """By the earlier nodule's key. Pairs that are there already stand, so a second run adds nothing."""
    reading, names = store.open_reading(), [then.name for then, _sighting in sightings.values()]
    before = reading.follow_up if reading.earlier_ct is earlier_ct else None
    placement = placement_of(store.ct, earlier_ct)
    reading.set_follow_up(
        earlier_ct, FollowUpNote(registration, placement, same_patient, before.days if before else None)
    )
    paired = {entry.note.pair for entry in store.entries}
    free = [
        entry for entry in store.entries if entry.note.pair not in sightings and not entry.note.is_unconfirmed
    ]
    for key, (then, sighting) in sightings.items():
        if key in paired:
            continue
        entry = next((entry for entry in free if sighting.is_within(entry.finding)), None)
        if entry and entry.mark.mark and (place := entry.mark.mark.place()):
            free.remove(entry)
            reading.note(
                entry.mark.key,
                pair=key,
                days=None,
                sighting=replace(sighting, position=place),
                name=then.name,
            )
        else:
            add_confirmed_point(reading, then.name, sighting.position, pair=key, sighting=sighting)
    for entry in (entry for entry in free if entry.name in names):
        names.append(free_name(_("Nodule"), [*names, *(other.name for other in store.entries)]))
        reading.note(entry.mark.key, name=names[-1])


def look_back(store: SceneStore, entry: Entry) -> LookBack:
    reading, finding, exam = store.open_reading(), entry.finding, entry.earlier_exam
    assert finding and finding.size and finding.center and exam
    registration = follow_up.registration if (follow_up := reading.follow_up) else None
    place = (
        entry.earlier.center
        if entry.earlier
        else registration and registration.reversed().moved(finding.center)
    )
    reach_mm = _AROUND_MM + finding.size.long_axis_mm

    def around(ct: Volume, position: Position) -> Volume:
        return ct.crop(ct.grid.region(position, reach_mm))

    now, then = (
        around(reading.scan(), finding.center),
        around(store.reading_of(entry.earlier_ct).scan(), as_position(place)),
    )
    return LookBack(
        store.models,
        entry.needs_hindsight,
        now,
        then,
        exam,
        registration,
        finding,
        entry.mark.mark,
        entry.earlier,
    )


def _is_to_be_followed(entry: Entry) -> bool:
    finding = entry.finding
    return bool(finding and finding.size and not (finding.is_in_doubt or finding.is_unconfirmed))
