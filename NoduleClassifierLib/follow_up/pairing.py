"""Pairing a nodule with its counterpart on an earlier CT, once the two scans are known to belong together."""

from dataclasses import dataclass, replace

from NoduleClassifierLib.clinical.assessment import assess_nodule
from NoduleClassifierLib.clinical.rule_inputs import RuleInputs
from NoduleClassifierLib.core.case import Case
from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.facts import LUNG_RADS, PART_SOLID, Earlier
from NoduleClassifierLib.core.finding import Finding
from NoduleClassifierLib.core.headers import ScanHeaders
from NoduleClassifierLib.core.volume import Scan


@dataclass(frozen=True)
class EarlierExam:
    case: Case
    headers: ScanHeaders | None = None  # of its CT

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

    def paired(self, finding: Finding, earlier: Finding, ct: Scan, days: int | None = None) -> Finding:
        """The finding with its counterpart among this exam's. The reader's `days` go before the headers'."""
        if earlier.size is None or earlier.is_in_doubt:
            raise InputError(f"'{earlier.name}' is no measured nodule on the earlier CT. Pair another one.")
        if finding.measurements == earlier.measurements:  # all that tells for an export of release 0.1.0
            raise _same_scan()
        by_headers = days_between(self.headers, ct.headers)
        if days is None and not by_headers:
            raise InputError(
                "The scans' dates do not say how far apart they are. Give the `days` between them."
            )
        if finding.facts.earlier_type:
            core = earlier.facts.core_mm if finding.facts.earlier_type == PART_SOLID else None
            earlier = replace(
                earlier, facts=replace(earlier.facts, type=finding.facts.earlier_type, core_mm=core)
            )
        then = RuleInputs.of(earlier)
        advice = assess_nodule(earlier, replace(self.case.patient, guideline=LUNG_RADS)).guideline
        counterpart = Earlier(
            earlier.name,
            by_headers or 0 if days is None else days,
            then.mean_diameter_mm,
            then.volume_mm3,
            then.lower_bound,
            then.type,
            then.as_type(PART_SOLID).core_mm if PART_SOLID in then.other_types else then.core_mm,
            (advice and advice.result) or None,
            tuple(then.other_types),
            by_headers,
            self.case.scan.slice_thickness_mm if self.case.scan else None,
        )
        return replace(finding, facts=replace(finding.facts, earlier=counterpart))


def days_between(earlier: ScanHeaders | None, later: ScanHeaders | None) -> int | None:
    then, now = (headers.study_date if headers else None for headers in (earlier, later))
    return (now - then).days if now and then else None


def _same_scan() -> InputError:
    return InputError("The earlier CT is this very scan. Give the results of the exam before it.")
