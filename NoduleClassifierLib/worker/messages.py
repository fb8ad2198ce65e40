"""What Slicer asks of its worker, and what it hears back.

A request travels pickled in a private temporary file, since a pipe would take the voxels in small pieces, one
for each turn of Slicer's event loop. Both ends are this program, started from the same files.
"""

import base64
import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field

from NoduleClassifierLib.core.block import Block, WiderBlockNeeded
from NoduleClassifierLib.core.finding import Finding, ModelInfo
from NoduleClassifierLib.core.marks import Mark
from NoduleClassifierLib.core.scan_marks import Suggestion
from NoduleClassifierLib.follow_up.earlier_exam import Hindsight, Sighting
from NoduleClassifierLib.follow_up.landmarks import Registration

_PREFIX = b"reply "  # the launcher and native libraries may print too


@dataclass(frozen=True)
class Progress:
    stage: str
    share: float = 0.0  # of a search


@dataclass(frozen=True)
class Started:
    process_id: int  # Slicer knows only its launcher's


@dataclass(frozen=True)
class Scored:
    model: ModelInfo
    finding: Finding


@dataclass(frozen=True)
class Searched:
    suggestions: list[Suggestion]
    min_score: float  # the finder's default


@dataclass(frozen=True)
class Followed:
    registration: Registration
    sightings: list[Sighting]  # of each of the earlier exam's nodules


@dataclass(frozen=True)
class Exported:
    has_dicom: bool
    left_out: str


@dataclass(frozen=True)
class NeedsWiderBlock:
    pass


@dataclass(frozen=True)
class Failure:
    reason: str


Answer = Scored | Searched | Followed | Hindsight | Exported | NeedsWiderBlock | Failure


@dataclass(frozen=True)
class ModelChoice:
    """Each is a bundled model's name, or a folder's absolute path."""

    classifier: str = "default"
    segmenter: str = "segmenter"
    finder: str = field(default="finder", compare=False)  # no finding depends on it


@dataclass(frozen=True)
class Request(ABC):
    models: ModelChoice

    @property
    @abstractmethod
    def key(self) -> str:
        """Names the work, so that it is not asked for again after a failure."""

    @abstractmethod
    def run(self, report: Callable[[Progress], None]) -> Answer:
        """In the worker. Only there is the pipeline imported, and with it ONNX Runtime."""


@dataclass(frozen=True)
class Analyse(Request):
    block: Block
    mark: Mark

    @property
    def key(self) -> str:
        return self.block.digest

    def run(self, report: Callable[[Progress], None]) -> Answer:
        from NoduleClassifierLib.inference.loading import load_models
        from NoduleClassifierLib.pipeline import analyse_block

        models = load_models(self.models.classifier, self.models.segmenter)
        try:
            return Scored(
                models.info,
                analyse_block(self.block, self.mark, models, lambda stage: report(Progress(str(stage)))),
            )
        except WiderBlockNeeded:
            return NeedsWiderBlock()


@dataclass(frozen=True)
class Compare(Request):
    """Asks other classifiers about a finding's outline."""

    block: Block
    scored: Scored
    others: tuple[str, ...]

    @property
    def key(self) -> str:
        return comparison_key(
            self.scored.finding.fingerprint.inputs if self.scored.finding.fingerprint else ""
        )

    def run(self, report: Callable[[Progress], None]) -> Answer:
        from NoduleClassifierLib.inference.loading import load_models
        from NoduleClassifierLib.pipeline import compare_in_block

        others = [load_models(other, self.models.segmenter) for other in self.others]
        return Scored(self.scored.model, compare_in_block(self.block, self.scored.finding, others))


def comparison_key(digest: str) -> str:
    return f"compare {digest}"


def reply_line(reply: Started | Progress | Answer) -> bytes:
    return b"\n" + _PREFIX + base64.b64encode(pickle.dumps(reply)) + b"\n"


def reply_in(line: bytes) -> Started | Progress | Answer | None:
    return pickle.loads(base64.b64decode(line.removeprefix(_PREFIX))) if line.startswith(_PREFIX) else None
