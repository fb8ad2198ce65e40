"""The measurements as a DICOM Structured Report (TID 1500), with a volumetric group for each segment."""

from collections.abc import Sequence
from typing import Any

import highdicom as hd
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from NoduleClassifierLib.clinical.assessment import NoduleAssessment, assess
from NoduleClassifierLib.core.facts import LUNG_RADS, NON_SOLID, PART_SOLID, SOLID
from NoduleClassifierLib.core.finding import Case, Finding
from NoduleClassifierLib.core.version import VERSION
from NoduleClassifierLib.reports.advice import BROCK_NOTICE
from NoduleClassifierLib.reports.dicom.segmentation import LUNG, NODULE, PRODUCT, label, new_series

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
_CORE = Code("CORE", _OWN_SCHEME, "Mean diameter of the solid core")
_DOUBLING = Code("DOUBLING", _OWN_SCHEME, "Volume doubling time")
_TYPE, _CATEGORY = Code("TYPE", _OWN_SCHEME, "Nodule type"), Code("LUNG_RADS", _OWN_SCHEME, "Lung-RADS v2022")
_SIZE, _LOWER_BOUND = Code("SIZE", _OWN_SCHEME, "Size"), Code("LOWER_BOUND", _OWN_SCHEME, "Lower bound")
_TYPES = {
    SOLID: Code("RID50151", "RADLEX", "solid pulmonary nodule"),
    PART_SOLID: Code("RID50152", "RADLEX", "part-solid pulmonary nodule"),
    NON_SOLID: Code("RID50153", "RADLEX", "non-solid pulmonary nodule"),
}
_MM, _MM3 = Code("mm", "UCUM", "millimeter"), Code("mm3", "UCUM", "cubic millimeter")
_PERCENT, _DAYS = Code("%", "UCUM", "percent"), Code("d", "UCUM", "day")
_HU = Code("[hnsf'U]", "UCUM", "Hounsfield unit")


def make_sr(case: Case, segmentation: hd.seg.Segmentation, images: Sequence[Any]) -> hd.sr.Comprehensive3DSR:
    outlined = [
        (finding, own) for finding, own in zip(case.findings, assess(case).nodules, strict=True) if own
    ]
    device = hd.sr.DeviceObserverIdentifyingAttributes(uid=_DEVICE_UID, name=PRODUCT)
    report = hd.sr.MeasurementReport(
        observation_context=hd.sr.ObservationContext(
            observer_device_context=hd.sr.ObserverContext(codes.DCM.Device, device)
        ),
        procedure_reported=Code("24627-2", "LN", "CT Chest"),
        imaging_measurements=[
            _group(case, finding, own, segmentation, n) for n, (finding, own) in enumerate(outlined, 1)
        ],
        title=codes.DCM.ImagingMeasurementReport,
    )
    return hd.sr.Comprehensive3DSR(
        evidence=[*images, segmentation],
        content=report,
        series_description="Lung nodule measurements",
        is_complete=True,
        coding_schemes=[hd.coding_schemes.CodingSchemeIdentificationItem(_OWN_SCHEME, name=PRODUCT)],
        **new_series(9002),
    )


def _group(
    case: Case, finding: Finding, nodule: NoduleAssessment, segmentation: hd.seg.Segmentation, number: int
) -> hd.sr.VolumetricROIMeasurementsAndQualitativeEvaluations:
    assert finding.size
    segment = segmentation.get_segment_description(number)
    source = hd.sr.SourceSeriesForSegmentation(segmentation.ReferencedSeriesSequence[0].SeriesInstanceUID)
    evaluations = [(_TYPE, _TYPES[nodule.type])] if nodule.type else []
    if case.patient.guideline == LUNG_RADS and nodule.guideline and (category := nodule.guideline.result):
        evaluations.append((_CATEGORY, Code(f"LUNG_RADS_{category}", _OWN_SCHEME, f"Lung-RADS {category}")))
    if finding.size.lower_bound:
        evaluations.append((_SIZE, _LOWER_BOUND))
    return hd.sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
        tracking_identifier=hd.sr.TrackingIdentifier(segment.tracking_uid, label(finding.name)),
        referenced_segment=hd.sr.ReferencedSegment(  # `from_segmentation` fails on a single segment
            segmentation.SOPClassUID, segmentation.SOPInstanceUID, number, source_series=source
        ),
        finding_type=NODULE,
        finding_sites=[hd.sr.FindingSite(LUNG)],
        measurements=_measurements(case, finding, nodule),
        qualitative_evaluations=[hd.sr.QualitativeEvaluation(*one) for one in evaluations],
    )


def _measurements(case: Case, finding: Finding, nodule: NoduleAssessment) -> list[hd.sr.Measurement]:
    size = finding.size
    assert size
    plain = [
        (VOLUME, size.volume_mm3, _MM3),
        (LONG_AXIS, size.long_axis_mm, _MM),
        (SHORT_AXIS, size.short_axis_mm, _MM),
        (_MEAN_DIAMETER, size.mean_diameter_mm, _MM),
        (_CORE, nodule.core_mm, _MM),
        (_DOUBLING, nodule.growth.doubling_days if nodule.growth else None, _DAYS),
    ]
    found = [hd.sr.Measurement(name, value, unit) for name, value, unit in plain if value is not None]
    found.append(
        hd.sr.Measurement(codes.DCM.AttenuationCoefficient, size.mean_hu, _HU, derivation=codes.SCT.Mean)
    )
    chances = [
        (MODEL_PROBABILITY, finding.probability, f"{PRODUCT} {case.model.name}", VERSION, case.model.notice),
        (BROCK_RISK, nodule.brock_risk, "Brock full model with spiculation", "2013", BROCK_NOTICE),
    ]
    for name, chance, algorithm, version, notice in chances:
        if chance is not None:
            origin = hd.sr.AlgorithmIdentification(algorithm, version, [notice])
            found.append(hd.sr.Measurement(name, round(100 * chance, 4), _PERCENT, algorithm_id=origin))
    return found
