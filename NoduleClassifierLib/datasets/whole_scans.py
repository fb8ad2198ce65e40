"""Whole scans with all their known findings, which the finder learns from and is tested on."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.nodule import Nodule
from NoduleClassifierLib.core.scan_marks import KnownFinding
from NoduleClassifierLib.core.volume import AIR_HU, Scan
from NoduleClassifierLib.datasets.labels import Truth
from NoduleClassifierLib.datasets.manifest import Row, column_name
from NoduleClassifierLib.datasets.prepared import PreparedSet, Record
from NoduleClassifierLib.datasets.recognition import scan_keys
from NoduleClassifierLib.datasets.sheets import read_table
from NoduleClassifierLib.imaging.volume_files import is_volume_file
from NoduleClassifierLib.preprocessing.click_cube import resample
from NoduleClassifierLib.preprocessing.lungs import cubic_grid, find_lungs
from NoduleClassifierLib.search import whole_axial_hu
from NoduleClassifierLib.storage.files import files_below, opening

_STORED_VOXEL_MM, _AROUND_LUNGS_MM = 1.0, 24.0
_SCAN_COLUMNS = ("seriesuid", "series_uid", "patient_id")


def store_whole_scan(data: PreparedSet, row: Row, ct: Scan) -> Record:
    """Its lungs and what lies around them, in cubic voxels."""
    findings, axial = row.findings(), whole_axial_hu(ct)
    if outside := [found for found in findings if found.is_nodule and not ct.grid.contains(found.position)]:
        raise row.error(f"the nodule at {outside[0].position} lies outside its scan. Give LPS millimetres.")
    lungs = find_lungs(axial)
    around = axial.grid.cropped(axial.grid.region(lungs.trimmed().grid.corners(), _AROUND_LUNGS_MM))
    grid = cubic_grid(around.corners(), _STORED_VOXEL_MM)
    content = data.store(Nodule(resample(axial, grid, AIR_HU), resample(lungs, grid) > 0.5, grid.affine))
    keys = scan_keys(ct, row.text("series_uid"))
    return Record(
        row.nodule_id, row.required("patient_id"), row.fold(), Truth(), 0.0, content, keys, tuple(findings)
    )


def scan_row(
    table: Path, line: int, name: str, image: Path, findings: Iterable[KnownFinding], **cells: str
) -> Row:
    listed = "; ".join(
        " ".join(
            map(str, ("nodule" if found.is_nodule else "other", *found.position, found.diameter_mm or 0))
        )
        for found in findings
    )
    given = {
        "nodule_id": name,
        "patient_id": name,
        "image": str(image.absolute()),
        "findings": listed or "none",
    }
    return Row(table, line, given | cells)


def rows_of_scans(table: Path, folder: Path, ignored: Path | None = None) -> list[Row]:
    """One for each volume file below the folder, or else for each folder in it, with the findings of its
    name.

    The tables are like LUNA16's annotations.csv and annotations_excluded.csv.
    """
    with opening(folder):
        files = [path for path in files_below(folder) if is_volume_file(path)]
        images = files or sorted(
            path for path in folder.iterdir() if path.is_dir() and not path.name.startswith(".")
        )
    scans = {
        path.name.removesuffix(".gz").rpartition(".")[0] if files else path.name: path for path in images
    }
    findings = defaultdict[str, list[KnownFinding]](list)
    for path in filter(None, (table, ignored)):
        for name, found in _read_findings(path, are_nodules=path is table):
            findings[name].append(found)
    if len(scans) < len(images) or not scans.keys() & findings.keys():
        raise InputError(
            f"The scans in {folder} must each have a name of their own, as {table.name} spells it."
        )
    return [
        scan_row(table, n, name, image, findings[name], series_uid=name if name.count(".") > 4 else "")
        for n, (name, image) in enumerate(scans.items(), 1)
    ]


def _read_findings(path: Path, *, are_nodules: bool) -> Iterable[tuple[str, KnownFinding]]:
    (_, names), *lines = read_table(path, "series[_ -]?(instance)?uid|patient[_ -]?id", "seriesuid")
    columns: Sequence[str] = [
        column_name(name).removeprefix("coord").replace("instance", "") for name in names
    ]
    for line, values in lines:
        cells: Mapping[str, str] = dict(zip(columns, values, strict=False))
        row = Row(path, line, dict(cells))
        size, name = row.diameter_mm() or 0, next(filter(None, map(row.text, _SCAN_COLUMNS)), "")
        yield (
            name,
            KnownFinding(
                row.position(), size if size > 0 else None, are_nodules and row.text("kind") != "other"
            ),
        )
