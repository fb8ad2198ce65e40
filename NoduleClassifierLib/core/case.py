"""A case: the findings of one CT, and what tells that CT from any other."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from NoduleClassifierLib.core.block import slice_thickness_mm
from NoduleClassifierLib.core.facts import PatientFacts, Source
from NoduleClassifierLib.core.finding import Finding, ModelInfo
from NoduleClassifierLib.core.headers import ScanHeaders
from NoduleClassifierLib.core.volume import Position, Scan, Volume, as_position

_SAME_NODULE_SHARE = 0.5  # of the smaller outline, that lies within the other
_SAMPLE_MARGIN_MM = 2.0
_DARKEST_HU = -1024  # padding below it differs from one file format to the next


def digest_of_uid(uid: str) -> str:
    """A UID has too many digits to be guessed back from it."""
    return hashlib.sha256(uid.encode()).hexdigest()[:20]


@dataclass(frozen=True)
class VoxelSample:
    """A digest of the CT around a nodule. No two scans share their noise."""

    position: Position
    reach_mm: float
    digest: str

    @classmethod
    def take(cls, ct: Scan, position: Position, reach_mm: float) -> Self:
        hu = ct.crop(ct.grid.region(position, reach_mm)).upright().voxels
        content = np.rint(np.nan_to_num(hu.astype(np.float32)).clip(_DARKEST_HU, 2**15 - 1)).astype("<i2")
        return cls(position, reach_mm, hashlib.sha256(content.tobytes()).hexdigest()[:20])

    def is_in(self, ct: Scan) -> bool:
        return ct.grid.contains(self.position) and self.take(ct, self.position, self.reach_mm) == self


@dataclass(frozen=True)
class ScanRecord:
    """What a case knows of its scan. `headers` name the patient, and are never stored with it."""

    shape: tuple[int, ...]
    spacing_mm: tuple[float, ...]  # between slices, rows and columns
    center: Position
    slice_thickness_mm: float
    series: str | None = None  # `digest_of_uid`
    series_number: str = ""
    samples: tuple[VoxelSample, ...] = ()
    headers: ScanHeaders | None = field(default=None, compare=False)

    @classmethod
    def of(cls, ct: Scan, findings: Sequence[Finding]) -> Self:
        ct = ct.near(
            [np.mean(size.axes[0], axis=0) for finding in findings if (size := finding.measurements)]
        )
        grid, headers = ct.grid, ct.headers or ScanHeaders()
        samples = tuple(
            VoxelSample.take(ct, as_position(np.mean(size.axes[0], axis=0).round(2)), reach_mm)
            for size in (finding.measurements for finding in findings)
            if size and (reach_mm := round(size.long_axis_mm / 2 + _SAMPLE_MARGIN_MM, 2))
        )
        return cls(
            tuple(map(int, grid.shape)),
            tuple(grid.spacing.round(4).tolist()),
            as_position(grid.corners().mean(0).round(2)),
            round(slice_thickness_mm(ct), 2),
            digest_of_uid(headers.series_uid) if headers.series_uid else None,
            headers.series_number,
            samples,
            ct.headers,
        )

    def is_series_of(self, ct: Scan) -> bool | None:
        """None unless both came from DICOM."""
        uid = ct.headers and ct.headers.series_uid
        return self.series == digest_of_uid(uid) if uid and self.series else None

    def part_of(self, ct: Scan) -> Scan:
        return ct.near([sample.position for sample in self.samples])

    def is_of(self, ct: Scan) -> bool:
        return self.is_series_of(ct) is not False and self.has_voxels_of(ct)

    def has_voxels_of(self, ct: Scan) -> bool:
        """In any file format and axis order. Without a measured nodule, only the grids can be compared."""
        if self.samples:
            return all(sample.is_in(self.part_of(ct)) for sample in self.samples)
        same_place = np.allclose(self.center, ct.grid.corners().mean(0), atol=0.1)
        return same_place and sorted(self.shape) == sorted(ct.grid.shape)


@dataclass(frozen=True)
class Case:
    """The findings that one model gave on one CT, and what the reader knows of the patient.

    >>> case = classify("ct-folder", Point((72.3, 75.5, -189.0)))
    >>> [finding.name for finding in case.findings], case.model.notice
    """

    model: ModelInfo
    findings: tuple[Finding, ...]
    patient: PatientFacts = field(default_factory=PatientFacts)
    scan: ScanRecord | None = None  # release 0.1.0 stored none
    patient_sources: dict[str, Source] = field(default_factory=dict)  # of the facts that are not the reader's

    @classmethod
    def of(
        cls,
        ct: Scan,
        model: ModelInfo,
        findings: Sequence[Finding],
        patient: PatientFacts,
        carried_over: PatientFacts | None = None,
        *,
        sampled: bool = True,
    ) -> Self:
        """Findings whose outlines overlap say so.

        The reader's facts go before those of the headers, and these before an earlier exam's.
        A case that is only shown need not be `sampled`, by which its scan is recognised later.
        """
        headers = ct.headers or ScanHeaders()
        offered = {
            Source.EARLIER: carried_over or PatientFacts(),
            Source.HEADER: PatientFacts(age=headers.age, sex=headers.sex),
        }
        sources = {
            name: source
            for source, facts in offered.items()
            for name in facts.given()
            if name not in patient.given()
        }
        patient = replace(
            patient, **{name: getattr(offered[source], name) for name, source in sources.items()}
        )
        return cls(
            model, _with_overlaps(findings), patient, ScanRecord.of(ct, findings if sampled else ()), sources
        )

    @property
    def asks_for_rules(self) -> bool:
        """Whether anyone has given a fact about the patient. The headers alone ask for nothing."""
        return any(self.patient_sources.get(name) is not Source.HEADER for name in self.patient.given())

    @property
    def nodule_count(self) -> int:
        """Of those that were measured. Two marks on one nodule count once, and a suggestion not yet."""
        return sum(
            bool(
                finding.measurements
                and not (finding.same_as or finding.is_in_doubt or finding.is_unconfirmed)
            )
            for finding in self.findings
        )

    def to_json(self) -> dict[str, Any]:
        """The document that an export stores, without the rules' results."""
        from NoduleClassifierLib.storage.results import case_document, signed

        return signed(case_document(self))


