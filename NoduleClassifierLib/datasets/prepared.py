"""The prepared set: `set.json`, and each nodule's block and mask as a NumPy file."""

import hashlib
import json
import os
import shutil
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple, Self
from zipfile import BadZipFile

import numpy as np

from NoduleClassifierLib.core.errors import MALFORMED, PARTIAL_PREFIX, InputError, Status
from NoduleClassifierLib.core.nodule import Nodule
from NoduleClassifierLib.core.scan_marks import KnownFinding
from NoduleClassifierLib.core.volume import Array
from NoduleClassifierLib.datasets.labels import Truth
from NoduleClassifierLib.storage.atomic import (
    make_private,
    replacing,
    sole_writer,
    write_json,
    writing,
)
from NoduleClassifierLib.storage.documents import from_document, require_version
from NoduleClassifierLib.storage.journal import JOURNAL_FILE

FORMAT_VERSION = 1
INDEX_FILE = "set.json"


@dataclass(frozen=True)
class Record:
    nodule_id: str
    patient_id: str
    fold: int | None
    truth: Truth
    diameter_mm: float
    content: str  # names the nodule's file, and changes when its voxels do
    keys: tuple[str, ...] = ()  # see `recognition`; release 0.1.0 stored none
    findings: tuple[KnownFinding, ...] | None = None  # only of a whole scan, whose mask is its lungs


class Skipped(NamedTuple):
    """A row, file, scan or nodule that could not be used."""

    name: str
    reason: str


@dataclass(frozen=True)
class PreparedSet:
    folder: Path
    records: list[Record]

    @classmethod
    def open(cls, folder: Path) -> Self:
        try:
            index = json.loads((folder / INDEX_FILE).read_bytes())
            require_version(index, FORMAT_VERSION, f"The prepared set {folder}")
            records = from_document(index["nodules"], list[Record])
        except (OSError, *MALFORMED) as error:
            raise InputError(
                f"{folder} is not a prepared set. Make one with 'nodule-classifier prepare'.",
                Status.UNREADABLE,
            ) from error
        return cls(folder, records)

    @classmethod
    @contextmanager
    def writing(cls, folder: Path) -> Iterator[Self]:
        """A new set, or one that was interrupted or lacks skipped nodules."""
        data = cls(folder, [])
        with sole_writer(folder):
            is_unfinished = (data.unfinished / JOURNAL_FILE).is_file()
            if (folder / INDEX_FILE).exists() and not is_unfinished:
                raise InputError(
                    f"{folder} already holds a prepared set. Write somewhere else, or delete that folder."
                )
            if data.unfinished.exists() and not is_unfinished:
                raise InputError(f"{data.unfinished} is not from this program. Write somewhere else.")
            with writing(folder):
                (make_private(data.unfinished) / JOURNAL_FILE).touch()
            yield data

    @property
    def unfinished(self) -> Path:
        """Holds the journal."""
        return self.folder / "unfinished"

    def finish(self, skipped: Sequence[Skipped] = ()) -> None:
        """Write the index, which makes the folder a set."""
        if not self.records:
            reason = f"'{skipped[0].name}' says: {skipped[0].reason}" if skipped else "None is marked."
            raise InputError(f"No nodule could be prepared. {reason}")
        earlier = self.open(self.folder).records if (self.folder / INDEX_FILE).exists() else []
        if lost := {record.nodule_id for record in earlier} - {record.nodule_id for record in self.records}:
            raise InputError(
                f"{self.folder} already holds a prepared set, which would lose '{min(lost)}'. "
                "Write somewhere else, or delete that folder."
            )
        index = {"nodules": list(map(asdict, self.records)), "skipped": [row._asdict() for row in skipped]}
        write_json(self.folder / INDEX_FILE, {"format_version": FORMAT_VERSION, **index})
        for leftover in self.folder.glob(f"nodules/{PARTIAL_PREFIX}*"):
            shutil.rmtree(leftover)
        if not skipped:
            shutil.rmtree(self.unfinished, ignore_errors=True)

    def holds(self, content: str) -> bool:
        return self._path(content).exists()

    def load(self, record: Record) -> Nodule:
        arrays = self._arrays(record, "hu", "mask", "affine")
        return Nodule(arrays["hu"], arrays["mask"], arrays["affine"])

    def load_others(self, record: Record) -> Array | None:
        """The voxels of other findings in the nodule's block, if the manifest marked them."""
        return self._arrays(record, optional="others").get("others")

    def store(self, nodule: Nodule, others: Array | None = None) -> str:
        """Write the nodule's file, and return its `Record.content`."""
        arrays = {"hu": np.rint(nodule.hu).astype(np.int16), "mask": nodule.mask, "affine": nodule.affine}
        arrays |= {} if others is None else {"others": others}
        name = hashlib.sha256(b"".join(array.tobytes() for array in arrays.values())).hexdigest()[:20]
        with replacing(self._path(name), os.getpid()) as partial:
            np.savez_compressed(partial, **arrays)  # type: ignore[arg-type]
        return name

    def _arrays(self, record: Record, *names: str, optional: str = "") -> dict[str, Array]:
        path = self._path(record.content)
        try:
            with np.load(path) as stored:
                return {name: stored[name] for name in (*names, *[optional] * (optional in stored))}
        except (OSError, ValueError, KeyError, EOFError, BadZipFile, zlib.error) as error:
            raise InputError(f"{path} is missing or damaged. Prepare the set again.") from error

    def _path(self, content: str) -> Path:
        return self.folder / "nodules" / f"{content}.npz"
