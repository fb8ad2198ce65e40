"""What several suites share."""

import csv
import os
import tarfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("NODULE_CLASSIFIER_DATA", ROOT.parent / "shared" / "data"))


def require(present, reason):
    """Skip a test whose data or tools are absent, except in CI, where that is a failure."""
    if not present:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def read_csv(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def unpack_patient(data, folder, number="0003"):
    with tarfile.open(data / "dicom" / f"LIDC-IDRI-{number}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


def patient_clicks(data):
    rows = read_csv(data / "cubes" / "manifest.csv")
    return {
        row["nodule_id"]: tuple(float(row[axis]) for axis in "xyz")
        for row in rows
        if row["patient_id"] == "LIDC-IDRI-0003"
    }
