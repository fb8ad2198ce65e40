"""What the reader has said about one nodule. It is kept in the reading, and not in the user's nodes."""

import math
from dataclasses import dataclass, field, replace
from typing import Self

from NoduleClassifierLib.core.facts import NoduleFacts
from NoduleClassifierLib.core.marks import Mark
from NoduleClassifierLib.core.volume import Position
from NoduleClassifierLib.follow_up.earlier_exam import Hindsight, Sighting
from NoduleClassifierLib.follow_up.landmarks import Registration

_UNMOVED_MM = 0.05


@dataclass(frozen=True)
class Correction:
    position: Position
    is_inside: bool


@dataclass(frozen=True)
class Adjustments:
    """They hold for the mark as it was. Once that is moved, it may be on another nodule."""

    made_at: Position | None = None
    corrections: tuple[Correction, ...] = ()
    tightness: float = 0.0
    confirmed: bool = False

    def for_mark(self, mark: Mark) -> Self:
        place = mark.place()
        return self if place == self.made_at else type(self)(place)

    def applied_to(self, mark: Mark) -> Mark:
        if self.made_at is None or self.for_mark(mark) is not self:
            return mark
        if mark.takes_corrections:
            include, exclude = (
                [c.position for c in self.corrections if c.is_inside is side] for side in (True, False)
            )
            mark = mark.changed(include=include, exclude=exclude, tightness=self.tightness)
        return mark.changed(confirmed=self.confirmed)

    def with_correction(self, correction: Correction, voxel_mm: float) -> Self:
        """It takes the place of an opposite one at the same spot."""
        kept = (old for old in self.corrections if math.dist(old.position, correction.position) > voxel_mm)
        return replace(self, corrections=(*kept, correction))


@dataclass(frozen=True)
class Note:
    name: str = ""
    removed: bool = False
    facts: NoduleFacts = field(default_factory=NoduleFacts)
    sized_on: str = ""  # the digest of the mark whose sizes `facts` corrects
    pair: str = ""  # the key of the same nodule on an earlier CT
    days: int | None = None  # since then
    same_patient: bool = False  # although the two CTs' headers differ
    adjustments: Adjustments = field(default_factory=Adjustments)
    finder_score: float | None = None  # if the finder suggested it; `removed` then means dismissed
    sighting: Sighting | None = None  # if the follow-up placed or paired the mark
    hindsight: Hindsight | None = None
    hindsight_on: str = ""  # the outlines that it holds for

    def sighting_at(self, mark: Mark | None) -> Sighting | None:
        """Once the reader has moved the mark, the pair is the reader's."""
        place = mark and mark.place()
        return (
            self.sighting
            if self.sighting and place and math.dist(place, self.sighting.position) < _UNMOVED_MM
            else None
        )

    @property
    def is_unconfirmed(self) -> bool:
        return self.finder_score is not None and not self.facts.accepted


@dataclass(frozen=True)
class FollowUpNote:
    """What a reading keeps about the earlier CT that it was registered with."""

    registration: Registration
    placement: tuple[float, ...]  # of both scans; the registration is void once either is moved
    same_patient: bool = False
    days: int | None = None  # if the reader gave them
