"""What `classify --out` writes, and facts on the command line."""

import json
import re

import highdicom as hd
import numpy as np
import pydicom
import pytest

from dicom_files import ct_slices, save
from NoduleClassifierLib import (
    InputError,
    Mask,
    NoduleFacts,
    PatientFacts,
    Point,
    assess,
    classify,
    export,
    read_ct,
)
from NoduleClassifierLib.imaging.mark_files import read_marks
from NoduleClassifierLib.imaging.phantom import NODULES
from NoduleClassifierLib.imaging.volume_files import write_volume
from NoduleClassifierLib.reports.dicom import structured_report
from NoduleClassifierLib.reports.export_folder import read_case
from scan_pairs import with_nodule_scaled
from shapes import ellipsoid, rescanned
from support import dicom_errors, drawn_masks, patient_clicks, read_csv, read_seg

HOSTILE = "=<script>a\\b 結節" + "é" * 40
SMOOTH, SPICULATED = "--point=62,-30,9", "--point=-72,18,0"


@pytest.fixture(scope="module")
def exported(data, patient_folder, tmp_path_factory):
    """Two of the outlines overlap, and one mark has no result."""
    ct, (_, large, small, _) = read_ct(patient_folder), patient_clicks(data).values()
    ball = Mask(ellipsoid(ct.crop(ct.grid.region(large, 8)).grid, large, 12), HOSTILE)
    patient = PatientFacts("lung-rads", 65, "female", False, True, 4, baseline=True)
    facts = {"large": NoduleFacts("part-solid", True, False, long_axis_mm=33)}
    marks = Point(large, "large"), Point((0, 0, 900)), ball, Point(small)
    out = tmp_path_factory.mktemp("export")
    case = classify(ct, *marks, patient=patient, facts=facts, compare=["tmme"], out=out)
    return ct, case, out, [finding for finding in case.findings if finding.outline]


def test_both_segmentations_read_back_to_the_same_voxels(exported):
    ct, _, out, findings = exported
    segments = read_marks(out / "nodules.seg.nrrd")
    for finding, in_seg, segment in zip(findings, read_seg(out, ct.grid), segments, strict=True):
        expected = finding.outline.mask_on(ct.grid).voxels
        assert np.array_equal(in_seg, expected)
        assert np.array_equal(segment.volume.mask_on(ct.grid).voxels, expected)
        assert segment.name == finding.name


def test_the_dicom_objects_are_valid_and_refer_to_the_images(exported):
    ct, case, out, findings = exported
    assert dicom_errors(out) == []
    seg, report = hd.seg.segread(out / "nodules-seg.dcm"), hd.sr.srread(out / "nodules-sr.dcm")
    images = {hd.imread(one.image.path, lazy_frame_retrieval=True).SOPInstanceUID for one in ct.series.slices}
    assert {uids[2] for uids in seg.get_source_image_uids()} < images
    assert report.PatientID == seg.PatientID == "LIDC-IDRI-0003"
    groups = report.content.get_volumetric_roi_measurement_groups()
    assert [group.referenced_segment.referenced_segment_numbers for group in groups] == [[1], [2], [3]]
    names = (
        structured_report.LONG_AXIS,
        structured_report.VOLUME,
        structured_report.MODEL_PROBABILITY,
        structured_report.BROCK_RISK,
    )
    expected = (
        33,
        findings[0].size.volume_mm3,
        100 * findings[0].probability,
        100 * assess(case).nodules[0].brock_risk,
    )
    assert [groups[0].get_measurements(name)[0].value for name in names] == pytest.approx(expected)
    assert not groups[2].get_measurements(structured_report.BROCK_RISK)


