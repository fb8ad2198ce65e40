"""What a long run has finished, so that the same command goes on where it stopped."""

import hashlib
import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from NoduleClassifierLib.core.errors import InputError
from NoduleClassifierLib.core.version import VERSION
from NoduleClassifierLib.storage.atomic import writing
from NoduleClassifierLib.storage.files import files_below

JOURNAL_FILE = "journal.txt"
Outcome = dict[str, Any] | InputError


class Journal:
    """A line of JSON for each result, of which only the place stays in memory. A torn line is passed over."""

    def __init__(self, folder: Path) -> None:
        self._path, self._offsets = folder / JOURNAL_FILE, dict[str, int]()
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            offset = 0
            for line in file:
                key, _, text = line.partition(b" ")
                with suppress(ValueError):
                    json.loads(text)
                    self._offsets[key.decode()] = offset + len(key)
                offset += len(line)

    def __contains__(self, key: str) -> bool:
        return key in self._offsets

    def __getitem__(self, key: str) -> Any:
        with self._path.open("rb") as file:
            file.seek(self._offsets[key])
            return json.loads(file.readline())

    def __setitem__(self, key: str, result: dict[str, Any]) -> None:
        with writing(self._path.parent), self._path.open("ab") as file:
            file.write(b"\n" + key.encode())
            self._offsets[key] = file.tell()
            file.write(b" " + json.dumps(result).encode())


def work_key(*settings: object) -> str:
    return hashlib.sha256(ascii((VERSION, settings)).encode()).hexdigest()[:32]


def file_states(paths: Iterable[Path]) -> list[tuple[str, int, int]]:
    """Changes when one of these files does, or one below these folders."""
    states = []
    for path in paths:
        with suppress(OSError, ValueError):  # its reader says what is wrong
            for file in files_below(path) if path.is_dir() else [path]:
                states.append((str(file.absolute()), (status := file.stat()).st_size, status.st_mtime_ns))
    return states


def resume[Job](
    jobs: Iterable[Job],
    key_of: Callable[[Job], str],
    journal: Journal,
    run: Callable[[Iterator[Job]], Iterable[tuple[Job, Outcome]]],
    is_final: Callable[[Job, dict[str, Any]], bool] = lambda job, result: True,
) -> Iterator[tuple[Job, Outcome]]:
    """Each job with its outcome, in any order.

    Those whose final result the journal holds are not run again.
    """
    known: deque[Job] = deque()

    def undone() -> Iterator[Job]:
        for job in jobs:
            if (key := key_of(job)) in journal and is_final(job, journal[key]):
                known.append(job)
            else:
                yield job

    def from_journal() -> Iterator[tuple[Job, Outcome]]:
        while known:
            yield known[0], journal[key_of(known.popleft())]

    for job, outcome in run(undone()):
        if not isinstance(outcome, InputError):
            journal[key_of(job)] = outcome
        yield from from_journal()
        yield job, outcome
    yield from from_journal()
