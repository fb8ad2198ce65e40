"""Results: a `Finding` for each nodule, and the `Case` that holds those of one CT."""

from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Self

from NoduleClassifierLib.core.characteristics import Characteristic
from NoduleClassifierLib.core.encoding import volume_from_json, volume_to_json
from NoduleClassifierLib.core.errors import InputError, Status, require_format
from NoduleClassifierLib.core.facts import NoduleFacts, PatientFacts
from NoduleClassifierLib.core.measurements import Measurements
from NoduleClassifierLib.core.volume import Volume

FORMAT_VERSION = 1


def notice(label_meaning: str) -> str:
    return f"{label_meaning} Research software, not a medical device."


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
class Comparison:
    """Another model's probability for the same outline."""

    model: ModelInfo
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
    comparisons: tuple[Comparison, ...] = ()
    measurements: Measurements | None = None  # before the reader's corrections; see `size`
    dense_part_mm: float | None = None  # becomes the core if the nodule is part-solid
    slices: tuple[SliceScore, ...] = ()  # from the feet up; none if the model scores whole nodules
    outline: Volume | None = None
    outline_given: bool = False  # as a mask
    fingerprint: Fingerprint | None = None
    facts: NoduleFacts = field(default_factory=NoduleFacts)

    @classmethod
    def refused(cls, name: str, error: InputError) -> Self:
        return cls(name, error.status, str(error))

    @property
    def size(self) -> Measurements | None:
        """The measurements, with the axes as the reader has corrected them."""
        if (measured := self.measurements) is None:
            return None
        facts = self.facts
        lengths = facts.long_axis_mm or measured.long_axis_mm, facts.short_axis_mm or measured.short_axis_mm
        return replace(
            measured, long_axis_mm=max(lengths), short_axis_mm=min(lengths), axes=facts.axes or measured.axes
        )

    @property
    def type(self) -> str | None:
        predicted = self.characteristics.get("texture")
        return self.facts.type or (predicted.value if predicted else None)

    def to_json(self, *, with_outline: bool = False) -> dict[str, Any]:
        size, (low, high) = self.size, self.probability_range or (None, None)
        sizes = (*(own.name for own in fields(Measurements)), "mean_diameter_mm")
        document = {
            "name": self.name,
            "status": str(self.status),
            "message": self.message,
            "probability": self.probability,
            "probability_low": low,
            "probability_high": high,
            **{name: getattr(size, name, None) for name in sizes},
            "uncorrected": asdict(self.measurements)
            if self.measurements and size != self.measurements
            else None,
            "dense_part_mm": self.dense_part_mm,
            "votes": self.votes,
            "characteristics": {name: asdict(own) for name, own in self.characteristics.items()},
            "class_probabilities": self.class_probabilities,
            "comparisons": [asdict(own) for own in self.comparisons],
            "slices": [asdict(score) for score in self.slices],
            "facts": self.facts.to_json(),
            "outline_given": self.outline_given,
            "fingerprint": self.fingerprint and asdict(self.fingerprint),
        }
        if with_outline and self.outline:
            document["outline"] = volume_to_json(self.outline)
        return document

    @classmethod
    def from_json(cls, document: dict[str, Any]) -> Self:
        low, high = document["probability_low"], document["probability_high"]
        measured = document["uncorrected"] or document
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
            comparisons=tuple(
                Comparison(ModelInfo(**own["model"]), own["probability"]) for own in document["comparisons"]
            ),
            measurements=Measurements.from_json(measured) if measured["axes"] else None,
            dense_part_mm=document["dense_part_mm"],
            slices=tuple(SliceScore(**score) for score in document["slices"]),
            outline=volume_from_json(document["outline"]) if "outline" in document else None,
            outline_given=document["outline_given"],
            fingerprint=document["fingerprint"] and Fingerprint(**document["fingerprint"]),
            facts=NoduleFacts.from_json(document["facts"]),
        )


@dataclass(frozen=True)
class Case:
    """The findings that one model gave on one CT, and what the reader knows of the patient."""

    model: ModelInfo
    findings: tuple[Finding, ...]
    patient: PatientFacts = field(default_factory=PatientFacts)

    def to_json(self, *, with_outlines: bool = False) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "model": asdict(self.model),
            "patient": self.patient.to_json(),
            "nodules": [finding.to_json(with_outline=with_outlines) for finding in self.findings],
        }

    @classmethod
    def from_json(cls, document: dict[str, Any]) -> Self:
        require_format(document["format_version"], FORMAT_VERSION, "The result")
        findings = tuple(map(Finding.from_json, document["nodules"]))
        return cls(ModelInfo(**document["model"]), findings, PatientFacts(**document["patient"]))
