"""`study`: one of the papers' experiments, from a prepared set to its table."""

import hashlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from NoduleClassifierLib.datasets.prepared import PreparedSet
from NoduleClassifierLib.storage.atomic import not_ours, replacing
from NoduleClassifierLib.studies import leak, mvcnn, tmme
from NoduleClassifierLib.studies.runner import StudyRunner
from NoduleClassifierLib.studies.sizes import STUDY_SIZES
from NoduleClassifierLib.training.cluster import join_cluster
from NoduleClassifierLib.training.runs.cross_validation import OnProgress

STUDIES: dict[str, Callable[[StudyRunner], str]] = {
    "copies": tmme.copies,
    "branches": tmme.branches,
    "backbones": tmme.backbones,
    "ensemble": tmme.ensemble,
    "chains": mvcnn.chains,
    "graphs": mvcnn.graphs,
    "head": mvcnn.head,
    "strategies": mvcnn.strategies,
    "leak": leak.leak,
}


def run_study(
    name: str,
    set_folder: Path,
    out: Path,
    *,
    scale: str = "quick",
    overrides: Mapping[str, Any] | None = None,
    epochs: int | None = None,
    overwrite: bool = False,
    on_progress: OnProgress = lambda progress: None,
) -> str:
    """Return the study's Markdown, and write it to `out`. `overrides` are fields of `Options`."""
    overrides, recipe = overrides or {}, {"epochs": epochs} if epochs else {}
    table = out / f"{name}.md"
    with join_cluster(overrides.get("device")) as cluster, cluster.sole_writer(out, table.name):
        if not overwrite:
            cluster.on_first(lambda: _require_ours(table))
        runner = StudyRunner(
            PreparedSet.open(set_folder), STUDY_SIZES[scale], out, cluster, overrides, recipe, on_progress
        )
        text = STUDIES[name](runner)
        if cluster.rank == 0:
            with replacing(table) as partial:
                partial.write_text(_signed(text), encoding="utf-8")
    return text


def _signed(text: str) -> str:
    return f"{text}\n\n<!-- {hashlib.sha256(text.encode()).hexdigest()[:16]} -->\n"


def _require_ours(table: Path) -> None:
    content = table.read_text(encoding="utf-8", errors="replace") if table.exists() else _signed("")
    if content != _signed(content.rpartition("\n\n<!--")[0]):
        raise not_ours(table, "is not as this study wrote it")
