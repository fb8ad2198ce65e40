"""Writing files. An interruption leaves the old content or the new, and one run at a time writes a place."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from NoduleClassifierLib.core.errors import PARTIAL_PREFIX, InputError, WriteError

# On Windows, a file would take its folder's narrow rights along to its final place.
_PRIVATE = 0o700 if os.name == "posix" else 0o777


@contextmanager
def sole_writer(folder: Path, name: str = "") -> Iterator[None]:
    """Refuse at once if another run is writing this folder, or the file of this name in it.

    The system ends the lock with its process, so a killed run leaves none.
    """
    from filelock import FileLock, Timeout  # slow to import

    with writing(folder / name):
        created = [path for path in (folder, *folder.parents) if not path.exists()]
        lock_folder = workspace(folder / (name or "folder"), "lock")
        try:
            held = FileLock(lock_folder / "lock").acquire(blocking=False)
        except (Timeout, FileNotFoundError):  # the second, if the other run has just ended
            message = f"Another run is writing to {folder / name}. Wait for it, or write somewhere else."
            raise InputError(message) from None
    with held:
        try:
            yield
        finally:
            shutil.rmtree(lock_folder, ignore_errors=True)
            with suppress(OSError):  # a refused run leaves no empty folder
                for path in created:
                    path.rmdir()


def require_unused(paths: Iterable[Path]) -> None:
    for path in paths:
        if os.path.lexists(path):
            raise not_ours(path, "already exists")


def require_not_an_input(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Not even `overwrite` allows that."""
    identities = set(map(_identity, inputs)) - {None}
    for output in outputs:
        if _identity(output) in identities:
            raise InputError(
                f"{output} is one of the inputs, and would be overwritten. Write somewhere else."
            )


def not_ours(path: Path, problem: str) -> InputError:
    return InputError(f"{path} {problem}. Write somewhere else, or allow replacing it with `overwrite`.")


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


@contextmanager
def _scratch(path: Path, writer: object) -> Iterator[Path]:
    with writing(path):
        shutil.rmtree(workspace(path, writer))
        folder = workspace(path, writer)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for each name of a file, also where letter case does not count."""
    with suppress(OSError, ValueError):
        return (status := path.stat()).st_dev, status.st_ino
    return None
