"""Figures as Markdown tables, which read well in a terminal too."""

from collections.abc import Sequence

from NoduleClassifierLib.evaluation.metrics import Estimate, Figures

HEADINGS = {
    "accuracy": "Accuracy %",
    "error": "Error %",
    "sensitivity": "Sensitivity %",
    "specificity": "Specificity %",
    "auc": "AUC",
    "fold_auc": "AUC in folds",
}
DIAMETER_ALONE = "diameter alone"


def markdown_table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    cells = [list(headings), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)


def figure_cells(figures: Figures, names: Sequence[str]) -> list[str]:
    return [_cell(figures[name], *((1, 3) if name.endswith("auc") else (100, 1))) for name in names]


def describe_counts(counts: Sequence[int], classes: Sequence[str]) -> str:
    return ", ".join(f"{count} {name}" for count, name in zip(counts, classes, strict=True))


def _cell(estimate: Estimate | None, factor: int, digits: int) -> str:
    if estimate is None:
        return "undefined"
    value, low, high = (f"{factor * x:.{digits}f}" for x in (estimate.value, estimate.low, estimate.high))
    return f"{value} ({low}-{high})"
