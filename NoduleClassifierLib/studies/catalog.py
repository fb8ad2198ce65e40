"""`study`: one of the papers' experiments, from a prepared set to its table."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from NoduleClassifierLib.datasets.prepared import PreparedSet
from NoduleClassifierLib.storage.files import replacing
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
    on_progress: OnProgress = lambda progress: None,
) -> str:
    """Return the study's Markdown, and write it to `out`. `overrides` are fields of `Options`."""
    overrides, recipe = overrides or {}, {"epochs": epochs} if epochs else {}
    with join_cluster(overrides.get("device")) as cluster:
        runner = StudyRunner(
            PreparedSet.open(set_folder), STUDY_SIZES[scale], out, cluster, overrides, recipe, on_progress
        )
        text = STUDIES[name](runner)
        if cluster.rank == 0:
            with replacing(out / f"{name}.md") as partial:
                partial.write_text(f"{text}\n", encoding="utf-8")
    return text
