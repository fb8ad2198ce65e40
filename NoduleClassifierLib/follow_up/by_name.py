"""A follow-up as `classify` runs it, where the reader calls the nodules by their names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path

from NoduleClassifierLib.core.case import Case, ScanRecord
from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.facts import PatientFacts
from NoduleClassifierLib.core.finding import Finding, Match
from NoduleClassifierLib.core.marks import Mark, free_name
from NoduleClassifierLib.core.volume import Scan
from NoduleClassifierLib.follow_up.comparison import ScanPair
from NoduleClassifierLib.follow_up.earlier_exam import EarlierExam, Hindsight
from NoduleClassifierLib.follow_up.landmarks import Registration
from NoduleClassifierLib.follow_up.registration import register
from NoduleClassifierLib.inference.loading import Models
from NoduleClassifierLib.reports.export_folder import read_case, read_export_headers, read_tracking_uids


@dataclass
class FollowUp:
    ct: Scan
    exam: EarlierExam
    earlier_ct: Scan | None
    registration: Registration | None
    pairs: Mapping[str, str]
    days: int
    _counterparts: dict[int, Finding] = field(default_factory=dict)  # by the finding's place in the case

    @classmethod
    def open(
        cls,
        ct: Scan,
        earlier: Case | str | PathLike[str] | None,
        earlier_ct: Scan | None,
        pairs: Mapping[str, str],
        days: int | None,
        *,
        same_patient: bool,
    ) -> "FollowUp | None":
        """Refuses what does not belong together, before any model is loaded."""
        if earlier is None and not (earlier_ct or pairs or days is not None):
            return None
        if earlier is None or not (earlier_ct or pairs):
            raise InputError("To compare with an earlier CT, give `earlier`, and `earlier_ct` or `pairs`.")
        exam = _read_exam(earlier, earlier_ct)
        require_among(list(pairs.values()), [found.name for found in exam.case.findings], "the earlier CT")
        if len(set(pairs.values())) < len(pairs):
            raise InputError("Two nodules are paired with the same earlier one. Pair each with its own.")
        exam.require_earlier_than(ct, same_patient=same_patient)
        registration = register(earlier_ct, ct) if earlier_ct else None
        return cls(ct, exam, earlier_ct, registration, pairs, exam.days_until(ct, days))

    @property
    def carried_over(self) -> PatientFacts:
        return self.exam.carried_over(self.days)

    def add_earlier_nodules(
        self, marked: Sequence[Finding], marks: Sequence[Mark], models: Models
    ) -> list[Finding]:
        """A mark without a name of its own takes that of its counterpart."""
        if not self.registration:
            return list(marked)
        self._counterparts = self._named_in(marked)
        by_reader = set(self._counterparts)
        findings, self._counterparts = self._scans(models).with_earlier_nodules(marked, self._counterparts)
        taken = [found.name for found in self.exam.case.findings] + [mark.name for mark in marks]
        for n, mark in enumerate(marks):
            if not mark.name:
                name = self._counterparts[n].name if n in self._counterparts else free_name("Nodule", taken)
                findings[n] = replace(findings[n], name=name)
                taken.append(name)
            findings[n] = replace(findings[n], match=Match.FOUND) if n in by_reader else findings[n]
        self.pairs = {
            now: then for now, then in self.pairs.items() if now not in [marked[n].name for n in by_reader]
        }
        return findings

    def paired(self, findings: Sequence[Finding], marks: Sequence[Mark], models: Models) -> list[Finding]:
        """The marks are those of the first findings."""
        require_among(list(self.pairs), [found.name for found in findings], "this CT")
        by_reader, scans, paired = self._named_in(findings), self._scans(models), []
        for n, finding in enumerate(findings):
            earlier = by_reader.get(n) or self._counterparts.get(n)
            if n not in by_reader and any(earlier is other for other in by_reader.values()):
                if not finding.size:
                    continue  # the reader has found it elsewhere
                earlier, finding = None, replace(finding, match=None)
            if n in by_reader and finding.size and self.registration:
                finding = replace(finding, match=Match.FOUND)
            can_compare = (
                finding.size and not finding.is_in_doubt and (earlier.size if earlier else self.registration)
            )
            hindsight = (
                scans.hindsight(finding, marks[n] if n < len(marks) else None, earlier)
                if can_compare
                else Hindsight()
            )
            paired.append(self.exam.with_hindsight(finding, earlier, self.ct, self.days, hindsight))
        return paired

    def _named_in(self, findings: Sequence[Finding]) -> dict[int, Finding]:
        by_name = {found.name: found for found in self.exam.case.findings}
        return {
            n: by_name[self.pairs[found.name]] for n, found in enumerate(findings) if found.name in self.pairs
        }

    def _scans(self, models: Models) -> ScanPair:
        return ScanPair(self.ct, self.exam, models, self.earlier_ct, self.registration)


def require_among(wanted: Sequence[str], names: Sequence[str], where: str) -> None:
    for name in wanted:
        if names.count(name) != 1:
            raise InputError(
                f"'{name}' names {names.count(name)} nodules of {where}, which has: {', '.join(names)}. "
                "Give a name that one nodule has."
            )


def _read_exam(earlier: Case | str | PathLike[str], ct: Scan | None) -> EarlierExam:
    if isinstance(earlier, Case):
        exam = EarlierExam(earlier, earlier.scan.headers if earlier.scan else None)
    else:
        path = Path(earlier)
        exam = EarlierExam(read_case(path), read_export_headers(path), read_tracking_uids(path))
    if ct is None:
        return exam
    series = {headers.series_uid for headers in (exam.headers, ct.headers) if headers and headers.series_uid}
    is_on_it = all(ct.grid.contains(found.center) for found in exam.nodules if found.center)
    if not (exam.case.scan.is_of(ct) if exam.case.scan else is_on_it and len(series) < 2):
        raise InputError(
            "The `earlier` results are not those of `earlier_ct`. Give the CT that they were made on."
        )
    case = replace(exam.case, scan=exam.case.scan or ScanRecord.of(ct, exam.case.findings))
    return replace(exam, case=case, headers=ct.headers or exam.headers)
