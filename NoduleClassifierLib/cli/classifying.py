"""The commands that run models."""

import json
import sys
import warnings
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from NoduleClassifierLib.cli.data import (
    ConfirmOption,
    ScansOption,
    SegmenterOption,
    SourceOption,
    WorkersOption,
    nodule_rows,
)
from NoduleClassifierLib.cli.finding import FinderOption, MinScoreOption
from NoduleClassifierLib.cli.terminal import EXIT_INCOMPLETE, counting, require_extra, with_flags
from NoduleClassifierLib.core.errors import InputError, LeftOutWarning, Status

if TYPE_CHECKING:
    from NoduleClassifierLib.core.case import Case
    from NoduleClassifierLib.core.volume import Volume

Model = Annotated[str, Option(metavar="NAME|FOLDER", help="default, tmme, mvcnn, or a model folder.")]


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="Where the phantom and its results go.")] = Path(
        "demo-output"
    ),
    overwrite: Annotated[bool, Option("--overwrite", help="Replace other files in --out, too.")] = False,
    model: Model = "default",
) -> None:
    """Find and classify the nodules of a synthetic CT phantom, and write their pictures."""
    from NoduleClassifierLib import api
    from NoduleClassifierLib.imaging.nifti import is_unedited
    from NoduleClassifierLib.imaging.phantom import make_phantom
    from NoduleClassifierLib.imaging.volume_files import write_volume
    from NoduleClassifierLib.reports.export_folder import require_room
    from NoduleClassifierLib.storage.atomic import require_unused

    phantom, phantom_file = make_phantom(), out / "synthetic-phantom.nii"
    case = api.classify(phantom, find=True, model=model)
    if not (overwrite or (is_unedited(phantom_file) and _holds_results_of(phantom, out))):
        require_unused([phantom_file])
        require_room(out, [finding.name for finding in case.findings])
    api.export(case, phantom, out, overwrite=True)
    write_volume(phantom, phantom_file)
    print(
        "A synthetic phantom, not a patient: its nodules were found unaided, "
        "and these numbers only show how the product works.\n"
    )
    _report(case, out)


def classify(
    ct: Annotated[
        Path, Argument(metavar="CT", help="A DICOM folder or ZIP, or a NIfTI, NRRD or MetaImage file.")
    ],
    point: Annotated[
        list[str] | None, Option(metavar="X,Y,Z", help="A click, in LPS mm. Repeatable.")
    ] = None,
    find: Annotated[bool, Option("--find", help="Add the finder's suggestions, as unconfirmed.")] = False,
    min_score: MinScoreOption = None,
    finder: FinderOption = None,
    include: Annotated[
        list[str] | None,
        Option(metavar="[NODULE:]X,Y,Z", help="A place that belongs to the nodule. Repeatable."),
    ] = None,
    exclude: Annotated[
        list[str] | None, Option(metavar="[NODULE:]X,Y,Z", help="A place that does not. Repeatable.")
    ] = None,
    tightness: Annotated[
        float, Option(min=-1, max=1, help="Of the points' outlines: -1 loose, 1 tight.")
    ] = 0,
    confirm: ConfirmOption = False,
    roi: Annotated[
        list[Path] | None, Option(metavar="FILE", help="A markup or segmentation. Repeatable.")
    ] = None,
    label: Annotated[
        str | None,
        Option(metavar="VALUE|NAME", help="Take only this label, segment or structure from --roi."),
    ] = None,
    coordinates: Annotated[
        str, Option(metavar="lps|ras|image", help="Of the points. 'image' is column, row and image number.")
    ] = "lps",
    series: Annotated[
        str | None,
        Option(
            metavar="NUMBER|UID",
            help="Which one, if the folder holds several. 3:2 is acquisition 2 of series 3.",
        ),
    ] = None,
    model: Model = "default",
    segmenter: SegmenterOption = None,
    compare: Annotated[
        list[str] | None, Option(metavar="NAME|FOLDER", help="Another model to show beside it. Repeatable.")
    ] = None,
    fact: Annotated[
        list[str] | None,
        Option(metavar="[NODULE:]NAME=VALUE", help="Like age=65 or guideline=lung-rads. Repeatable."),
    ] = None,
    earlier: Annotated[Path | None, Option(metavar="DIR", help="An earlier CT's --out.")] = None,
    earlier_ct: Annotated[
        Path | None, Option(metavar="CT", help="That CT itself, to find and pair its nodules.")
    ] = None,
    days: Annotated[
        int | None, Option(min=1, help="Since the earlier CT, if not as the DICOM dates say.")
    ] = None,
    same_patient: Annotated[
        bool, Option("--same-patient", help="The two CTs' IDs are of one person.")
    ] = False,
    pair: Annotated[
        list[str] | None, Option(metavar="NOW=THEN", help="A nodule's names on both CTs. Repeatable.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Write the report, tables, outlines and DICOM objects here.")
    ] = None,
    identify: Annotated[
        bool, Option("--identify", help="Name the patient in the report and tables.")
    ] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace earlier results in --out.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print JSON, and nothing else.")] = False,
) -> None:
    """Outline, measure and score the marked nodules of one CT."""
    from NoduleClassifierLib import api
    from NoduleClassifierLib.cli.typed_values import parse_facts, parse_pairs, parse_points

    points = parse_points(point or [], include or [], exclude or [], tightness)
    patient, facts = parse_facts(fact or [])
    with warnings.catch_warnings(record=True, category=LeftOutWarning, action="always") as notes:
        case = api.classify(
            ct,
            *points,
            *roi or [],
            find=find,
            min_score=min_score,
            finder=finder,
            series=series,
            label=label,
            coordinates=coordinates.lower(),
            model=model,
            compare=compare or [],
            patient=patient,
            facts=facts,
            earlier=earlier,
            earlier_ct=earlier_ct,
            pairs=parse_pairs(pair or []),
            days=days,
            same_patient=same_patient,
            segmenter=segmenter,
            confirm=confirm,
            out=out,
            overwrite=overwrite,
            identify=identify,
        )
    for note in notes:
        print(f"Note: {note.message}", file=sys.stderr)
    _report(case, out, as_json=as_json)


