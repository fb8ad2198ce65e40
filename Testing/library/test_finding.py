"""Searching whole scans, and what becomes of a suggestion."""

import json
import math

import highdicom as hd
import numpy as np
import pytest

from benchmarks.scanners import with_slices
from dicom_files import ct_slices, save
from NoduleClassifierLib import InputError, NoduleFacts, PatientFacts, Volume, assess, classify, find, read_ct
from NoduleClassifierLib.core.scan_marks import KnownFinding
from NoduleClassifierLib.datasets.prepared import PreparedSet
from NoduleClassifierLib.evaluation.froc import Froc, SearchOutcome
from NoduleClassifierLib.imaging.phantom import NODULES
from NoduleClassifierLib.imaging.volume_files import write_volume
from NoduleClassifierLib.preprocessing.lungs import find_lungs
from NoduleClassifierLib.reports.advice import describe_advice
from shapes import reoriented, rescanned
from support import patient_clicks, read_csv

SCREENING = PatientFacts("lung-rads", baseline=True)


def names_found(suggestions):
    return {
        nodule.name
        for nodule in NODULES
        for found in suggestions
        if math.dist(found.position, nodule.center) < 3
    }


@pytest.fixture(scope="module")
def suggestions(phantom):
    return find(phantom)


@pytest.fixture(scope="module")
def clear(phantom):
    """The phantom, with plain lung where its nodules were."""
    voxels, positions = phantom.voxels.copy(), phantom.grid.positions()
    for nodule in NODULES:
        near = np.linalg.norm(positions - nodule.center, axis=-1) < nodule.diameter_mm + 1
        voxels[near] = np.random.default_rng(0).normal(-850, 18, near.sum())
    return Volume(voxels, phantom.affine)


def test_the_phantoms_nodules_are_found_unaided_in_any_axis_order(phantom, suggestions):
    assert (len(names_found(suggestions)), names_found(suggestions[:1])) == (3, {"Spiculated"})
    assert len(suggestions) <= 5
    assert find(reoriented(phantom, (2, 0, 1), (True, False, True))) == suggestions
    assert names_found(find(phantom.crop(phantom.grid.region(NODULES[1].center, 25)))) == {"Smooth"}


def test_patient_0003s_nodules_are_found(data, patient_folder):
    found = find(patient_folder)
    for click in list(patient_clicks(data).values())[1:]:  # only one reader marked the first
        assert min(math.dist(suggestion.position, click) for suggestion in found) < 8
    assert len(found) <= 10


def test_the_air_the_table_and_the_bowel_are_no_lung(phantom):
    voxels = np.pad(phantom.voxels, ((0, 0), (0, 40), (0, 0)), constant_values=-1000)
    voxels[:, 300:304], voxels[:, 304:318], voxels[:, 318:322] = 200, -900, 200
    lungs = find_lungs(Volume(voxels, phantom.affine))
    places = lungs.grid.to_lps(np.argwhere(lungs.voxels))
    assert np.abs(places[:, 1]).max() < 90
    assert len(places) * lungs.grid.voxel_mm3 == pytest.approx(2 * np.pi * 54 * 80 * 72, rel=0.1)
    belly = np.where(np.abs(phantom.voxels + 850) < 110, -1000, phantom.voxels)
    for ct, words in ((Volume(belly, phantom.affine), "no lung"), (with_slices(phantom, 6), "6 mm thick")):
        with pytest.raises(InputError, match=words):
            find(ct)


def test_a_suggestion_is_unconfirmed_everywhere_until_it_is_accepted(phantom, tmp_path):
    ct = read_ct(save(ct_slices(phantom), tmp_path / "ct"))
    facts = {"Suggestion 1": NoduleFacts("solid", benign_pattern=False)}
    case = classify(ct, NODULES[1].click, find=True, patient=SCREENING, facts=facts, out=tmp_path / "out")
    assert [math.dist(found.position, NODULES[1].center) < 3 for found in case.findings].count(True) == 1
    assert describe_advice(assess(case).exam).startswith("provisional 4B")
    assert "Suggestion 1 (unconfirmed)" in (tmp_path / "out" / "report.html").read_text()
    labels = [
        segment.SegmentLabel
        for segment in hd.seg.segread(tmp_path / "out" / "nodules-seg.dcm").SegmentSequence
    ]
    assert labels[:2] == ["Smooth", "Unconfirmed: Suggestion 1"]
    assert hd.sr.srread(tmp_path / "out" / "nodules-sr.dcm").CompletionFlag == "PARTIAL"
    assert case.findings[1].probability != case.findings[1].finder_score
    facts = {"Suggestion 1": NoduleFacts("solid", benign_pattern=False, accepted=True)}
    exam = assess(classify(ct, find=True, patient=SCREENING, facts=facts)).exam
    assert (exam.result, exam.unconfirmed) == ("4B", False)


