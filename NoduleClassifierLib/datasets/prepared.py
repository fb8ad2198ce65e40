"""The prepared set: `set.json`, and each nodule's block and mask as a NumPy file."""

import hashlib
import json
import os
import shutil
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self
from zipfile import BadZipFile

import numpy as np

from NoduleClassifierLib.core.errors import MALFORMED, PARTIAL_PREFIX, InputError, Status, require_format
from NoduleClassifierLib.core.nodule import Nodule
from NoduleClassifierLib.datasets.labels import Truth
from NoduleClassifierLib.storage.files import make_private, replacing, write_json, writing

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

    @classmethod
    def from_json(cls, entry: dict[str, Any]) -> Self:
        truth = Truth(**entry["truth"])
        others = {name: tuple(ratings) for name, ratings in truth.characteristics.items()}
        return replace(
            cls(**entry), truth=replace(truth, ratings=tuple(truth.ratings), characteristics=others)
        )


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
            require_format(index["format_version"], FORMAT_VERSION, f"The prepared set {folder}")
            records = list(map(Record.from_json, index["nodules"]))
        except (OSError, *MALFORMED) as error:
            raise InputError(
                f"{folder} is not a prepared set. Make one with 'nodule-classifier prepare'.",
                Status.UNREADABLE,
            ) from error
        return cls(folder, records)

    @classmethod
    def begin(cls, folder: Path) -> Self:
        """A new set, or one that was interrupted or lacks skipped nodules."""
        data = cls(folder, [])
        if (folder / INDEX_FILE).exists() and not data.unfinished.is_dir():
            raise InputError(
                f"{folder} already holds a prepared set. Choose another --out, or delete that folder."
            )
        with writing(folder):
            make_private(data.unfinished)
        return data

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
        if lost := {one.nodule_id for one in earlier} - {one.nodule_id for one in self.records}:
            raise InputError(
                f"{self.folder} already holds a prepared set, which would lose '{min(lost)}'. "
                "Choose another --out, or delete that folder."
            )
        index = {"nodules": list(map(asdict, self.records)), "skipped": [one._asdict() for one in skipped]}
        write_json(self.folder / INDEX_FILE, {"format_version": FORMAT_VERSION, **index})
        for leftover in self.folder.glob(f"nodules/{PARTIAL_PREFIX}*"):
            shutil.rmtree(leftover)
        if not skipped:
            shutil.rmtree(self.unfinished, ignore_errors=True)

    def holds(self, content: str) -> bool:
        return self._path(content).exists()

    def load(self, record: Record) -> Nodule:
        path = self._path(record.content)
        try:
            with np.load(path) as arrays:
                return Nodule(arrays["hu"], arrays["mask"], arrays["affine"])
        except (OSError, ValueError, KeyError, EOFError, BadZipFile, zlib.error) as error:
            raise InputError(f"{path} is missing or damaged. Prepare the set again.") from error

    def store(self, nodule: Nodule) -> str:
        """Write the nodule's file, and return its `Record.content`."""
        hu = np.rint(nodule.hu).astype(np.int16)
        content = hashlib.sha256(hu.tobytes() + nodule.mask.tobytes() + nodule.affine.tobytes())
        name = content.hexdigest()[:20]
        with replacing(self._path(name), os.getpid()) as partial:
            np.savez_compressed(partial, hu=hu, mask=nodule.mask, affine=nodule.affine)
        return name

    def _path(self, content: str) -> Path:
        return self.folder / "nodules" / f"{content}.npz"
