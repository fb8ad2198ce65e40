"""The measurements as a DICOM Structured Report (TID 1500), with a volumetric group for each segment."""

from collections.abc import Sequence
from typing import Any

import highdicom as hd
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from NoduleClassifierLib.clinical.assessment import NoduleAssessment, assess
from NoduleClassifierLib.core.case import Case
from NoduleClassifierLib.core.facts import LUNG_RADS, NON_SOLID, PART_SOLID, SOLID, Source
from NoduleClassifierLib.core.finding import Finding
from NoduleClassifierLib.core.version import VERSION
from NoduleClassifierLib.reports.advice import BROCK_NOTICE
from NoduleClassifierLib.reports.dicom.segmentation import LUNG, NODULE, PRODUCT, label, new_series
from NoduleClassifierLib.reports.terminology import SIDE_CODES

_OWN_SCHEME = "99NODULECLASS"
_DEVICE_UID = "2.25.227418633185240791352704165839027741903"
# DCM's "probability of cancer" fits only a number that was calibrated on outcomes.
MODEL_PROBABILITY = Code(
    "PROBABILITY", _OWN_SCHEME, "Model's probability of its training label, not of cancer"
)
BROCK_RISK = Code("111047", "DCM", "Probability of cancer")
VOLUME = Code("118565006", "SCT", "Volume")
LONG_AXIS, SHORT_AXIS = Code("103339001", "SCT", "Long axis"), Code("103340004", "SCT", "Short axis")
_MEAN_DIAMETER = Code("MEAN_DIAMETER", _OWN_SCHEME, "Mean of the long and the short axis")
CORE = Code("CORE", _OWN_SCHEME, "Mean diameter of the solid core")
_DOUBLING = Code("DOUBLING", _OWN_SCHEME, "Volume doubling time")
_TYPE, _CATEGORY = Code("TYPE", _OWN_SCHEME, "Nodule type"), Code("LUNG_RADS", _OWN_SCHEME, "Lung-RADS v2022")
_SIZE, _LOWER_BOUND = Code("SIZE", _OWN_SCHEME, "Size"), Code("LOWER_BOUND", _OWN_SCHEME, "Lower bound")
_FURTHER = Code("FURTHER", _OWN_SCHEME, "Further measurements")
_TYPE_SOURCE = Code("TYPE_SOURCE", _OWN_SCHEME, "Source of the nodule type")
_SOURCES = {
    Source.MODEL: Code("PREDICTED", _OWN_SCHEME, "Predicted"),
    Source.READER: Code("GIVEN", _OWN_SCHEME, "Given by the reader"),
}
_STATUS, _IN_DOUBT = Code("STATUS", _OWN_SCHEME, "Status"), Code("IN_DOUBT", _OWN_SCHEME, "May be no nodule")
_UNCONFIRMED = Code("UNCONFIRMED", _OWN_SCHEME, "Unconfirmed suggestion; its category is provisional")
_MEAN_HU = codes.DCM.AttenuationCoefficient
_Measured = dict[Code, hd.sr.Measurement]
_TYPES = {
    SOLID: Code("RID50151", "RADLEX", "solid pulmonary nodule"),
    PART_SOLID: Code("RID50152", "RADLEX", "part-solid pulmonary nodule"),
    NON_SOLID: Code("RID50153", "RADLEX", "non-solid pulmonary nodule"),
}
_SIDES = {side: Code(code, "SCT", side.capitalize()) for side, code in SIDE_CODES.items()}
_MM, _MM3 = Code("mm", "UCUM", "millimeter"), Code("mm3", "UCUM", "cubic millimeter")
_PERCENT, _DAYS = Code("%", "UCUM", "percent"), Code("d", "UCUM", "day")
_HU = Code("[hnsf'U]", "UCUM", "Hounsfield unit")


def make_sr(case: Case, segmentation: hd.seg.Segmentation, images: Sequence[Any]) -> hd.sr.Comprehensive3DSR:
    pairs = zip(case.findings, assess(case).nodules, strict=True)
    outlined = [(finding, nodule) for finding, nodule in pairs if nodule and finding.outline]
    measured = [_measurements(case, finding, nodule) for finding, nodule in outlined]
    columns = _columns(measured)
    device = hd.sr.DeviceObserverIdentifyingAttributes(uid=_DEVICE_UID, name=PRODUCT)
    report = hd.sr.MeasurementReport(
        observation_context=hd.sr.ObservationContext(
            observer_device_context=hd.sr.ObserverContext(codes.DCM.Device, device)
        ),
        procedure_reported=Code("24627-2", "LN", "CT Chest"),
        imaging_measurements=[
            _group(case, *outlined[n], segmentation, n + 1, measured[n], columns)
            for n in range(len(outlined))
        ],
        title=codes.DCM.ImagingMeasurementReport,
    )
    return hd.sr.Comprehensive3DSR(
        evidence=[*images, segmentation],
        content=report,
        series_description="Lung nodule measurements",
        is_complete=not any(finding.is_unconfirmed for finding, _ in outlined),
        coding_schemes=[hd.coding_schemes.CodingSchemeIdentificationItem(_OWN_SCHEME, name=PRODUCT)],
        **new_series(9002),
    )


