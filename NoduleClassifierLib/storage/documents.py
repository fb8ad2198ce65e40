"""Dataclasses to and from JSON, and the version that every stored format carries."""

from collections.abc import Mapping
from typing import Any

import msgspec

from NoduleClassifierLib.core.errors import InputError


def to_document(value: object) -> Any:
    return msgspec.to_builtins(value, enc_hook=lambda number: number.item())  # NumPy's scalars


def from_document[Kind](document: object, kind: type[Kind]) -> Kind:
    """Raises `ValueError`, which names the field, if a value is absent or of the wrong type."""
    return msgspec.convert(document, kind)


def require_version(document: Mapping[str, Any], newest: int, what: str) -> int:
    """The document's format version. Every version up to the newest can be read."""
    if (version := document["format_version"]) not in range(1, newest + 1):
        raise InputError(
            f"{what} has format version {version}, and this NoduleClassifier reads up to version {newest}. "
            "Update NoduleClassifier."
        )
    return version
