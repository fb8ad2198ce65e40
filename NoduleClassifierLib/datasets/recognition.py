"""Recognising a patient, a scan or a nodule that comes again under another name."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from NoduleClassifierLib.core.case import digest_of_uid
from NoduleClassifierLib.core.volume import Array, Scan, Volume
from NoduleClassifierLib.inference.model_card import reading
from NoduleClassifierLib.storage.atomic import write_json

FILES = PATIENTS_FILE, KEYS_FILE = "patients.json", "scans.json"
_PATCH_SIDE, _PATCHES_KEPT = 6, 4
_FACTORS = np.frombuffer(hashlib.shake_256(b"patch").digest(8 * _PATCH_SIDE**2), "<u8")
_NOISY_SHARE = 0.6  # of the pixels that differ from the next; a drawn or padded image would match any other
_HU_RANGE = (-1024, 3071)


@dataclass(frozen=True)
class KnownPatients:
    """Those that a model has learned from. It may be shared without them."""

    ids: frozenset[str] = frozenset()
    keys: frozenset[str] = frozenset()  # see `keys_of`

    @classmethod
    def read(cls, folder: Path) -> Self:
        with reading(folder):
            ids, keys = (
                json.loads((folder / name).read_bytes()) if (folder / name).exists() else () for name in FILES
            )
            return cls(frozenset(ids), frozenset(keys))

    def write(self, folder: Path) -> None:
        write_json(folder / PATIENTS_FILE, sorted({patient.casefold() for patient in self.ids}))
        write_json(folder / KEYS_FILE, sorted(self.keys))

    def __or__(self, other: "KnownPatients") -> "KnownPatients":
        return KnownPatients(self.ids | other.ids, self.keys | other.keys)

    def among(self, nodules: Iterable[tuple[str, Collection[str]]]) -> set[str]:
        """Of nodules given as a patient's ID and their keys, the IDs of the patients that are known."""
        ids, listed = set(map(plain_id, self.ids)), list(nodules)
        known = {plain_id(patient) for patient, keys in listed if not self.keys.isdisjoint(keys)} | ids
        return {patient for patient, _ in listed if plain_id(patient) in known}


def plain_id(patient: str) -> str:
    """The same for 'LIDC-IDRI-0003' and 'lidc_idri 3'."""
    parts = re.findall(r"\d+|[^\W\d_]+", unicodedata.normalize("NFKC", patient).casefold())
    return "".join(f"{part.lstrip('0')}." if part.isdecimal() else part for part in parts) or patient


def series_key(uid: str) -> str:
    return f"series {digest_of_uid(uid)}"


def keys_of(ct: Scan, outline: Volume, series_uid: str = "") -> tuple[str, ...]:
    """Digests of the series, of the scan's middle and of the nodule's voxels. None can be guessed back.

    Two rows that share one are of the same scan, whatever its file format, its axis order or its crop.
    """
    return (*scan_keys(ct, series_uid), *(f"nodule {value:016x}" for value in _patch_digests(ct, outline)))


def scan_keys(ct: Scan, series_uid: str = "") -> tuple[str, ...]:
    uids = {series_uid, ct.headers.series_uid if ct.headers else ""} - {""}
    scan = ct.upright() if isinstance(ct, Volume) else ct
    depth, rows, columns = scan.grid.shape
    middle = _plain_hu(scan.crop(np.s_[(depth - 1) // 2 : depth // 2 + 1, 0:rows, 0:columns]))
    keys = [series_key(uid) for uid in sorted(uids)]
    if _is_noisy(middle[:, rows // 3 : 2 * rows // 3 + 1, columns // 3 : 2 * columns // 3 + 2]).any():
        keys.append(f"scan {hashlib.sha256(middle.tobytes()).hexdigest()[:16]}")
    return tuple(keys)


def _patch_digests(ct: Scan, outline: Volume) -> list[int]:
    """The lowest among those of all small patches on the nodule. Two outlines of it will share some."""
    part = ct.crop(ct.grid.region(outline.grid.corners(), _PATCH_SIDE / 2 * ct.grid.spacing.min())).upright()
    if min(part.voxels.shape[1:]) < _PATCH_SIDE:
        return []
    windows = sliding_window_view(_plain_hu(part), (_PATCH_SIDE,) * 2, (1, 2))
    centers = np.rint(part.grid.to_index(outline.grid.to_lps(np.argwhere(outline.voxels)))).astype(int)
    corners = (centers - [0, _PATCH_SIDE // 2, _PATCH_SIDE // 2]).clip(0, np.subtract(windows.shape[:3], 1))
    patches = windows[tuple(corners.T)]
    digests = patches[_is_noisy(patches)].reshape(-1, _PATCH_SIDE**2).astype(np.uint64) @ _FACTORS
    return np.unique(digests)[:_PATCHES_KEPT].tolist()


def _plain_hu(part: Volume) -> Array:
    return np.rint(np.nan_to_num(part.upright().voxels.astype(np.float32)).clip(*_HU_RANGE)).astype("<i2")


def _is_noisy(planes: Array) -> Array:
    return (planes[..., 1:] != planes[..., :-1]).mean(axis=(-2, -1)) > _NOISY_SHARE