def test_only_the_reader_can_say_that_a_scan_is_clear(cli, clear, tmp_path):
    write_volume(clear, ct := tmp_path / "clear.nii")
    searched = cli("classify", ct, "--find", "--min-score", 0.99, "--fact=guideline=lung-rads")
    assert (
        searched.code,
        "does not show that the scan is clear" in searched.out,
        "exam: none" in searched.out,
    ) == (0, True, True)
    assert (
        cli(
            "classify", ct, "--fact=guideline=lung-rads", "--fact=no_nodules=yes", "--out", tmp_path / "out"
        ).code
        == 0
    )
    assert "category: 1.\nRecommendation: CT at 12 months." in (tmp_path / "out" / "findings.txt").read_text()


def test_the_table_of_a_search_serves_batch_and_classify(cli, phantom, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_volume(phantom, tmp_path / "a.nii")
    write_volume(phantom.crop(np.s_[0:48, 20:70, 80:130]), tmp_path / "empty.nii")
    run = cli("find", "a.nii", "empty.nii", "absent.nii", "--out", (table := tmp_path / "out" / "found.csv"))
    *found, empty, absent = read_csv(table)
    assert (run.code, list(empty)[:6]) == (1, ["nodule_id", "image", "x", "y", "z", "score"])
    assert (empty["score"], empty["status"], absent["score"], absent["status"]) == (
        "",
        "ok",
        "",
        "unreadable",
    )
    assert cli("batch", table, "--out", "scored.csv").code == 0
    assert [row["nodule_id"] for row in read_csv("scored.csv")] == [row["nodule_id"] for row in found]
    nodules = json.loads(cli("classify", "a.nii", "--roi", table, "--json").out)["nodules"]
    assert [nodule["finder_score"] for nodule in nodules] == [float(row["score"]) for row in found]
    assert (
        cli("find", "empty.nii", "--out", "scored.csv").code,
        cli("find", "absent.nii", "--out", table).code,
    ) == (2, 2)
    assert "one of the inputs" in cli("find", "a.nii", "--out", "a.nii", "--overwrite").err
    write_volume(phantom, tmp_path / "absent.nii")
    assert "was not searched" in cli("classify", "absent.nii", "--roi", table).err
    assert len(read_csv(table)) == len(found) + 2


def test_luna16s_rules():
    known = [
        KnownFinding((0, 0, 0), 10, True),
        KnownFinding((50, 0, 0), 6, True),
        KnownFinding((0, 50, 0), None, False),
    ]
    finds = [((4, 0, 0), 0.6), ((0, 1, 0), 0.9), ((54, 0, 0), 0.8), ((0, 54, 0), 0.99), ((90, 0, 0), 0.3)]
    outcome = SearchOutcome.of(finds, known)
    assert outcome == SearchOutcome([0.9, 0], [0.8, 0.3])
    froc = Froc([outcome, SearchOutcome([0.5, 0.2], None)])
    assert [froc.sensitivity(count) for count in (0.5, 1, 2)] == [0.25, 0.5, 0.75]


def test_from_luna16s_tables_to_a_finder_and_its_froc(cli, lung, tmp_path):
    x, y, z = NODULES[0].center
    for name, ct in (("1.2.3", lung), ("1.2.4", rescanned(lung))):
        write_volume(ct, tmp_path / "scans" / f"{name}.nii.gz")
    header = "seriesuid,coordX,coordY,coordZ,diameter_mm"
    (tmp_path / "a.csv").write_text(f"{header}\n1.2.3,{x},{y},{z},20\n1.2.4,{x},{y},{z},20\n1.2.5,0,0,0,5")
    (tmp_path / "x.csv").write_text(f"{header}\n1.2.3,{x},{y + 25},{z},-1")
    given = tmp_path / "a.csv", "--scans", tmp_path / "scans", "--ignore", tmp_path / "x.csv"
    assert "2 whole scans have 2 nodules" in cli("prepare", *given, "--out", tmp_path / "set").out
    assert [found.is_nodule for found in PreparedSet.open(tmp_path / "set").records[0].findings] == [
        True,
        False,
    ]
    options = "--start-from", "finder", "--folds", 2, "--epochs", 1
    assert (
        "Mean sensitivity 1.000" in cli("train", tmp_path / "set", *options, "--out", tmp_path / "finder").out
    )
    assert "2 nodules, and the false marks of 2 whole" in cli("evaluate", tmp_path / "finder").out
    assert cli("evaluate", tmp_path / "finder", *given).code == 2  # it has learned from both
    assert cli("evaluate", "finder", *given, "--out", tmp_path / "froc").code == 0
    assert json.loads((tmp_path / "froc" / "figures.json").read_text())["mean_sensitivity"] == 1
    assert names_found(find(lung, finder=tmp_path / "finder")) == {"Spiculated"}


def test_a_lidc_folder_gives_luna16s_nodules(cli, data, patient_folder, tmp_path):
    assert cli("prepare", patient_folder, "--whole-scans", "--out", tmp_path).code == 0
    (record,) = PreparedSet.open(tmp_path).records
    rows = [
        row
        for row in read_csv(data / "whole-scan-marks.csv")
        if (row["patient_id"], row["kind"]) == (record.patient_id, "nodule")
    ]
    hits = SearchOutcome.of([(tuple(float(row[axis]) for axis in "xyz"), 1) for row in rows], record.findings)
    assert hits == SearchOutcome([1, 1, 1], [])
