"""The finder's suggestions in the scene. Each is a point of the module's own, whose note holds its score."""

import math
from collections.abc import Sequence
from dataclasses import replace

from slicer.i18n import tr as _

from NoduleClassifierLib.core.marks import free_name
from NoduleClassifierLib.core.scan_marks import Suggestion
from NoduleClassifierUi.scene.entries import Entry
from NoduleClassifierUi.scene.new_marks import add_confirmed_point
from NoduleClassifierUi.scene.nodes import marks_in_node
from NoduleClassifierUi.scene.store import SceneStore

_SAME_PLACE_MM = 3.0


def add_suggestions(store: SceneStore, suggestions: Sequence[Suggestion], min_score: float) -> None:
    """A second search adds none that was suggested before, whether it was accepted or dismissed."""
    reading = store.open_reading()
    suggested = {
        key.partition("/")[0] for key, note in reading.notes.items() if note.finder_score is not None
    }
    earlier = [
        place
        for source in reading.sources
        if source.uid in suggested
        for mark in marks_in_node(source.node, source.segment_id).values()
        if (place := mark.place())
    ]
    new = [
        s
        for s in suggestions
        if all(math.dist(s.position, other) > max(_SAME_PLACE_MM, s.diameter_mm / 2) for other in earlier)
    ]
    for number, suggestion in enumerate(new, len(earlier) + 1):
        name = _("Suggestion {number}").format(number=number)
        add_confirmed_point(reading, name, suggestion.position, finder_score=suggestion.score)
    if reading.min_score is None:
        reading.min_score = min_score


def accept(store: SceneStore, entry: Entry) -> None:
    """It takes the next free name of a nodule."""
    if entry.name.startswith(_("Suggestion {number}").format(number="")):
        entry.mark.source.node.SetName(free_name(_("Nodule"), [other.name for other in store.entries]))
    store.note(entry, facts=replace(entry.note.facts, accepted=True))
