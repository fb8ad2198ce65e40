"""`evaluate` for a finder: its run's held-out searches, or a search of new whole scans."""

import json
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.volume import Scan
from NoduleClassifierLib.datasets.manifest import Row
from NoduleClassifierLib.datasets.prepared import Skipped
from NoduleClassifierLib.datasets.recognition import KnownPatients, scan_keys
from NoduleClassifierLib.datasets.row_runner import run_rows
from NoduleClassifierLib.evaluation.froc import FALSE_MARKS, Froc, SearchOutcome
from NoduleClassifierLib.evaluation.run_record import SEARCHES_FILE
from NoduleClassifierLib.evaluation.summary import CURVES_FILE, FIGURES_FILE, FORMAT_VERSION, require_room
from NoduleClassifierLib.inference.bundled import find_finder
from NoduleClassifierLib.inference.loading import ModelName, load_finder, load_segmenter
from NoduleClassifierLib.inference.model_card import reading
from NoduleClassifierLib.search import search
from NoduleClassifierLib.storage.atomic import replacing_together, sole_writer, write_json
from NoduleClassifierLib.storage.documents import from_document, require_version, to_document


def evaluate_search_run(folder: Path) -> Froc:
    if not (folder / SEARCHES_FILE).exists():
        raise InputError(f"{folder} held nothing out. Give whole scans with their findings too.")
    with reading(folder):
        require_version(
            stored := json.loads((folder / SEARCHES_FILE).read_bytes()), 1, f"The run in {folder}"
        )
        return _defined(Froc(from_document(stored["searches"], list[SearchOutcome])))


def evaluate_search(
    finder: ModelName,
    rows: Sequence[Row],
    *,
    segmenter: ModelName | None = None,
    include_seen: bool = False,
    workers: int | None = None,
    on_row: Callable[[], None] = lambda: None,
) -> tuple[Froc, list[Skipped]]:
    if not all(row.is_whole_scan for row in rows):
        raise InputError(
            "A finder is tested on whole scans. Give `scans`, or a manifest with a 'findings' column."
        )
    known, outcomes, skipped = KnownPatients.read(find_finder(finder)), list[SearchOutcome](), []
    for row, result in run_rows(rows, partial(_search_row, finder, segmenter), workers):
        if isinstance(result, InputError):
            skipped.append(Skipped(row.nodule_id, str(result)))
        elif known.among([(row.text("patient_id"), result[1])]) and not include_seen:
            skipped.append(Skipped(row.nodule_id, "The model has learned from its patient."))
        else:
            outcomes.append(result[0])
        on_row()
    return _defined(Froc(outcomes)), skipped


def write_froc(froc: Froc, skipped: Sequence[Skipped], folder: Path, *, overwrite: bool = False) -> None:
    from matplotlib.figure import Figure  # slow to import

    figure, counts = Figure(figsize=(5, 4), layout="constrained"), [2 ** (n / 8) for n in range(-24, 25)]
    axes = figure.subplots()
    axes.semilogx(counts, list(map(froc.sensitivity, counts)), drawstyle="steps-post")
    axes.set_xticks(FALSE_MARKS, [f"{count:g}" for count in FALSE_MARKS], minor=False)
    axes.set(
        title=f"FROC, mean {froc.mean_sensitivity:.3f}",
        xlabel="False marks a scan",
        ylabel="Sensitivity",
        ylim=(0, 1.02),
    )
    document = {
        "format_version": FORMAT_VERSION,
        "sensitivity": {f"{count:g}": froc.sensitivity(count) for count in FALSE_MARKS},
        "mean_sensitivity": froc.mean_sensitivity,
        "searches": to_document(list(froc.outcomes)),
        "skipped": [row._asdict() for row in skipped],
    }
    with sole_writer(folder):
        if not overwrite:
            require_room(folder)
        with replacing_together(folder / FIGURES_FILE) as new:
            figure.savefig(new / CURVES_FILE, dpi=110)
            write_json(new / FIGURES_FILE, document)


def _search_row(
    finder: ModelName, segmenter: ModelName | None, row: Row, ct: Scan
) -> tuple[SearchOutcome, tuple[str, ...]]:
    finds = [
        (found.position, found.score) for found in search(ct, load_finder(finder), load_segmenter(segmenter))
    ]
    return SearchOutcome.of(finds, row.findings()), scan_keys(ct, row.text("series_uid"))


def _defined(froc: Froc) -> Froc:
    if not froc.is_defined:
        raise InputError(
            "The figures need a nodule and a whole scan of patients that the finder has not learned from."
        )
    return froc
