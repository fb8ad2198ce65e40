"""What is known, and what is suggested, about the nodules of a whole scan."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from NoduleClassifierLib.core.finding import Finding
from NoduleClassifierLib.core.marks import Mask, Point
from NoduleClassifierLib.core.volume import Position

_UNSIZED_MM = 10.0


@dataclass(frozen=True)
class Suggestion:
    """A place that the finder takes for a nodule.

    Its `score` says how surely, and nothing about malignancy.

    >>> best = find(ct)[0]
    >>> classify(ct, best.mark("left lower lobe"))
    """

    position: Position
    score: float
    diameter_mm: float  # of a ball of its volume

    @property
    def importance(self) -> float:
        return self.score * self.diameter_mm

    def mark(self, name: str = "") -> Point:
        """Whether it is a nodule is left to the reader, so the segmenter's doubt does not keep it from a
        score.
        """
        return Point(self.position, name, confirmed=True)


@dataclass(frozen=True)
class KnownFinding:
    """One that is no nodule by LUNA16's rule counts neither as a hit nor as a false mark."""

    position: Position
    diameter_mm: float | None
    is_nodule: bool

    @property
    def radius_mm(self) -> float:
        return (self.diameter_mm or _UNSIZED_MM) / 2

    def holds(self, position: Position) -> bool:
        return math.dist(position, self.position) <= self.radius_mm


def unmarked(suggestions: Iterable[Suggestion], findings: Iterable[Finding]) -> list[Suggestion]:
    """Those that lie in none of the findings' outlines."""
    outlines = [Mask(finding.outline) for finding in findings if finding.outline]
    return [found for found in suggestions if not any(outline.covers(found.position) for outline in outlines)]
