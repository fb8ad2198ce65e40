"""An earlier exam: whether it belongs to this scan, what carries over, and pairing its nodules."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from NoduleClassifierLib.clinical.assessment import assess_nodule
from NoduleClassifierLib.clinical.rule_inputs import RuleInputs
from NoduleClassifierLib.core.block import slice_thickness_mm
from NoduleClassifierLib.core.case import Case
from NoduleClassifierLib.core.errors import InputError, Status
from NoduleClassifierLib.core.facts import LUNG_RADS, PART_SOLID, Earlier, Likeness, PatientFacts
from NoduleClassifierLib.core.finding import Finding, Match
from NoduleClassifierLib.core.headers import ScanHeaders
from NoduleClassifierLib.core.marks import Mask
from NoduleClassifierLib.core.volume import Position, Scan

_LASTING_FACTS = (
    "guideline",
    "sex",
    "family_history",
    "emphysema",
    "high_risk",
    "cancer_or_immunosuppression",
)
_YEAR_DAYS = 365.25
_ABSENCES = {
    Match.GONE: (
        Status.GONE,
        "It is no longer seen: its place is clear, and the lung around it matches the earlier CT.",
    ),
    Match.NOT_COVERED: (
        Status.OUTSIDE_SCAN,
        "Its place lies outside this scan, so it could not be followed up.",
    ),
    Match.DOUBTFUL: (
        Status.NO_NODULE,
        "It was not found again, yet its place is not plainly clear. Look there, and mark it.",
    ),
}


@dataclass(frozen=True)
class Sighting:
    """Where a nodule of one scan is, or would be, on the other."""

    position: Position
    match: Match

    def without_nodule(self, name: str) -> Finding:
        return Finding(name, *_ABSENCES[self.match], position=self.position, match=self.match)

    def settles(self, finding: Finding) -> Finding:
        """The finding of a click at this place, with what the sighting says of it."""
        if self.match is Match.DOUBTFUL and finding.status is Status.NO_NODULE:
            return replace(
                self.without_nodule(finding.name), facts=finding.facts, finder_score=finding.finder_score
            )
        return replace(finding, match=self.match)

    @property
    def shows_something(self) -> bool:
        return self.match in (Match.FOUND, Match.DOUBTFUL)

    def is_within(self, finding: Finding | None) -> bool:
        return bool(
            self.shows_something
            and finding
            and finding.outline
            and Mask(finding.outline).covers(self.position)
        )


@dataclass(frozen=True)
class Hindsight:
    """What the earlier CT itself adds to a present finding."""

    match: Match | None = None  # if it had no counterpart, and was looked for there
    unmarked: Finding | None = None  # what was found, although the earlier exam does not list it
    likeness: Likeness | None = None


@dataclass(frozen=True)
class EarlierExam:
    case: Case
    headers: ScanHeaders | None = None  # of its CT
    tracking_uids: Mapping[str, str] = field(default_factory=dict)  # by name, as its DICOM objects have them

    @property
    def nodules(self) -> list[Finding]:
        """Those that are worth following up."""
        return [
            found for found in self.case.findings if found.size and not (found.is_in_doubt or found.same_as)
        ]

    def carried_over(self, days: int | None) -> PatientFacts:
        """The facts about the patient that still hold."""
        patient = self.case.patient
        lasting = {name: getattr(patient, name) for name in _LASTING_FACTS}
        if patient.age and days:
            lasting["age"] = min(patient.age + round(days / _YEAR_DAYS), 120)
        return PatientFacts(**lasting, baseline=False if patient.guideline == LUNG_RADS else None)

    def days_until(self, ct: Scan, days: int | None = None) -> int:
        """The reader's `days` go before the headers'."""
        if days is None and not (days := days_between(self.headers, ct.headers)):
            raise InputError(
                "The scans' dates do not say how far apart they are. Give the `days` between them."
            )
        return days

    def unlikeness(self, finding: Finding, earlier: Finding, ct: Scan) -> Likeness:
        """What is unlike about the two measurements, before anything is done about it."""
        then, now = self.case.scan and self.case.scan.slice_thickness_mm, slice_thickness_mm(ct)
        drawn_by = {
            None if found.outline_given else found.fingerprint and found.fingerprint.model
            for found in (finding, earlier)
        }
        return Likeness(
            unlike_slices=bool(then and max(then, now) > max(1.3 * min(then, now), min(then, now) + 0.6)),
            unlike_outlines=len(drawn_by) > 1,
        )

    def require_earlier_than(self, ct: Scan, *, same_patient: bool = False) -> None:
        """Refuse another patient, a later date, and the very same scan, as far as the two show them."""
        then, now, scan = self.headers or ScanHeaders(), ct.headers or ScanHeaders(), self.case.scan
        if not same_patient and (sign := then.other_patient_in(now)):
            raise InputError(
                f"The earlier CT is of another patient: the {sign} differ. "
                "Give this patient's, or state with `same_patient` that the two are one person."
            )
        is_same_series = (now.series_uid and now.series_uid == then.series_uid) or (
            scan and scan.is_series_of(ct)
        )
        if is_same_series or (scan and scan.samples and scan.has_voxels_of(ct)):
            raise _same_scan()
        if (days := days_between(self.headers, ct.headers)) is not None and days < 0:
            raise InputError(f"The earlier CT was made {-days} days after this one. Swap the two.")

    def with_hindsight(
        self, finding: Finding, earlier: Finding | None, ct: Scan, days: int | None, hindsight: Hindsight
    ) -> Finding:
        """What the reader says goes first: a nodule that is said to be new gets no counterpart."""
        if hindsight.match and not (earlier or finding.facts.new):
            finding, earlier = replace(finding, match=hindsight.match), hindsight.unmarked
        return self.paired(finding, earlier, ct, days, hindsight.likeness) if earlier else finding

    def paired(
        self,
        finding: Finding,
        earlier: Finding,
        ct: Scan,
        days: int | None = None,
        likeness: Likeness | None = None,
    ) -> Finding:
        """The finding with its counterpart on this exam's CT, whose lobe it takes over."""
        if earlier.size is None or earlier.is_in_doubt:
            raise InputError(f"'{earlier.name}' is no measured nodule on the earlier CT. Pair another one.")
        if finding.measurements == earlier.measurements:  # all that tells for an export of release 0.1.0
            raise _same_scan()
        if finding.side and earlier.side and finding.side != earlier.side:
            raise InputError(
                f"'{finding.name}' is in the {finding.side} lung, and the earlier '{earlier.name}' in the "
                f"{earlier.side}. Pair another one."
            )
        days, was_marked = self.days_until(ct, days), any(earlier is found for found in self.case.findings)
        if finding.facts.earlier_type:
            core = earlier.facts.core_mm if finding.facts.earlier_type == PART_SOLID else None
            earlier = replace(
                earlier, facts=replace(earlier.facts, type=finding.facts.earlier_type, core_mm=core)
            )
        then = RuleInputs.of(earlier)
        advice = assess_nodule(earlier, replace(self.case.patient, guideline=LUNG_RADS)).guideline
        before = earlier.facts.earlier if earlier.match is not Match.DOUBTFUL else None
        history = (*before.history, (before.days, before.like_volume_mm3)) if before else ()
        counterpart = Earlier(
            earlier.name,
            days,
            then.mean_diameter_mm,
            then.volume_mm3,
            then.lower_bound,
            then.type,
            then.as_type(PART_SOLID).core_mm if PART_SOLID in then.other_types else then.core_mm,
            (advice and advice.result) or None,
            tuple(then.other_types),
            days_between(self.headers, ct.headers),
            self.case.scan.slice_thickness_mm if self.case.scan else None,
            round(slice_thickness_mm(ct), 2),
            likeness := likeness or self.unlikeness(finding, earlier, ct),
            earlier.size.axes if earlier.size else None,
            self.tracking_uids.get(earlier.name, earlier.tracking_uid) if was_marked else "",
            was_marked,
            tuple((ago + days, round(mm3 * likeness.volume_factor, 2)) for ago, mm3 in history),
        )
        facts = replace(finding.facts, earlier=counterpart)
        if facts.is_in_upper_lobe is None and finding.match is not Match.DOUBTFUL:
            facts = replace(facts, lobe=earlier.facts.lobe, upper_lobe=earlier.facts.upper_lobe)
        return replace(finding, facts=facts, side=finding.side or (earlier.side if finding.match else None))


def days_between(earlier: ScanHeaders | None, later: ScanHeaders | None) -> int | None:
    then, now = (headers.study_date if headers else None for headers in (earlier, later))
    return (now - then).days if now and then else None


def _same_scan() -> InputError:
    return InputError("The earlier CT is this very scan. Give the results of the exam before it.")
