"""A finding: all that is known about one marked nodule."""

import uuid
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Self

import numpy as np

from NoduleClassifierLib.core.characteristics import Characteristic
from NoduleClassifierLib.core.errors import InputError, Status
from NoduleClassifierLib.core.facts import PART_SOLID, NoduleFacts
from NoduleClassifierLib.core.measurements import Measurements
from NoduleClassifierLib.core.volume import Position, Volume, as_position


def notice(label_meaning: str) -> str:
    return f"{label_meaning} Research software, not a medical device."


class Match(StrEnum):
    """What became of a nodule between two registered scans."""

    FOUND = "found again"
    DOUBTFUL = "doubtful"
    GONE = "gone"
    NEW = "new"
    NOT_COVERED = "not covered"  # its place lies outside the other scan


@dataclass(frozen=True)
class ModelInfo:
    name: str
    architecture: str
    per_slice: bool
    notice: str  # what the probability estimates; it goes wherever one is shown
    checksum: str  # of the classifier and the segmenter together

    @property
    def label(self) -> str:
        """What to call its probability, so that no one takes it for a risk of cancer."""
        return (
            "Radiologists' suspicion" if "radiologists would rate" in self.notice else "Model's probability"
        )


@dataclass(frozen=True)
class SliceScore:
    position_mm: float  # the axial slice's z, the same in LPS and RAS
    probability: float


@dataclass(frozen=True)
class Comparison:
    """Another model's probability for the same outline."""

    model: ModelInfo
    probability: float | None  # none where that model does not apply


@dataclass(frozen=True)
class Fingerprint:
    """What a finding was computed from. It is stale once either part differs."""

    inputs: str  # `Block.digest`
    model: str  # `ModelInfo.checksum`


@dataclass(frozen=True)
class Finding:
    """One nodule's result. Unless `status` is OK, `message` says why it has no probability.

    >>> finding = case.findings[0]
    >>> finding.probability, finding.size.mean_diameter_mm, finding.side
    """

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
    position: Position | None = None  # the outline's centre
    same_as: str = ""  # the name of an earlier finding of the case that marks the same nodule
    finder_score: float | None = None  # if the finder suggested it: how surely it is a nodule
    side: str | None = None  # left or right, where the scan shows it
    image_number: int | None = None  # of the DICOM slice through the middle of its long axis
    match: Match | None = None  # if the scan was registered with an earlier one

    def __post_init__(self) -> None:
        if self.probability is not None and not 0 <= self.probability <= 1:
            raise ValueError("a probability lies outside 0 to 1")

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
    def center(self) -> Position | None:
        """`position`, which release 0.1.0 did not store, or else the middle of the long axis."""
        size = self.measurements
        return self.position or (as_position(np.mean(size.axes[0], axis=0)) if size else None)

    @property
    def tracking_uid(self) -> str:
        """Names the nodule in the DICOM objects of all its exams. It derives from the first one's voxels."""
        if self.facts.earlier and self.facts.earlier.tracking_uid and self.match is not Match.DOUBTFUL:
            return self.facts.earlier.tracking_uid
        seed = self.fingerprint.inputs if self.fingerprint else repr(self.measurements)
        return f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, seed).int}"

    @property
    def type(self) -> str | None:
        """As the reader gave it, or else as predicted. A nodule that is given a core is part-solid."""
        predicted = self.characteristics.get("texture")
        return self.facts.type or (
            PART_SOLID if self.facts.core_mm else predicted.value if predicted else None
        )

    @property
    def is_unconfirmed(self) -> bool:
        """Whether it is a suggestion that the reader has not accepted."""
        return self.finder_score is not None and not self.facts.accepted

    @property
    def is_in_doubt(self) -> bool:
        """Whether what was outlined may be no nodule at all."""
        return self.status in (Status.NO_NODULE, Status.VESSEL)

    def with_remark(self, sentence: str) -> Self:
        return replace(self, message=f"{self.message} {sentence}".strip())