def _with_overlaps(findings: Sequence[Finding]) -> tuple[Finding, ...]:
    noted = list(findings)
    outlines = {n: finding.outline for n, finding in enumerate(findings) if finding.outline}
    places = np.array(list(outlines))
    corners = np.array([outline.grid.corners() for outline in outlines.values()]).reshape(-1, 8, 3)
    lows, highs = corners.min(1), corners.max(1)
    for row, (n, outline) in enumerate(outlines.items()):
        for other in places[:row][((lows[:row] < highs[row]) & (highs[:row] > lows[row])).all(1)].tolist():
            share = _shared(outline, outlines[other])
            if noted[other].same_as or noted[n].same_as or not share:
                continue
            if share >= _SAME_NODULE_SHARE:
                remark = f"This is the same nodule as '{findings[other].name}', and counts once."
                noted[n] = replace(noted[n].with_remark(remark), same_as=findings[other].name)
            else:
                for first, second in ((n, other), (other, n)):
                    noted[first] = noted[first].with_remark(
                        f"The outline overlaps that of '{findings[second].name}'."
                    )
    return tuple(noted)


def _shared(outline: Volume, other: Volume) -> float:
    """The share of the smaller that lies within the larger."""
    smaller, larger = sorted((outline, other), key=lambda mask: np.count_nonzero(mask.voxels))
    indices = np.rint(larger.grid.to_index(smaller.grid.to_lps(np.argwhere(smaller.voxels)))).astype(int)
    inside = ((indices >= 0) & (indices < larger.voxels.shape)).all(1)
    return float(larger.voxels[tuple(indices[inside].T)].sum() / len(indices))
