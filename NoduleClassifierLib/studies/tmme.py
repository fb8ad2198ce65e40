"""TMME's studies (Xie et al., MICCAI 2017, section 5)."""

from collections.abc import Sequence

from NoduleClassifierLib.models.tmme import BRANCHES, CONFIGURATIONS, PAPER_BACKBONES
from NoduleClassifierLib.studies.bench import Bench, Line, table

_COPIES = (0, 1, 4, 9)
_ALL = ("accuracy", "sensitivity", "specificity", "fold_auc")
_BRIEF = ("accuracy", "fold_auc")
_ENSEMBLE = "tmme-ensemble27"


def copies(bench: Bench) -> str:
    scale, lines = bench.scale, []
    for count in _COPIES:
        # Short runs get equal numbers of steps, or the table would only show that longer is better.
        epochs = scale.branches.changes.get("epochs")
        equal_steps = {"epochs": max(1, epochs // (count + 1))} if epochs else {}
        record = bench.run(scale.tmme, scale.branches, copies=count, **equal_steps)
        lines.append(Line(f"{count}, {record.training['recipe']['epochs']}", record))
    afresh = bench.run(scale.tmme, scale.branches, copies=None)
    return table(
        "Copies, epochs", [*lines, Line(f"afresh, {afresh.training['recipe']['epochs']}", afresh)], _ALL
    )


def branches(bench: Bench) -> str:
    scale = bench.scale
    lines = [
        Line(f"{b.upper()} alone", bench.run(f"tmme-{b}-{scale.backbone}", scale.branches)) for b in BRANCHES
    ]
    return table("Branches", [*lines, Line("all three", bench.run(scale.tmme, scale.branches))], _ALL)


def backbones(bench: Bench) -> str:
    return table("OA, HVV, HS", _configurations(bench, CONFIGURATIONS), _BRIEF)


def ensemble(bench: Bench) -> str:
    """Beside configurations that are fixed in advance: the best of 27 would be chosen on the test folds."""
    lines = _configurations(bench, [(name,) * len(BRANCHES) for name in PAPER_BACKBONES])
    return table("Model", [Line("all 27", bench.run(_ENSEMBLE, bench.scale.backbones)), *lines], _ALL)


def _configurations(bench: Bench, configurations: Sequence[tuple[str, ...]]) -> list[Line]:
    members, options = {", ".join(names): "-".join(names) for names in configurations}, bench.scale.backbones
    if bench.scale.separate_configurations:
        return [Line(label, bench.run(f"tmme-{member}", options)) for label, member in members.items()]
    shared = bench.run(_ENSEMBLE, options)
    return [Line(label, shared, member) for label, member in members.items()]
