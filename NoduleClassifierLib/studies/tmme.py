"""TMME's studies (Xie et al., MICCAI 2017, section 5)."""

from collections.abc import Sequence

from NoduleClassifierLib.models.tmme import BRANCHES, CONFIGURATIONS, PAPER_BACKBONES
from NoduleClassifierLib.studies.runner import StudyRunner, TableRow, table

_COPIES = (0, 1, 4, 9)
_ALL = ("accuracy", "sensitivity", "specificity", "fold_auc")
_BRIEF = ("accuracy", "fold_auc")
_ENSEMBLE = "tmme-ensemble27"


def copies(runner: StudyRunner) -> str:
    scale, rows = runner.scale, []
    for count in _COPIES:
        # Short runs get equal numbers of steps, or the table would only show that longer is better.
        epochs = scale.branches.changes.get("epochs")
        equal_steps = {"epochs": max(1, epochs // (count + 1))} if epochs else {}
        record = runner.run(scale.tmme, scale.branches, copies=count, **equal_steps)
        rows.append(TableRow(f"{count}, {record.training['recipe']['epochs']}", record))
    afresh = runner.run(scale.tmme, scale.branches, copies=None)
    return table(
        "Copies, epochs", [*rows, TableRow(f"afresh, {afresh.training['recipe']['epochs']}", afresh)], _ALL
    )


def branches(runner: StudyRunner) -> str:
    scale = runner.scale
    rows = [
        TableRow(f"{b.upper()} alone", runner.run(f"tmme-{b}-{scale.backbone}", scale.branches))
        for b in BRANCHES
    ]
    return table("Branches", [*rows, TableRow("all three", runner.run(scale.tmme, scale.branches))], _ALL)


def backbones(runner: StudyRunner) -> str:
    return table("OA, HVV, HS", _configurations(runner, CONFIGURATIONS), _BRIEF)


def ensemble(runner: StudyRunner) -> str:
    """Beside configurations that are fixed in advance: the best of 27 would be chosen on the test folds."""
    rows = _configurations(runner, [(name,) * len(BRANCHES) for name in PAPER_BACKBONES])
    return table("Model", [TableRow("all 27", runner.run(_ENSEMBLE, runner.scale.backbones)), *rows], _ALL)


def _configurations(runner: StudyRunner, configurations: Sequence[tuple[str, ...]]) -> list[TableRow]:
    members, options = {", ".join(names): "-".join(names) for names in configurations}, runner.scale.backbones
    if runner.scale.separate_configurations:
        return [TableRow(label, runner.run(f"tmme-{member}", options)) for label, member in members.items()]
    shared = runner.run(_ENSEMBLE, options)
    return [TableRow(label, shared, member) for label, member in members.items()]
