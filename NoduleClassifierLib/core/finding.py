"""Results: a `Finding` for each nodule, and the `Case` that holds those of one CT."""

from dataclasses import asdict, dataclass, field, fields
from typing import Any, Self

from NoduleClassifierLib.core.characteristics import Characteristic
from NoduleClassifierLib.core.encoding import volume_from_json, volume_to_json
from NoduleClassifierLib.core.errors import InputError, Status, require_format
from NoduleClassifierLib.core.measurements import Measurements
from NoduleClassifierLib.core.volume import Volume

FORMAT_VERSION = 1
RESEARCH_ONLY = "Research software, not a medical device."


@dataclass(frozen=True)
class ModelInfo:
    name: str
    architecture: str
    per_slice: bool
    notice: str  # what the probability estimates; it goes wherever one is shown
    checksum: str


@dataclass(frozen=True)
class SliceScore:
    position_mm: float  # the axial slice's z, the same in LPS and RAS
    probability: float


@dataclass(frozen=True)
class Fingerprint:
    """What a finding was computed from. It is stale once either part differs."""

    inputs: str  # `encoding.digest` of the CT block and the ROI
    model: str  # `ModelInfo.checksum`


@dataclass(frozen=True)
class Finding:
    """One nodule's result. Unless `status` is OK, `message` says why it has no probability."""

    name: str
    status: Status = Status.OK
    message: str = ""
    probability: float | None = None
    probability_range: tuple[float, float] | None = None  # over `votes` and other plausible outlines
    votes: dict[str, float] = field(default_factory=dict)  # of the model's members, such as TMME's branches
    characteristics: dict[str, Characteristic] = field(default_factory=dict)
    class_probabilities: dict[str, float] = field(default_factory=dict)  # if the model has over two classes
    measurements: Measurements | None = None
    slices: tuple[SliceScore, ...] = ()  # from the feet up; none if the model scores whole nodules
    outline: Volume | None = None
    fingerprint: Fingerprint | None = None

    @classmethod
    def refused(cls, name: str, error: InputError) -> Self:
        return cls(name, error.status, str(error))

    def to_json(self, *, with_outline: bool = False) -> dict[str, Any]:
        sizes = {size.name: getattr(self.measurements, size.name, None) for size in fields(Measurements)}
        low, high = self.probability_range or (None, None)
        document = {
            "name": self.name,
            "status": str(self.status),
            "message": self.message,
            "probability": self.probability,
            "probability_low": low,
            "probability_high": high,
            **sizes,
            "votes": self.votes,
            "characteristics": {name: asdict(own) for name, own in self.characteristics.items()},
            "class_probabilities": self.class_probabilities,
            "slices": [asdict(score) for score in self.slices],
            "fingerprint": self.fingerprint and asdict(self.fingerprint),
        }
        if with_outline and self.outline:
            document["outline"] = volume_to_json(self.outline)
        return document

    @classmethod
    def from_json(cls, document: dict[str, Any]) -> Self:
        sizes = {size.name: document[size.name] for size in fields(Measurements)}
        low, high = document["probability_low"], document["probability_high"]
        return cls(
            name=document["name"],
            status=Status(document["status"]),
            message=document["message"],
            probability=document["probability"],
            probability_range=None if low is None else (low, high),
            votes=document["votes"],
            characteristics={
                name: Characteristic(**own) for name, own in document["characteristics"].items()
            },
            class_probabilities=document["class_probabilities"],
            measurements=None if None in sizes.values() else Measurements(**sizes),
            slices=tuple(SliceScore(**score) for score in document["slices"]),
            outline=volume_from_json(document["outline"]) if "outline" in document else None,
            fingerprint=document["fingerprint"] and Fingerprint(**document["fingerprint"]),
        )


@dataclass(frozen=True)
class Case:
    """The findings that one model gave on one CT."""

    model: ModelInfo
    findings: tuple[Finding, ...]

    def to_json(self, *, with_outlines: bool = False) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "model": asdict(self.model),
            "nodules": [finding.to_json(with_outline=with_outlines) for finding in self.findings],
        }

    @classmethod
    def from_json(cls, document: dict[str, Any]) -> Self:
        require_format(document["format_version"], FORMAT_VERSION, "The result")
        return cls(ModelInfo(**document["model"]), tuple(map(Finding.from_json, document["nodules"])))
