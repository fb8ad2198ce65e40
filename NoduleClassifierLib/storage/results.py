"""A case as JSON: what `results.json` and a Slicer scene hold."""

import base64
import hashlib
import json
import zlib
from dataclasses import fields, replace
from typing import Any

import numpy as np

from NoduleClassifierLib.core.case import Case, ScanRecord
from NoduleClassifierLib.core.facts import PatientFacts, Source
from NoduleClassifierLib.core.finding import Finding, ModelInfo
from NoduleClassifierLib.core.measurements import Measurements
from NoduleClassifierLib.core.volume import Volume
from NoduleClassifierLib.storage.documents import from_document, require_version, to_document

FORMAT_VERSION = 1
_SIZES = (*(field.name for field in fields(Measurements)), "mean_diameter_mm")
_UNSIGNED = ("checksum", "identity")  # a checksum of the identity would let it be guessed back


def case_document(case: Case, *, with_outlines: bool = False) -> dict[str, Any]:
    scan = case.scan and to_document(replace(case.scan, headers=None))
    return {
        "format_version": FORMAT_VERSION,
        "model": to_document(case.model),
        "scan": scan and _given(scan),
        "patient": case.patient.given(),
        "patient_sources": to_document(case.patient_sources),
        "nodules": [finding_document(finding, with_outline=with_outlines) for finding in case.findings],
    }


def case_from(document: dict[str, Any]) -> Case:
    """Raises one of `MALFORMED` if the document is no case."""
    require_version(document, FORMAT_VERSION, "The result")
    return Case(
        from_document(document["model"], ModelInfo),
        tuple(map(_finding_from, document["nodules"])),
        from_document(document["patient"], PatientFacts),
        document.get("scan") and from_document(document["scan"], ScanRecord),
        from_document(document.get("patient_sources", {}), dict[str, Source]),
    )


def finding_document(finding: Finding, *, with_outline: bool = False) -> dict[str, Any]:
    """Its range and its corrected sizes stand at the top, where a table can take them from."""
    stored = to_document(replace(finding, outline=None))
    low, high = stored.pop("probability_range") or (None, None)
    measured, size = stored.pop("measurements"), finding.size
    del stored["outline"]
    document = {
        **{name: stored.pop(name) for name in ("name", "status", "message", "probability")},
        "probability_low": low,
        "probability_high": high,
        **{name: getattr(size, name, None) for name in _SIZES},
        "uncorrected": measured if size != finding.measurements else None,
        **stored,
        "facts": _given(stored["facts"]),
        "tracking_uid": finding.tracking_uid if size else None,
    }
    if with_outline and (outline := finding.outline):
        document["outline"] = {
            "dtype": outline.voxels.dtype.str,
            "shape": outline.voxels.shape,
            "affine": outline.affine.tolist(),
            "voxels": base64.b64encode(zlib.compress(outline.voxels.tobytes(), level=1)).decode(),
        }
    return document


def signed(document: dict[str, Any]) -> dict[str, Any]:
    """With a checksum of its values, which outlasts a change of indentation or of the keys' order."""
    content = {name: value for name, value in document.items() if name not in _UNSIGNED}
    canonical = json.dumps(json.loads(json.dumps(content), parse_int=float), sort_keys=True)
    return document | {"checksum": hashlib.sha256(canonical.encode()).hexdigest()[:32]}


def require_unedited(document: dict[str, Any], case: Case) -> None:
    """Release 0.1.0 wrote no checksum. Its sizes can only be held against each other."""
    if "checksum" in document or "scan" in document:
        if signed(document)["checksum"] != document.get("checksum"):
            raise ValueError("it does not match its checksum")
        return
    for entry, finding in zip(document["nodules"], case.findings, strict=True):
        if (size := finding.size) and (
            size.mean_diameter_mm != entry["mean_diameter_mm"] or not size.volume_mm3
        ):
            raise ValueError(f"the sizes of '{finding.name}' disagree")


def _finding_from(document: dict[str, Any]) -> Finding:
    low, high, outline = document["probability_low"], document["probability_high"], document.get("outline")
    measured = document["uncorrected"] or document
    nested = {
        "probability_range": None if low is None else (low, high),
        "measurements": measured if measured["axes"] else None,
        "outline": None,
    }
    finding = from_document(document | nested, Finding)
    if outline:
        voxels = np.frombuffer(zlib.decompress(base64.b64decode(outline["voxels"])), outline["dtype"])
        return replace(finding, outline=Volume(voxels.reshape(outline["shape"]), np.array(outline["affine"])))
    return finding


def _given(document: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in document.items() if value is not None}
