"""The finder's suggestions in the scene. Each is a point of the module's own, whose note holds its score."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import count

from slicer.i18n import tr as _

from NoduleClassifierLib.core.scan_marks import Suggestion
from NoduleClassifierUi.scene.entries import Entry
from NoduleClassifierUi.scene.new_marks import POINT, new_mark
from NoduleClassifierUi.scene.nodes import marks_in_node, to_ras
from NoduleClassifierUi.scene.notes import Adjustments
from NoduleClassifierUi.scene.store import SceneStore
from NoduleClassifierUi.scene.stored_reading import MarkNode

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
        node = new_mark(POINT, _("Suggestion {number}").format(number=number))
        node.SetDisplayVisibility(False)
        node.AddControlPoint(to_ras(suggestion.position).tolist())
        reading.add(source := MarkNode(node, is_own=True))
        ((item, mark),) = marks_in_node(node, "").items()
        adjustments = replace(Adjustments().for_mark(mark), confirmed=True)  # see `Suggestion.mark`
        reading.note(source.key(item), finder_score=suggestion.score, adjustments=adjustments)
    if reading.min_score is None:
        reading.min_score = min_score


def accept(store: SceneStore, entry: Entry) -> None:
    """It takes the next free name of a nodule."""
    taken, names = (
        [other.name for other in store.entries],
        (_("Nodule {number}").format(number=n) for n in count(1)),
    )
    if entry.name.startswith(_("Suggestion {number}").format(number="")):
        entry.mark.source.node.SetName(next(name for name in names if name not in taken))
    store.note(entry, facts=replace(entry.note.facts, accepted=True))
