"""The commands that get data ready for training."""

import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from NoduleClassifierLib.cli.terminal import (
    EXIT_INCOMPLETE,
    counting,
    progress_bars,
    require_extra,
    with_flags,
)
from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.datasets.labels import LabelRule, LabelSource
from NoduleClassifierLib.datasets.manifest import MarkSource, Row, read_manifest

if TYPE_CHECKING:
    from NoduleClassifierLib.datasets.prepared import PreparedSet, Skipped

_FAILURES_IN_A_ROW = 3  # then it is the connection or the disk, not one series

WorkersOption = Annotated[int | None, Option(min=1, help="Processes. By default up to one a core.")]
SourceOption = Annotated[MarkSource | None, Option("--from", help="By default a row's mask, else its point.")]
SegmenterOption = Annotated[str | None, Option(metavar="FOLDER", help="A segmenter of your own.")]
ScansOption = Annotated[
    Path | None,
    Option(metavar="FOLDER", help="The scans of a table like LUNA16's or LUNA25's."),
]
IgnoreOption = Annotated[
    Path | None, Option(metavar="TABLE", help="Findings that count as neither hit nor false mark.")
]
ConfirmOption = Annotated[
    bool, Option("--confirm", help="All are known nodules, even if one looks like a vessel.")
]
LabelColumnOption = Annotated[
    str | None, Option(metavar="NAME", help="The manifest's column of own labels, if not 'label'.")
]


def download(
    out: Annotated[Path, Option(metavar="FOLDER", help="Gets a folder for each patient.")],
    patients: Annotated[list[str] | None, Argument(help="Like 3, 0003 or LIDC-IDRI-0003.")] = None,
    everyone: Annotated[bool, Option("--all", help="The whole collection.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would be fetched.")] = False,
) -> None:
    """Fetch the CT scans of LIDC-IDRI patients from the Imaging Data Commons. Run it again to resume."""
    if bool(patients) == everyone:
        raise InputError("Give either patient numbers, like 3 7, or --all.")
    require_extra("lidc", "idc_index")
    from NoduleClassifierLib.datasets.lidc.download import Archive

    archive = Archive()
    chosen = archive.select(patients or None)
    megabytes = sum(series.megabytes for series in chosen)
    print(f"{len(chosen)} CT series, {megabytes:,.0f} MB, from LIDC-IDRI (CC BY 3.0).")
    if dry_run:
        return
    failures, in_a_row = 0, 0
    with counting("Downloading", len(chosen)) as advance:
        for series in chosen:
            try:
                print(archive.fetch(series, out))
                in_a_row = 0
            except InputError as error:
                failures, in_a_row = failures + 1, in_a_row + 1
                if in_a_row == min(_FAILURES_IN_A_ROW, len(chosen)):
                    raise
                print(with_flags(str(error)), file=sys.stderr)
            advance()
    if failures:
        raise typer.Exit(EXIT_INCOMPLETE)


def prepare(
    source: Annotated[
        Path,
        Argument(metavar="MANIFEST|LIDC_FOLDER", help="As for batch, with patient_id and labels; or DICOM."),
    ],
    out: Annotated[Path, Option(metavar="SET", help="The folder to write.")],
    label_column: LabelColumnOption = None,
    diagnoses: Annotated[Path | None, Option(metavar="XLS", help="LIDC-IDRI's diagnosis sheet.")] = None,
    segmenter: SegmenterOption = None,
    confirm: ConfirmOption = False,
    scans: ScansOption = None,
    ignore: IgnoreOption = None,
    whole_scans: Annotated[bool, Option("--whole-scans", help="Keep the scans whole, for a finder.")] = False,
    workers: WorkersOption = None,
) -> None:
    """Cut nodules out of their scans, for training."""
    if whole_scans or (scans and not (label_column or _has_labels(source))):
        data, skipped = _prepare_manifest(whole_scan_rows(source, scans, ignore), out, segmenter, workers)
    elif source.is_dir():
        if label_column:
            raise InputError(f"--label-column is for a manifest, and {source} is a folder. Leave it out.")
        data, skipped = _prepare_lidc(source, out, diagnoses, workers)
    else:
        if diagnoses:
            raise InputError("--diagnoses is for a LIDC-IDRI folder. Give a manifest a 'diagnosis' column.")
        data, skipped = _prepare_manifest(
            nodule_rows(source, scans, ("image", "patient_id"), label_column, confirm=confirm),
            out,
            segmenter,
            workers,
        )
    report_skipped(skipped)
    if kept := [record.findings for record in data.records if record.findings is not None]:
        print(
            f"{len(kept)} whole scans have {sum(found.is_nodule for scan in kept for found in scan)} nodules."
        )
    nodules = [record for record in data.records if record.findings is None]
    rule = LabelRule(LabelSource.default_for(record.truth for record in data.records))
    labels = Counter(rule.label(record.truth) for record in nodules)
    patients = {record.patient_id for record in data.records}
    print(
        f"Wrote {out}: {len(nodules)} nodules of {len(patients)} patients; {labels[0]} benign, "
        f"{labels[1]} malignant, {labels[None]} undecided or unlabelled."
    )
    if skipped:
        raise typer.Exit(EXIT_INCOMPLETE)


def nodule_rows(
    table: Path,
    scans: Path | None,
    required: tuple[str, ...],
    label_column: str | None = None,
    *,
    confirm: bool,
) -> list[Row]:
    if scans is None:
        return read_manifest(table, required, label_column, confirm=confirm)
    from NoduleClassifierLib.datasets.challenge_tables import rows_of_nodules

    return rows_of_nodules(table, scans, label_column)


def _has_labels(table: Path) -> bool:
    """One without, such as LUNA16's, can teach only a finder."""
    from NoduleClassifierLib.datasets.challenge_tables import read_scan_table

    return any(row.text("label") for row in read_scan_table(table))


def whole_scan_rows(source: Path, scans: Path | None, ignore: Path | None) -> list[Row]:
    """From a table and a folder of scans, or else from a LIDC-IDRI folder."""
    if scans:
        from NoduleClassifierLib.datasets.whole_scans import rows_of_scans

        return rows_of_scans(source, scans, ignore)
    require_extra("lidc", "pylidc")
    from NoduleClassifierLib.datasets.lidc.whole_scans import lidc_scan_rows

    return lidc_scan_rows(source)


def report_skipped(skipped: Sequence["Skipped"]) -> None:
    for row in skipped:
        print(f"Left out '{row.name}': {with_flags(row.reason)}", file=sys.stderr)


def _prepare_manifest(
    rows: Sequence[Row], out: Path, segmenter: str | None, workers: int | None
) -> tuple["PreparedSet", list["Skipped"]]:
    from NoduleClassifierLib.datasets.prepare_manifest import prepare_manifest

    with counting("Preparing", len(rows)) as advance:
        return prepare_manifest(rows, out, segmenter=segmenter, workers=workers, on_row=advance)


def _prepare_lidc(
    folder: Path, out: Path, diagnoses: Path | None, workers: int | None
) -> tuple["PreparedSet", list["Skipped"]]:
    require_extra("lidc", "pylidc")
    from NoduleClassifierLib.datasets.lidc.prepare import prepare_lidc

    with progress_bars() as bars:
        task = bars.add_task("Listing files", total=None)

        def show(step: str, done: int, total: int) -> None:
            (bars.update if done else bars.reset)(task, description=step, completed=done, total=total)

        return prepare_lidc(folder, out, diagnosis_sheet=diagnoses, workers=workers, on_progress=show)