def batch(
    manifest: Annotated[
        Path, Argument(metavar="MANIFEST", help="CSV or .xlsx: nodule_id, image, and mask or x,y,z.")
    ],
    out: Annotated[Path, Option(metavar="RESULTS.csv", help="Gets one row for every input row.")],
    source: SourceOption = None,
    model: Model = "default",
    masks: Annotated[Path | None, Option(metavar="DIR", help="Write <nodule_id>.nii.gz here.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace files that no batch wrote, too.")] = False,
    segmenter: SegmenterOption = None,
    confirm: ConfirmOption = False,
    scans: ScansOption = None,
    workers: WorkersOption = None,
) -> None:
    """Score every nodule of a manifest. Run it again to resume."""
    from NoduleClassifierLib.batch import run_batch

    rows = nodule_rows(manifest, scans, ("image",), confirm=confirm)
    with counting("Classifying", len(rows)) as advance:
        statuses = run_batch(
            rows,
            out,
            source=source,
            model=model,
            segmenter=segmenter,
            masks=masks,
            overwrite=overwrite,
            workers=workers,
            on_row=advance,
        )
    print(f"Wrote {out}: {', '.join(f'{count} {status}' for status, count in statuses.most_common())}.")
    if statuses[Status.OK] < statuses.total():
        raise typer.Exit(EXIT_INCOMPLETE)


def models(
    architectures: Annotated[bool, Option("--architectures", help="List what 'train' can build.")] = False,
) -> None:
    """List the bundled classifiers with their cross-validated figures."""
    if architectures:
        require_extra("train", "torch", "torchvision")
        from NoduleClassifierLib.training.architectures import ARCHITECTURES

        print("\n".join(ARCHITECTURES))
        return
    from NoduleClassifierLib.inference.bundled import CLASSIFIERS
    from NoduleClassifierLib.inference.model_card import ModelCard

    for name, folder in CLASSIFIERS.items():
        card = ModelCard.read(folder)
        print(f"{name}: {card.architecture}. {card.label_meaning}\n  {card.describe_figures()}")


def _holds_results_of(ct: "Volume", out: Path) -> bool:
    from NoduleClassifierLib.reports.export_folder import read_case

    with suppress(InputError):
        return bool((scan := read_case(out).scan) and scan.has_voxels_of(ct))
    return False


def _report(case: "Case", out: Path | None, *, as_json: bool = False) -> None:
    from NoduleClassifierLib.clinical.assessment import assessed_json
    from NoduleClassifierLib.reports.text import describe_case

    print(json.dumps(assessed_json(case), indent=2) if as_json else with_flags(describe_case(case)))
    if out:
        print(f"The report and all results are in {out}", file=sys.stderr)
    if any(finding.status not in (Status.OK, Status.GONE) for finding in case.findings):
        raise typer.Exit(EXIT_INCOMPLETE)
