"""The folder that `classify --out` writes."""

from collections.abc import Sequence
from pathlib import Path

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.files import file_stem, write_json
from NoduleClassifierLib.core.finding import Case
from NoduleClassifierLib.core.volume import Volume
from NoduleClassifierLib.imaging.volume_files import write_mask

RESULTS_FILE = "results.json"
_LONGEST_NAME = 48  # at up to four bytes a character, this stays within any file system's limit


def require_unused(folder: Path, nodule_names: Sequence[str]) -> None:
    own = [file for n, name in enumerate(nodule_names, 1) for file in _nodule_files(n, name).values()]
    for file in (RESULTS_FILE, *own):
        if (folder / file).exists():
            raise InputError(f"{folder / file} already exists. Choose another --out, or add --overwrite.")


def write_folder(folder: Path, case: Case, ct: Volume) -> None:
    """Write each nodule's mask and picture, then the JSON that names them."""
    from NoduleClassifierLib.reports.picture import write_picture  # Matplotlib takes a while to import

    document = case.to_json()
    for number, (finding, entry) in enumerate(zip(case.findings, document["nodules"], strict=True), 1):
        if finding.outline:
            files = _nodule_files(number, finding.name)
            write_mask(finding.outline, ct.grid, folder / files["mask"])
            write_picture(finding, case.model, ct, folder / files["picture"])
            entry["files"] = files
    write_json(folder / RESULTS_FILE, document)


def _nodule_files(number: int, name: str) -> dict[str, str]:
    stem = f"{number}-{file_stem(name)[:_LONGEST_NAME]}".replace(" ", "_")
    return {"mask": f"{stem}.nii.gz", "picture": f"{stem}.png"}
