"""How many nodules a search finds, against its false marks a scan, by LUNA16's rules."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from NoduleClassifierLib.core.scan_marks import KnownFinding
from NoduleClassifierLib.core.volume import Array, Position
from NoduleClassifierLib.evaluation.tables import markdown_table

FALSE_MARKS = (0.125, 0.25, 0.5, 1, 2, 4, 8)


@dataclass(frozen=True)
class SearchOutcome:
    """Of one scan. A crop around a nodule tells only whether that is found, and has no `false_scores`."""

    nodule_scores: list[float]  # the best of the finds within each nodule, or zero
    false_scores: list[float] | None

    @classmethod
    def of(
        cls, finds: Iterable[tuple[Position, float]], known: Sequence[KnownFinding], *, is_whole: bool = True
    ) -> Self:
        finds = list(finds)
        hits = [
            max((score for place, score in finds if nodule.holds(place)), default=0.0)
            for nodule in known
            if nodule.is_nodule
        ]
        false = [score for place, score in finds if not any(finding.holds(place) for finding in known)]
        return cls(hits, false if is_whole else None)


@dataclass(frozen=True)
class Froc:
    outcomes: Sequence[SearchOutcome]

    @property
    def nodule_scores(self) -> Array:
        return np.array([score for outcome in self.outcomes for score in outcome.nodule_scores])

    @property
    def scans(self) -> int:
        return sum(outcome.false_scores is not None for outcome in self.outcomes)

    @property
    def is_defined(self) -> bool:
        return bool(self.scans and self.nodule_scores.size)

    def threshold(self, false_marks: float) -> float:
        """Scores above it give at most so many false marks a scan."""
        false = sorted(
            (score for outcome in self.outcomes for score in outcome.false_scores or ()), reverse=True
        )
        return [*false, 0.0][min(int(false_marks * self.scans), len(false))]

    def sensitivity(self, false_marks: float) -> float:
        return float(np.mean(self.nodule_scores > self.threshold(false_marks)))

    @property
    def mean_sensitivity(self) -> float:
        return float(np.mean([self.sensitivity(count) for count in FALSE_MARKS]))

    def describe(self) -> str:
        rows = [
            [
                "Sensitivity",
                *(f"{self.sensitivity(count):.3f}" for count in FALSE_MARKS),
                f"{self.mean_sensitivity:.3f}",
            ],
            ["Scores above", *(f"{self.threshold(count):.3f}" for count in FALSE_MARKS), ""],
        ]
        table = markdown_table(["False marks a scan", *(f"{count:g}" for count in FALSE_MARKS), "Mean"], rows)
        return (
            f"{len(self.nodule_scores)} nodules, and the false marks of {self.scans} whole scans.\n\n{table}"
        )
