"""Reading and writing files. An interruption leaves the old content or the new, never a part."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import quote

from NoduleClassifierLib.core.errors import PARTIAL_PREFIX, InputError, Status, WriteError

_SYSTEM_FILES = ("._", ".DS_Store")
# On Windows, a file would take its folder's narrow rights along to its final place.
_PRIVATE = 0o700 if os.name == "posix" else 0o777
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


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WriteError.of(path, error) from error


def workspace(path: Path, writer: object = "") -> Path:
    """The private folder beside `path` in which it is made. A killed run's is found again by the next."""
    name = hashlib.sha256(ascii((path.name, writer)).encode()).hexdigest()[:16]
    return make_private(path.with_name(PARTIAL_PREFIX + name))


def make_private(folder: Path) -> Path:
    folder.mkdir(_PRIVATE, parents=True, exist_ok=True)
    return folder


@contextmanager
def replacing(path: Path, writer: object = "") -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` once the block has succeeded.

    Those who may write the same path at the same time each give another `writer`.
    """
    with _scratch(path, writer) as folder:
        yield folder / path.name
        (folder / path.name).replace(path)


@contextmanager
def replacing_together(last: Path, earlier: Iterable[str] = ()) -> Iterator[Path]:
    """Yield a folder whose files all move beside `last` once the block has succeeded.

    They replace the `earlier` files there. `last` vouches for the others, so it is absent while they move.
    """
    with _scratch(last, "together") as folder:
        yield folder
        new = sorted(folder.iterdir(), key=lambda file: file.name == last.name)
        old = [
            last.with_name(name)
            for name in dict.fromkeys([last.name, *earlier, *(file.name for file in new)])
        ]
        aside = make_private(folder / "earlier")
        moves = [(file, aside / file.name) for file in old if file.is_file()]
        with ExitStack() as undo:  # a program may hold one of them open
            for source, target in (*moves, *((file, last.with_name(file.name)) for file in new)):
                with writing(last.with_name(source.name)):
                    source.replace(target)
                undo.callback(target.replace, source)
            undo.pop_all()


def write_json(path: Path, document: object) -> None:
    with replacing(path) as partial:
        partial.write_text(json.dumps(document, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def file_stem(name: str) -> str:
    """A user's text as one file name. What file systems reserve is percent-encoded."""
    stem = "".join(quote(c, safe="") if c in '%/\\:*?"<>|' or not c.isprintable() else c for c in name)
    is_special = stem.startswith((".", "-")) or _WINDOWS_DEVICE.match(stem)
    return f"%{ord(stem[0]):02X}{stem[1:]}" if is_special else stem


@contextmanager
def _scratch(path: Path, writer: object) -> Iterator[Path]:
    with writing(path):
        shutil.rmtree(workspace(path, writer))
        folder = workspace(path, writer)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)