def _group(
    case: Case,
    finding: Finding,
    nodule: NoduleAssessment,
    segmentation: hd.seg.Segmentation,
    number: int,
    measured: _Measured,
    columns: Sequence[Code],
) -> hd.sr.VolumetricROIMeasurementsAndQualitativeEvaluations:
    assert finding.size
    segment = segmentation.get_segment_description(number)
    source = hd.sr.SourceSeriesForSegmentation(segmentation.ReferencedSeriesSequence[0].SeriesInstanceUID)
    evaluations = [(_STATUS, _IN_DOUBT)] if finding.is_in_doubt else []
    evaluations += [(_STATUS, _UNCONFIRMED)] if finding.is_unconfirmed else []
    if nodule.type:
        evaluations += [(_TYPE, _TYPES[nodule.type]), (_TYPE_SOURCE, _SOURCES[nodule.sources["type"].source])]
    if case.patient.guideline == LUNG_RADS and nodule.guideline and (category := nodule.guideline.result):
        evaluations.append((_CATEGORY, Code(f"LUNG_RADS_{category}", _OWN_SCHEME, f"Lung-RADS {category}")))
    if finding.size.lower_bound:
        evaluations.append((_SIZE, _LOWER_BOUND))
    group = hd.sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
        tracking_identifier=hd.sr.TrackingIdentifier(segment.tracking_uid, label(finding.name)),
        referenced_segment=hd.sr.ReferencedSegment(  # `from_segmentation` fails on a single segment
            segmentation.SOPClassUID, segmentation.SOPInstanceUID, number, source_series=source
        ),
        finding_type=NODULE,
        finding_sites=[hd.sr.FindingSite(LUNG, _SIDES.get(finding.side or ""))],
        measurements=[measured[name] for name in columns if name in measured],
        qualitative_evaluations=[hd.sr.QualitativeEvaluation(*pair) for pair in evaluations],
    )
    if further := [value for name, value in measured.items() if name not in columns]:
        container = hd.sr.ContainerContentItem(
            _FURTHER, is_content_continuous=False, relationship_type="CONTAINS"
        )
        container.ContentSequence = hd.sr.ContentSequence([item for value in further for item in value])
        group[0].ContentSequence.append(container)
    return group


def _columns(groups: Sequence[_Measured]) -> list[Code]:
    """The measurements that can stand at the same place in every group that has them.

    Slicer's QuantitativeReporting takes its headings from the first group, and fills the others by position.
    """
    holders = {name: {n for n, group in enumerate(groups) if name in group} for name in groups[0]}
    columns: list[Code] = []
    for name in sorted(holders, key=lambda name: -len(holders[name])):
        if not columns or holders[name] <= holders[columns[-1]]:
            columns.append(name)
    return columns


def _measurements(case: Case, finding: Finding, nodule: NoduleAssessment) -> _Measured:
    size = finding.size
    assert size
    plain = [
        (VOLUME, size.volume_mm3, _MM3),
        (LONG_AXIS, size.long_axis_mm, _MM),
        (SHORT_AXIS, size.short_axis_mm, _MM),
        (_MEAN_DIAMETER, size.mean_diameter_mm, _MM),
        (CORE, nodule.core_mm, _MM),
        (_DOUBLING, nodule.growth.doubling_days if nodule.growth else None, _DAYS),
    ]
    found = {name: hd.sr.Measurement(name, value, unit) for name, value, unit in plain if value is not None}
    found[_MEAN_HU] = hd.sr.Measurement(_MEAN_HU, size.mean_hu, _HU, derivation=codes.SCT.Mean)
    chances = [
        (MODEL_PROBABILITY, finding.probability, f"{PRODUCT} {case.model.name}", VERSION, case.model.notice),
        (BROCK_RISK, nodule.brock_risk, "Brock full model with spiculation", "2013", BROCK_NOTICE),
    ]
    for name, chance, algorithm, version, notice in chances:
        if chance is not None:
            origin = hd.sr.AlgorithmIdentification(algorithm, version, [notice])
            found[name] = hd.sr.Measurement(name, round(100 * chance, 4), _PERCENT, algorithm_id=origin)
    return found
