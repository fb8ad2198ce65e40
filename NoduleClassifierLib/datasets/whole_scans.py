"""Whole scans with all their known findings, which the finder learns from and is tested on."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from NoduleClassifierLib.core.nodule import Nodule
from NoduleClassifierLib.core.scan_marks import KnownFinding
from NoduleClassifierLib.core.volume import AIR_HU, Scan
from NoduleClassifierLib.datasets.challenge_tables import read_scan_table, scan_name, scans_in
from NoduleClassifierLib.datasets.labels import Truth
from NoduleClassifierLib.datasets.manifest import Row
from NoduleClassifierLib.datasets.prepared import PreparedSet, Record
from NoduleClassifierLib.datasets.recognition import scan_keys
from NoduleClassifierLib.preprocessing.click_cube import resample
from NoduleClassifierLib.preprocessing.lungs import cubic_grid, find_lungs
from NoduleClassifierLib.search import whole_axial_hu

_STORED_VOXEL_MM, _AROUND_LUNGS_MM = 1.0, 24.0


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
    """One for each scan in the folder. The tables are like LUNA16's annotations and annotations_excluded."""
    findings = defaultdict[str, list[KnownFinding]](list)
    for path in filter(None, (table, ignored)):
        for row in read_scan_table(path):
            size, is_nodule = max(row.diameter_mm() or 0, 0), path is table and row.text("kind") != "other"
            findings[scan_name(row)].append(KnownFinding(row.position(), size or None, is_nodule))
    scans = scans_in(folder, set(findings), table)
    return [
        scan_row(table, n, name, image, findings[name], series_uid=name if name.count(".") > 4 else "")
        for n, (name, image) in enumerate(scans.items(), 1)
    ]
