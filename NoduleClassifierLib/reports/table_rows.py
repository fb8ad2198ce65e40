"""A finding as a row of a table."""

from collections.abc import Mapping
from pathlib import Path

from NoduleClassifierLib.clinical.assessment import NoduleAssessment, assess
from NoduleClassifierLib.core.case import Case
from NoduleClassifierLib.core.characteristics import SCALES
from NoduleClassifierLib.core.finding import Finding, ModelInfo
from NoduleClassifierLib.reports.advice import BROCK_NOTICE, TITLES, describe_advice
from NoduleClassifierLib.reports.csv_file import csv_writer
from NoduleClassifierLib.storage.results import finding_document

_AS_IN_JSON = (
    "status",
    "message",
    "probability",
    "long_axis_mm",
    "short_axis_mm",
    "volume_mm3",
    "mean_diameter_mm",
    "mean_hu",
    "plane",
    "lower_bound",
    "probability_low",
    "probability_high",
)
COLUMNS = (*_AS_IN_JSON, *SCALES, "model", "notice")


def finding_cells(finding: Finding, model: ModelInfo) -> dict[str, object]:
    """Under `COLUMNS`, and for a three-class model under `class_columns` too."""
    document = finding_document(finding)
    return {
        **{name: document[name] for name in _AS_IN_JSON},
        **{name: look.value for name, look in finding.characteristics.items()},
        "model": model.name,
        "notice": model.notice,
        **{f"probability_{name}": chance for name, chance in finding.class_probabilities.items()},
    }


def write_case_csv(case: Case, identity: Mapping[str, str], path: Path) -> None:
    columns, rows = case_table(case, identity)
    with csv_writer(path, columns) as write:
        for row in rows:
            write(map(row.get, columns))


def case_table(case: Case, identity: Mapping[str, str]) -> tuple[list[str], list[dict[str, object]]]:
    """The columns, and a row for each finding."""
    rows: list[dict[str, object]] = [
        {
            "name": finding.name,
            **({"unconfirmed": finding.is_unconfirmed} if finding.finder_score is not None else {}),
            **finding_cells(finding, case.model),
            "side": finding.side,
            "lobe": finding.facts.lobe,
            "image_number": finding.image_number,
            "match": finding.match,
            **_clinical_cells(nodule, case),
            **identity,
        }
        for finding, nodule in zip(case.findings, assess(case).nodules, strict=True)
    ]
    return list(dict.fromkeys(["name", *COLUMNS, *(column for row in rows for column in row)])), rows


def _clinical_cells(nodule: NoduleAssessment | None, case: Case) -> dict[str, object]:
    if nodule is None:
        return {}
    advice, growth = nodule.guideline, nodule.growth
    return {
        "type": nodule.type,
        "type_source": nodule.sources["type"].source if nodule.type else None,
        "core_mm": nodule.core_mm,
        "brock_risk": nodule.brock_risk,
        "brock_notice": BROCK_NOTICE if nodule.brock_risk is not None else None,
        "guideline": TITLES.get(case.patient.guideline or ""),
        "guideline_result": advice and advice.result,
        "guideline_provisional": advice and advice.provisional,
        "guideline_rule": advice and (advice.rule if advice.result else describe_advice(advice)),
        "guideline_caution": advice and advice.caution,
        "guideline_borderline": advice and advice.borderline,
        "growth": growth and growth.verdict,
        "diameter_change_mm": growth and growth.diameter_change_mm,
        "volume_change": growth and growth.volume_change,
        "doubling_days": growth and growth.doubling_days,
    }
