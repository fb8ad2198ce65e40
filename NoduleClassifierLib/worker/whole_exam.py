"""The requests that are about a whole exam, and the look back at an earlier one."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from NoduleClassifierLib.core.case import Case
from NoduleClassifierLib.core.finding import Finding
from NoduleClassifierLib.core.marks import Mark
from NoduleClassifierLib.core.volume import Array, Volume
from NoduleClassifierLib.follow_up.earlier_exam import EarlierExam
from NoduleClassifierLib.follow_up.landmarks import Registration
from NoduleClassifierLib.worker.messages import Answer, Exported, Followed, Progress, Request, Searched


@dataclass(frozen=True)
class ScanRequest(Request):
    subject: str  # changes with the scans, their voxels and their places
    ct: Volume

    @property
    def key(self) -> str:
        return self.subject


@dataclass(frozen=True)
class Search(ScanRequest):
    def run(self, report: Callable[[Progress], None]) -> Answer:
        from NoduleClassifierLib.inference.loading import load_finder, load_segmenter
        from NoduleClassifierLib.search import search

        finder, segmenter = load_finder(self.models.finder), load_segmenter(self.models.segmenter)
        found = search(self.ct, finder, segmenter, lambda share: report(Progress("searching", share)))
        return Searched(found, finder.settings.min_score)


@dataclass(frozen=True)
class Follow(ScanRequest):
    """Registers the two scans, and looks for the earlier one's nodules."""

    earlier_ct: Volume
    exam: EarlierExam

    def run(self, report: Callable[[Progress], None]) -> Answer:
        from NoduleClassifierLib.follow_up.registration import register
        from NoduleClassifierLib.follow_up.sighting import look_for
        from NoduleClassifierLib.inference.loading import load_segmenter

        registration = register(self.earlier_ct, self.ct)
        report(Progress("following", 0.7))
        segmenter = load_segmenter(self.models.segmenter)
        return Followed(
            registration, look_for(self.exam.nodules, self.earlier_ct, self.ct, registration, segmenter)
        )


@dataclass(frozen=True)
class LookBack(ScanRequest):
    """It carries only the parts of the two scans around one nodule."""

    earlier_ct: Volume
    exam: EarlierExam
    registration: Registration | None
    finding: Finding
    mark: Mark | None
    earlier: Finding | None

    def run(self, report: Callable[[Progress], None]) -> Answer:
        from NoduleClassifierLib.follow_up.comparison import ScanPair
        from NoduleClassifierLib.inference.loading import load_models

        models = load_models(self.models.classifier, self.models.segmenter)
        scans = ScanPair(self.ct, self.exam, models, self.earlier_ct, self.registration)
        return scans.hindsight(self.finding, self.mark, self.earlier)


@dataclass(frozen=True)
class Export(ScanRequest):
    earlier_ct: Volume | None
    case: Case
    folder: Path
    sources: tuple[list[str], ...]  # lists of files, any of which may be the CT's DICOM series
    to_series: Array  # undoes a transform of the CT
    identify: bool

    def run(self, report: Callable[[Progress], None]) -> Answer:
        from NoduleClassifierLib.imaging.dicom.folder import series_holding
        from NoduleClassifierLib.reports.export_folder import write_folder

        series = series_holding(Volume(self.ct.voxels, self.to_series @ self.ct.affine), self.sources)
        left_out = write_folder(
            self.folder,
            self.case,
            self.ct,
            series,
            earlier_ct=self.earlier_ct,
            identify=self.identify,
            to_series=self.to_series,
            nodule_files=False,
        )
        return Exported(series is not None, left_out)
