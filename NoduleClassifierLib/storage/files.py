"""Opening, listing and naming files."""

import locale
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

from NoduleClassifierLib.core.errors import InputError, Status

_SYSTEM_FILES = ("._", ".DS_Store")
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\.|$)", re.IGNORECASE)


@contextmanager
def opening(path: Path) -> Iterator[None]:
    """Whatever the file system has against a path, or a file below it, becomes an `InputError`."""
    try:
        if not path.exists():
            raise InputError(f"{path} does not exist. Check the path.", Status.UNREADABLE)
        yield
    except OSError as error:
        message = (
            f"{error.filename or path} cannot be opened ({error.strerror}). Check the path and its rights."
        )
        raise InputError(message, Status.UNREADABLE) from error


def files_below(folder: Path, on_error: Callable[[OSError], None] | None = None) -> Iterator[Path]:
    """In order, without hidden folders, such as unfinished downloads. Linked ones are followed, once each."""
    visited = set()
    for parent, folders, names in os.walk(folder, onerror=on_error, followlinks=True):
        if (real := Path(parent).resolve()) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith(_SYSTEM_FILES))


def file_stem(name: str) -> str:
    """A user's text as one file name. What file systems reserve is percent-encoded."""
    stem = "".join(quote(c, safe="") if c in '%/\\:*?"<>|' or not c.isprintable() else c for c in name)
    is_special = stem.startswith((".", "-")) or _WINDOWS_DEVICE.match(stem)
    return f"%{ord(stem[0]):02X}{stem[1:]}" if is_special else stem


def scan_stem(name: str) -> str:
    """A scan's file or folder name without its format. A UID keeps its dots."""
    return re.sub(r"(?i)\.(nii(\.gz)?|nrrd|nhdr|mh[ad]|zip)$", "", re.split(r"[/\\]", name)[-1])


def read_text(path: Path) -> str:
    """In Unicode, or in the code page in which Excel saves a plain CSV file on Windows."""
    from charset_normalizer import from_path

    # Among many code pages, a short table is often taken for the wrong one.
    readings = from_path(path, threshold=1, cp_isolation=["utf_8", "utf_16", locale.getencoding(), "cp1252"])
    if not readings:
        raise InputError(
            f"{path} is not text in a known encoding. Save it as CSV UTF-8, or as .xlsx.", Status.UNREADABLE
        )
    return re.sub("\r\n?", "\n", str(min(readings, key=lambda reading: reading.encoding != "utf_8")))
