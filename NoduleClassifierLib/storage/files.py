"""Opening, listing and naming files."""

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
