"""A scan beside its earlier exam. The command line and Python come through here, and Slicer's worker too."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from NoduleClassifierLib import pipeline
from NoduleClassifierLib.core.block import slice_thickness_mm
from NoduleClassifierLib.core.facts import Likeness
from NoduleClassifierLib.core.finding import Finding, Match
from NoduleClassifierLib.core.marks import Mark, Mask, Point
from NoduleClassifierLib.core.volume import Position, Scan
from NoduleClassifierLib.follow_up.earlier_exam import EarlierExam, Hindsight, Sighting
from NoduleClassifierLib.follow_up.landmarks import Registration
from NoduleClassifierLib.follow_up.like_for_like import Measured, made_alike
from NoduleClassifierLib.follow_up.sighting import look_for
from NoduleClassifierLib.inference.loading import Models


@dataclass(frozen=True)
class ScanPair:
    ct: Scan
    exam: EarlierExam
    models: Models
    earlier_ct: Scan | None = None
    registration: Registration | None = None  # from the earlier CT to the present one

    @cached_property
    def sightings(self) -> list[Sighting]:
        """Of each of the exam's nodules on the present scan."""
        assert self.earlier_ct and self.registration
        return look_for(self.exam.nodules, self.earlier_ct, self.ct, self.registration, self.models.segmenter)

    def hindsight(self, finding: Finding, mark: Mark | None, earlier: Finding | None) -> Hindsight:
        """What the earlier CT adds to a finding. One without a counterpart is looked for there."""
        if earlier:
            return Hindsight(likeness=self._likeness(finding, mark, earlier))
        assert self.earlier_ct and self.registration
        (seen,) = look_for(
            [finding], self.ct, self.earlier_ct, self.registration.reversed(), self.models.segmenter
        )
        if seen.match is not Match.FOUND:
            return Hindsight(Match.NEW if seen.match is Match.GONE else seen.match)
        then = pipeline.analyse(
            self.earlier_ct, Point(seen.position, finding.name, confirmed=True), self.models
        )
        is_taken = then.outline and any(
            Mask(then.outline).covers(other.center) for other in self.exam.nodules if other.center
        )
        if not then.size or is_taken:
            return Hindsight(Match.DOUBTFUL)
        return Hindsight(Match.FOUND, replace(then, outline=None), self._likeness(finding, mark, then))

    def with_earlier_nodules(
        self, marked: Sequence[Finding], pairs: Mapping[int, Finding]
    ) -> tuple[list[Finding], dict[int, Finding]]:
        """The marked findings and then one for each other earlier nodule; and their counterparts, by place.

        The reader's `pairs` stand. An earlier nodule that is sighted within a marked one is paired with that.
        """
        findings, pairs = list(marked), dict(pairs)
        for then, seen in zip(self.exam.nodules, self.sightings, strict=True):
            if any(then is other for other in pairs.values()):
                continue
            free = (n for n, found in enumerate(marked) if n not in pairs and seen.is_within(found))
            if (n := next(free, None)) is not None:
                findings[n] = replace(marked[n], match=seen.match)
            else:
                n, found = (
                    len(findings),
                    seen.without_nodule(then.name)
                    if not seen.shows_something
                    else seen.settles(
                        pipeline.analyse(
                            self.ct, Point(seen.position, then.name, confirmed=True), self.models
                        )
                    ),
                )
                findings.append(
                    replace(found, finder_score=then.finder_score if then.is_unconfirmed else None)
                )
            pairs[n] = then
        return findings, pairs

    def _likeness(self, finding: Finding, mark: Mark | None, earlier: Finding) -> Likeness:
        now = Measured(finding, slice_thickness_mm(self.ct), self.ct, mark)
        then = Measured(
            earlier, self.exam.case.scan.slice_thickness_mm if self.exam.case.scan else 0, self.earlier_ct
        )
        if self.registration and self.earlier_ct and finding.center and earlier.center:
            now = now._replace(other_slice_z=_slice_z(self.earlier_ct, earlier.center, self.registration))
            then = then._replace(
                other_slice_z=_slice_z(self.ct, finding.center, self.registration.reversed())
            )
        return made_alike(self.exam.unlikeness(finding, earlier, self.ct), now, then, self.models.segmenter)


def _slice_z(ct: Scan, position: Position, registration: Registration) -> float:
    """Where on the other scan the middle of this one's slice through a place would lie."""
    return float(registration.moved(ct.grid.to_lps(ct.grid.to_index(position).round()))[2])