def test_the_report_is_one_file_in_which_names_stay_text(exported):
    _, case, out, findings = exported
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "<script>" not in page and "&lt;script&gt;" in page
    assert re.findall(r'(?:href|src)="(?!#)(.{10})', page) == ["data:image"] * (1 + 3 * len(findings))
    assert "not a medical device" in page and "Other models: tmme" in page
    rows = read_csv(out / "nodules.csv")
    assert (rows[0]["long_axis_mm"], rows[1]["status"], rows[2]["name"]) == (
        "33",
        "outside_scan",
        f"'{HOSTILE}",
    )
    exam = assess(case).exam  # one mark has no measurements, which hides no other's category
    assert (exam.result, exam.provisional, "at least 4B" in page) == ("4B", True, True)
    assert read_case(out).to_json() == case.to_json()


def test_only_dicom_names_the_patient_and_no_file_outlives_its_export(exported, phantom, tmp_path):
    ct, case, out, _ = exported

    def naming(folder):
        return {file.name for file in folder.iterdir() if b"LIDC-IDRI-0003" in file.read_bytes()}

    assert naming(out) == {"nodules-seg.dcm", "nodules-sr.dcm"}
    with pytest.raises(InputError, match="already exists"):
        export(case, ct, out)
    export(case, ct, tmp_path, identify=True)
    assert naming(tmp_path) - naming(out) == {"report.html", "nodules.csv", "results.json"}
    (tmp_path / "mine.txt").touch()
    classify(phantom, NODULES[1].click, out=tmp_path, overwrite=True)
    assert {file.name for file in tmp_path.iterdir() if not file.name.startswith("1-Smooth")} == {
        "findings.txt",
        "mine.txt",
        "nodules.csv",
        "nodules.seg.nrrd",
        "report.html",
        "results.json",
    }


def test_facts_and_an_earlier_ct_on_the_command_line(cli, phantom, phantom_file, tmp_path):
    grown = with_nodule_scaled(phantom, NODULES[1].center, 3, 8)
    write_volume(rescanned(grown), later_file := tmp_path / "later.nii")
    facts = (
        "--fact=guideline=Lung-RADS",
        "--fact",
        "Nodule 1: benign pattern = No",
        "--fact=Nodule 1:type=solid",
    )
    first = cli("classify", phantom_file, SMOOTH, *facts, "--fact=baseline=yes", "--out", tmp_path)
    assert re.search(r"Lung-RADS v2022: [23], CT at", first.out)
    assert "Brock risk of cancer: needs age, sex" in first.out
    later = "--earlier", tmp_path, "--days", 200, "--pair", "Nodule 1", "--json"
    printed = json.loads(cli("classify", later_file, SMOOTH, *facts, *later).out)
    (nodule,) = printed["nodules"]
    assert nodule["facts"]["earlier"]["category"] in ("2", "3")
    assert 55 < nodule["assessment"]["growth"]["doubling_days"] < 80
    assert (printed["exam"]["result"], nodule["assessment"]["guideline"]["rule"][:14]) == (
        "4B",
        "solid, growing",
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--fact=age=old"], "whole number from 1 to 120"),
        (["--fact=age"], "Give it like"),
        (["--fact=type=solid"], "Give it like"),
        (["--fact=height=180"], "none of these facts"),
        (["--fact=age=60", "--fact=age=61"], "given twice"),
        (["--fact=Nodule 2:type=solid"], "names 0 nodules"),
        (["--fact=Nodule 1:core_mm=40"], "a core of 40 mm cannot lie in a nodule of"),
        (["--fact=Nodule 1:core_mm=3", "--fact=Nodule 1:type=non-solid"], "no solid core"),
        (["--fact=Nodule 1:long_axis_mm=5", "--fact=Nodule 1:short_axis_mm=7"], "short axis is longer"),
        (["--fact=Nodule 1:new=yes", "--fact=baseline=yes"], "no nodule is new"),
        (["--days=90"], "give --earlier, and --earlier-ct or --pair"),
        (["--days=90", "--pair=Nodule 1", "--earlier=absent"], "does not exist"),
    ],
)
def test_facts_that_cannot_be_used_are_refused(cli, phantom_file, options, words):
    run = cli("classify", phantom_file, SMOOTH, *options)
    assert (run.code, run.err.count("\n"), words in run.err) == (2, 1, True)


