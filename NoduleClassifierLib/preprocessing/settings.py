"""Preprocessing settings, as they travel in a model folder."""

from dataclasses import asdict
from typing import Any

from NoduleClassifierLib.preprocessing.click_patch import ClickPatch
from NoduleClassifierLib.preprocessing.multiview import MultiViewVolume
from NoduleClassifierLib.preprocessing.slabs import Slabs
from NoduleClassifierLib.preprocessing.tmme import TmmePatches

ClassifierInput = Slabs | TmmePatches | MultiViewVolume
Preprocessing = ClassifierInput | ClickPatch

_KINDS: dict[str, type[Preprocessing]] = {
    Slabs.kind: Slabs,
    TmmePatches.kind: TmmePatches,
    MultiViewVolume.kind: MultiViewVolume,
    ClickPatch.kind: ClickPatch,
}


def preprocessing_to_json(settings: Preprocessing) -> dict[str, Any]:
    return {"kind": settings.kind, **asdict(settings)}


def preprocessing_from_json(document: dict[str, Any]) -> Preprocessing:
    fields: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in document.items()}
    return _KINDS[fields.pop("kind")](**fields)
