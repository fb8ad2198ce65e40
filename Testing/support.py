"""What several suites share."""

import csv
import os
import shutil
import subprocess
import tarfile
from pathlib import Path

import numpy as np
import pydicom
import pytest

from NoduleClassifierLib import Mask, Volume
from NoduleClassifierLib.imaging.phantom import NODULES

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("NODULE_CLASSIFIER_DATA", ROOT.parent / "shared" / "data"))
RELEASED = ROOT / "Testing" / "released" / "0.1.0"


def require(present, reason):
    """Skip a test whose data or tools are absent, except in CI, where that is a failure."""
    if not present:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def read_csv(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def assert_same_result(finding, clean, probability=0.01, volume=0.02):
    assert finding.probability == pytest.approx(clean.probability, abs=probability), finding.message
    assert finding.size.volume_mm3 == pytest.approx(clean.size.volume_mm3, rel=volume)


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


def dicom_errors(folder):
    require(shutil.which("dciodvfy"), "dicom3tools is not installed.")
    files = sorted(folder.glob("*.dcm"))
    assert len(files) == 2
    reports = (subprocess.run(["dciodvfy", file], capture_output=True, text=True).stderr for file in files)
    return [line for report in reports for line in report.splitlines() if line.startswith(("Error", "Abort"))]


def read_seg(folder, grid):
    """Each segment of an export's SEG on the CT's grid, placed by the frames' positions alone."""
    seg = pydicom.dcmread(folder / "nodules-seg.dcm")
    segments = np.zeros((len(seg.SegmentSequence), *grid.shape), bool)
    for frame, groups in zip(
        seg.pixel_array.reshape(-1, *grid.shape[1:]), seg.PerFrameFunctionalGroupsSequence, strict=True
    ):
        k = round(grid.to_index(groups.PlanePositionSequence[0].ImagePositionPatient)[0])
        named = groups if "SegmentIdentificationSequence" in groups else seg.SharedFunctionalGroupsSequence[0]
        segments[named.SegmentIdentificationSequence[0].ReferencedSegmentNumber - 1, k] = frame
    return segments


def drawn_masks(phantom):
    """The phantom's nodules as perfect balls, so that no segmenter has a say."""
    positions = phantom.grid.positions()
    balls = {
        one.name: np.linalg.norm(positions - one.center, axis=-1) < one.diameter_mm / 2 for one in NODULES
    }
    return [Mask(Volume(ball, phantom.affine), name) for name, ball in balls.items()]