def test_each_measurement_has_one_place_in_all_groups_of_the_sr(phantom, tmp_path):
    """The first nodule has Brock's risk and no core, and the second the other way round."""
    patient = PatientFacts(None, 65, "female", False, True, 3)
    facts = {
        "Spiculated": NoduleFacts("solid", True, True, benign_pattern=False),
        "Smooth": NoduleFacts(core_mm=3),
    }
    ct = save(ct_slices(phantom), tmp_path / "ct")
    classify(ct, *drawn_masks(phantom), patient=patient, facts=facts, out=tmp_path / "out")
    report = hd.sr.srread(tmp_path / "out" / "nodules-sr.dcm").content
    groups = report.get_volumetric_roi_measurement_groups()
    first, *others = ([value.name for value in group.get_measurements()] for group in groups)
    assert first[-2:] == [structured_report.MODEL_PROBABILITY, structured_report.BROCK_RISK]
    assert others == [first[:-1]] * 2
    (core,) = hd.sr.utils.find_content_items(groups[1][0], structured_report.CORE, recursive=True)
    assert (core.value, dicom_errors(tmp_path / "out")) == (3, [])


@pytest.mark.parametrize("keyword", ["FrameOfReferenceUID", "StudyInstanceUID"])
def test_without_a_uid_the_result_is_given_and_the_dicom_objects_are_left_out(cli, lung, tmp_path, keyword):
    slices = ct_slices(lung)
    for image in slices:
        delattr(image, keyword)
    run = cli("classify", save(slices, tmp_path / "ct"), SPICULATED, "--json", "--out", tmp_path / "out")
    assert (run.code, json.loads(run.out)["nodules"][0]["status"]) == (0, "ok")
    assert (
        keyword in run.err
        and keyword in json.loads((tmp_path / "out" / "results.json").read_text())["left_out"]
    )
    assert not list(tmp_path.glob("out/*.dcm"))


def test_a_hashed_sop_class_is_mended_from_the_files_meta_header(cli, lung, tmp_path):
    for file in save(ct_slices(lung), tmp_path / "ct").iterdir():
        (image := pydicom.dcmread(file)).SOPClassUID = "1234567890123456789012345678901234567890"
        image.save_as(file)
    assert cli("classify", tmp_path / "ct", SPICULATED, "--out", tmp_path / "out").code == 0
    assert dicom_errors(tmp_path / "out") == []


def test_a_fault_of_ours_is_not_blamed_on_the_input(cli, lung, tmp_path, monkeypatch):
    monkeypatch.setattr(structured_report, "make_sr", lambda: None)
    run = cli("classify", save(ct_slices(lung), tmp_path / "ct"), SPICULATED, "--out", tmp_path / "out")
    assert (run.code, "NoduleClassifier failed to make them" in run.err) == (0, True)
    monkeypatch.setattr("NoduleClassifierLib.pipeline.measure", lambda: None)
    run = cli("classify", tmp_path / "ct", SPICULATED)
    assert (run.code, "not of your input" in run.err) == (3, True)


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text[:200],
        lambda text: "[]",
        lambda text: re.sub(r'"volume_mm3": [\d.]+', '"volume_mm3": 0', text),
        lambda text: re.sub(r'"volume_mm3": ', '"volume_mm3": 1', text),
        lambda text: re.sub(r'"long_axis_mm": [\d.]+', '"long_axis_mm": "6"', text),
        lambda text: text.replace('"checksum"', '"sum"'),
    ],
)
def test_a_damaged_or_edited_result_is_refused(exported, tmp_path, edit):
    text = (exported[2] / "results.json").read_text()
    (tmp_path / "results.json").write_text(json.dumps(json.loads(text), sort_keys=True))
    assert read_case(tmp_path) == read_case(exported[2])
    (tmp_path / "results.json").write_text(edit(text))
    with pytest.raises(InputError, match="damaged or edited"):
        read_case(tmp_path)
