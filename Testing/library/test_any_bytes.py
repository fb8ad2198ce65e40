"""Whatever a file holds, its reader gives a result or an `InputError`."""

import json
import shutil
from contextlib import suppress

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dicom_files import ct_slices, enhanced, save
from NoduleClassifierLib import InputError, Mask, Point, Volume, classify, read_ct
from NoduleClassifierLib.core.block import cut_block
from NoduleClassifierLib.datasets.manifest import read_manifest
from NoduleClassifierLib.datasets.prepared import PreparedSet
from NoduleClassifierLib.imaging.mark_files import read_marks
from NoduleClassifierLib.imaging.volume_files import write_volume
from NoduleClassifierLib.inference.bundled import CLASSIFIERS
from NoduleClassifierLib.inference.loading import load_models
from NoduleClassifierLib.reports.export_folder import read_case

CLICK = Point((-72, 18, 0))
MARKUPS = [
    {"type": "Fiducial", "coordinateSystem": "LPS", "controlPoints": [{"position": [-72, 18, 0]}]},
    {"type": "ROI", "center": [-72, 18, 0], "size": [9, 9, 9], "orientation": [1, 0, 0, 0, 1, 0, 0, 0, 1]},
]
TABLE = [["nodule_id", "image", "x", "y", "z", "fold", "malignancy"], ["007", "a.nii", 1.5, 2, 3, 0, "3 4"]]
PIECES = st.binary(max_size=6) | st.sampled_from(
    [b"\xff" * 4, bytes(4), b"1e999", b"NaN", b"null", b"-", b"0", b'"', b"\n", b"[" * 5000, b"9" * 400]
)
EDITS = st.lists(
    st.tuples(st.integers(0, 9999), st.sampled_from([None, 0, 1, 10**6]), PIECES), min_size=1, max_size=3
)


def use_rows(path):
    for row in read_manifest(path):
        row.position(), row.truth(), row.fold(), row.path("image")


@pytest.fixture(scope="module")
def readers(lung, prepared, tmp_path_factory):
    """By a clean file's name: its path, its content, and what reads it."""
    folder = tmp_path_factory.mktemp("clean")
    small = lung.crop(lung.grid.region(CLICK.position, 1)[:1] + np.s_[30:70, 30:70])
    mask = Mask(Volume(small.voxels > -300, small.affine))
    classify(save(ct_slices(small), folder / "ct"), mask, out=folder)
    save([enhanced(ct_slices(small))], folder / "enhanced", lambda one: "frames")
    for name in ("ct.nii", "ct.nii.gz", "ct.nrrd", "ct.mha"):
        write_volume(small, folder / name)
    (folder / "m.mrk.json").write_text(json.dumps({"markups": MARKUPS}))
    (folder / "m.fcsv").write_text("# CoordinateSystem = LPS\n1,-72,18,0,0,0,0,1,1,1,0,A,,,2,0\n")
    (folder / "m.csv").write_text("\n".join(",".join(map(str, row)) for row in TABLE))
    book = openpyxl.Workbook()
    for row in TABLE:
        book.active.append(row)
    book.save(folder / "m.xlsx")
    shutil.copytree(CLASSIFIERS["mvcnn"], folder, dirs_exist_ok=True)
    shutil.copy(prepared.folder / "set.json", folder)
    kinds = {
        "ct.nii ct.nii.gz ct.nrrd ct.mha ct/2000 enhanced/frames": lambda path: cut_block(
            read_ct(path), CLICK
        ),
        "m.mrk.json m.fcsv nodules.seg.nrrd nodules-seg.dcm 1-Nodule_1.nii.gz": lambda path: [
            cut_block(small, mark) for mark in read_marks(path)
        ],
        "m.csv m.xlsx": use_rows,
        "model.json": lambda path: load_models(path.parent),
        "set.json": lambda path: PreparedSet.open(path.parent),
        "results.json": read_case,
    }
    found = {name: (folder / name, read) for names, read in kinds.items() for name in names.split()}
    for path, read in found.values():
        read(path)
    return {name: (path, path.read_bytes(), read) for name, (path, read) in found.items()}


@pytest.mark.parametrize(
    "name",
    "ct.nii ct.nii.gz ct.nrrd ct.mha ct/2000 enhanced/frames m.mrk.json m.fcsv nodules.seg.nrrd "  # noqa: SIM905
    "nodules-seg.dcm 1-Nodule_1.nii.gz m.csv m.xlsx model.json set.json results.json".split(),
)
@settings(max_examples=60)
@given(edits=EDITS)
def test_a_damaged_file_is_read_or_refused(readers, name, edits):
    path, content, read = readers[name]
    for place, removed, piece in edits:
        start = place % (min(len(content), 360 if name == "ct.nii" else 9999) + 1)
        content = content[:start] + piece + content[start + (len(piece) if removed is None else removed) :]
    path.write_bytes(content)
    with suppress(InputError):
        read(path)
