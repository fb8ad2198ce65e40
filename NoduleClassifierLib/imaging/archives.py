"""A scan in a ZIP archive."""

import shutil
import tempfile
import weakref
from collections.abc import Callable
from pathlib import Path
from zipfile import ZipFile

from NoduleClassifierLib.core.errors import InputError, Status, refusing_damage
from NoduleClassifierLib.core.limits import MAX_BYTES, MAX_ROWS, require_megabytes
from NoduleClassifierLib.imaging.volume_files import is_volume_file
from NoduleClassifierLib.storage.files import files_below


def open_zipped[Opened](path: Path, open_scan: Callable[[Path], Opened]) -> Opened:
    """It is unpacked into a private temporary folder, which goes when the scan does."""
    folder = Path(tempfile.mkdtemp())
    try:
        _unpack(path, folder)
        volumes = [file for file in files_below(folder) if is_volume_file(file)]
        scan = open_scan(volumes[0] if len(volumes) == 1 else folder)
    except BaseException as error:
        shutil.rmtree(folder)
        if isinstance(error, InputError):
            raise InputError(str(error).replace(str(folder), str(path)), error.status) from error
        raise
    weakref.finalize(scan, shutil.rmtree, folder, ignore_errors=True)
    return scan


def _unpack(path: Path, folder: Path) -> None:
    damaged = InputError(f"{path} is a truncated or damaged archive. Copy it again.", Status.UNREADABLE)
    with refusing_damage(damaged), ZipFile(path) as archive:
        members = archive.infolist()
        size = sum(member.file_size for member in members)
        require_megabytes(path, size, MAX_BYTES // 10**6)
        if len(members) > MAX_ROWS or size > shutil.disk_usage(folder).free:
            raise InputError(
                f"{path} is too large for the temporary folder. Unpack it yourself.", Status.TOO_LARGE
            )
        try:
            archive.extractall(folder)
        except RuntimeError as error:
            raise InputError(
                f"{path} has a password, or a compression that is not supported. Unpack it yourself.",
                Status.UNREADABLE,
            ) from error
