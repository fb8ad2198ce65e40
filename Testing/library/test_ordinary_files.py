"""Files as other programs really write them give the clean file's result."""

import gc
import json
import tempfile
import tracemalloc
import zipfile

import nibabel
import numpy as np
import pydicom
import pytest
from pydicom import uid

from dicom_files import ct_slices, item, save
from NoduleClassifierLib import InputError, Mask, Point, Volume, classify, export, read_ct
from NoduleClassifierLib.core.volume import RAS_TO_LPS
from NoduleClassifierLib.datasets.manifest import read_manifest
from NoduleClassifierLib.imaging.mark_files import read_marks
from NoduleClassifierLib.imaging.phantom import NODULES
from NoduleClassifierLib.imaging.volume_files import write_volume
from support import assert_same_result, dicom_errors, drawn_masks, read_csv, read_seg

CLICK = NODULES[0].click


def without_preamble(ct, folder):
    for n, image in enumerate(ct_slices(ct)):
        image.preamble = None
        del image.file_meta
        image.save_as(folder / str(n), implicit_vr=True, little_endian=True)
    return folder


def as_secondary_capture(ct, folder):
    slices = ct_slices(ct)
    for image in slices:
        image.SOPClassUID = uid.SecondaryCaptureImageStorage
    return save(slices, folder)


def zipped(ct, folder):
    with zipfile.ZipFile(folder / "ct.zip", "w") as archive:
        for file in save(ct_slices(ct), folder / "ct").iterdir():
            archive.write(file, f"study/{file.name}")
    return folder / "ct.zip"


def with_dicomdir(ct, folder):
    save(ct_slices(ct), folder / "IMAGES")
    item(SOPClassUID=uid.MediaStorageDirectoryStorage, SOPInstanceUID=uid.generate_uid()).save_as(
        folder / "DICOMDIR", implicit_vr=False, little_endian=True
    )
    return folder / "DICOMDIR"


def thick_elsewhere(ct, folder):
    """Most of its slices lie twice as far apart as those around the nodule."""
    longer = Volume(np.concatenate([ct.voxels, *[ct.voxels[::-1], ct.voxels] * 2]), ct.affine)
    slices = [image for k, image in enumerate(ct_slices(longer)) if k < len(ct.voxels) or k % 2]
    for number, image in enumerate(slices):
        image.InstanceNumber = number
    return save(slices, folder)


def overlapping_elsewhere(ct, folder):
    slices, again = ct_slices(ct), ct_slices(Volume(ct.voxels + 5, ct.affine))[-3:]
    for n, image in enumerate(again):
        image.update(
            {
                "SeriesInstanceUID": slices[0].SeriesInstanceUID,
                "InstanceNumber": n + 1,
                "AcquisitionNumber": 2,
            }
        )
    return save(slices + again, folder)


def as_nifti2(ct, folder):
    nibabel.save(nibabel.Nifti2Image(ct.voxels.T, RAS_TO_LPS @ ct.grid.ijk_to_lps), folder / "ct.nii.gz")
    return folder / "ct.nii.gz"


@pytest.mark.parametrize(
    "form",
    [
        without_preamble,
        as_secondary_capture,
        zipped,
        with_dicomdir,
        thick_elsewhere,
        overlapping_elsewhere,
        as_nifti2,
    ],
)
def test_these_scans_give_the_clean_result_and_its_export(lung, lung_finding, tmp_path, form):
    (tmp_path / "in").mkdir()
    (finding,) = classify(form(lung, tmp_path / "in"), CLICK, out=tmp_path / "out").findings
    assert_same_result(finding, lung_finding, 0.002, 0.002)
    assert (tmp_path / "out" / "nodules-seg.dcm").exists() == (form is not as_nifti2)


def test_an_archive_leaves_nothing_behind(lung, tmp_path, monkeypatch):
    path = zipped(lung, tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(scratch := tmp_path / "scratch"))
    scratch.mkdir()
    classify(path, CLICK)
    with pytest.raises(InputError, match=r"ct\.zip has no series 9"):
        classify(path, CLICK, series=9)
    gc.collect()
    assert list(scratch.iterdir()) == []


def test_an_acquisition_can_be_chosen_and_the_plain_series_is_named(lung, lung_finding, tmp_path):
    first, second = ct_slices(Volume(lung.voxels[::-1], lung.affine)), ct_slices(lung)
    for number, slices in ((1, first), (2, second)):
        for image in slices:
            image.update({"SeriesInstanceUID": first[0].SeriesInstanceUID, "AcquisitionNumber": number})
        save(slices, tmp_path / str(number))
    with pytest.raises(InputError, match="`series`: 2:1 or 2:2"):
        classify(tmp_path, CLICK)
    assert_same_result(classify(tmp_path, CLICK, series="2:2").findings[0], lung_finding)
    study = save(ct_slices(lung, number=7), tmp_path / "study" / "a").parent
    save(ct_slices(Volume(lung.voxels[::3], lung.affine @ np.diag([3, 1, 1, 1]))), study / "b")
    with pytest.raises(InputError, match="Series 7 has the thinnest axial slices"):
        classify(study, CLICK)


def test_a_point_in_ras_or_on_an_image(cli, lung, lung_finding, tmp_path):
    (x, y, z), (k, row, column) = CLICK.position, lung.grid.to_index(CLICK.position)
    save(ct_slices(lung), tmp_path)
    for system, point in (("ras", f"{-x},{-y},{z}"), ("image", f"{column},{row},{2000 - round(k)}")):
        run = cli("classify", tmp_path, f"--point={point}", "--coordinates", system, "--json")
        assert json.loads(run.out)["nodules"][0]["position"] == pytest.approx(lung_finding.position, abs=0.3)
    assert "run from 1953 to 2000" in cli("classify", tmp_path, "--point=5,5,5", "--coordinates", "image").err


def test_a_structure_set_with_a_hole(lung, tmp_path):
    slices, k = ct_slices(lung), 24

    def square(low, high):
        corners = lung.grid.to_lps([(k, low, low), (k, low, high), (k, high, high), (k, high, low)])
        return item(ContourGeometricType="CLOSED_PLANAR", ContourData=corners.round(3).ravel().tolist())

    structures = item(
        SOPClassUID=uid.RTStructureSetStorage,
        SOPInstanceUID=uid.generate_uid(),
        Modality="RTSTRUCT",
        StructureSetROISequence=[
            item(ROINumber=n, ROIName=name, ReferencedFrameOfReferenceUID=slices[0].FrameOfReferenceUID)
            for n, name in ((4, "Cord"), (7, "GTV-1"))
        ],
        ROIContourSequence=[
            item(ReferencedROINumber=4, ContourSequence=[square(0.5, 3.5)]),
            item(ReferencedROINumber=7, ContourSequence=[square(19.5, 29.5), square(22.5, 24.5)]),
        ],
    )
    structures.save_as(
        path := tmp_path / "rt.dcm", implicit_vr=True, little_endian=True, enforce_file_format=True
    )
    ct, expected = read_ct(save(slices, tmp_path / "ct")), np.zeros(lung.grid.shape, bool)
    expected[k, 20:30, 20:30], expected[k, 23:25, 23:25] = True, False
    assert [mark.name for mark in read_marks(path, ct)] == ["Cord", "GTV-1"]
    assert (read_marks(path, ct, "gtv-1")[0].volume.mask_on(ct.grid).voxels == expected).all()
    with pytest.raises(InputError, match="drawn on another scan"):
        read_marks(path, read_ct(save(ct_slices(lung), tmp_path / "other")))


def test_rescaled_labels_and_one_chosen_label(phantom, tmp_path):
    masks = [mask.volume.mask_on(phantom.grid).voxels for mask in drawn_masks(phantom)]
    image = nibabel.Nifti1Image((masks[0] + 2.0 * masks[1]).T, RAS_TO_LPS @ phantom.grid.ijk_to_lps)
    image.set_data_dtype(np.uint8)
    nibabel.save(image, path := tmp_path / "labels.nii.gz")
    assert [mark.volume.voxels.sum() for mark in read_marks(path)] == [masks[0].sum(), masks[1].sum()]
    assert [mark.volume.voxels.sum() for mark in read_marks(path, label="2")] == [masks[1].sum()]
    with pytest.raises(InputError, match="no `label` '3'"):
        read_marks(path, label="3")


def test_a_detectors_boxes_are_those_of_this_scan(tmp_path):
    scans = [
        {"image": f"data/{name}.nii.gz", "box": [[x, 2, 3, 9, 9, 9]]} for name, x in (("a.1", 1), ("b.1", 5))
    ]
    (path := tmp_path / "found.json").write_text(json.dumps({"validation": scans}))
    assert read_marks(path, scan_name="b.1.mhd") == [Point((5, 2, 3))]
    with pytest.raises(InputError, match="none under this one's name"):
        read_marks(path, scan_name="c")


@pytest.mark.parametrize(("header", "voxels"), [("ct.mhd", "ct.zraw"), ("ct.nhdr", "ct.raw.gz")])
def test_a_header_without_its_voxels_names_them(lung, tmp_path, header, voxels):
    import SimpleITK

    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(lung.voxels), tmp_path / header, useCompression=True)
    (tmp_path / voxels).unlink()
    with pytest.raises(InputError, match=f"{voxels}, are missing"):
        read_ct(tmp_path / header)


def test_a_compression_without_a_decoder_is_not_called_damage(lung, tmp_path):
    slices = ct_slices(lung)
    for image in slices:
        image.compress(uid.RLELossless)
        image.file_meta.TransferSyntaxUID = uid.MPEG2MPML
    with pytest.raises(InputError, match=r"MPEG2.* is not supported"):
        classify(save(slices, tmp_path), CLICK)


@pytest.mark.parametrize(
    ("encoding", "separator", "name"),
    [
        ("cp1252", ";", "Müller größer"),
        ("cp1252", ",", "Lésion à côté"),
        ("cp1252", ",", "ü"),
        ("utf-16", "\t", "肺 Müller"),
        ("utf-8", ",", "ü"),
        ("utf-8", ",", "§§§肺ñ"),
    ],
)
def test_tables_as_excel_saves_them_on_windows(tmp_path, encoding, separator, name):
    (path := tmp_path / "m.csv").write_bytes(
        f"nodule_id,image\r\n{name},a.nii\r\n".replace(",", separator).encode(encoding)
    )
    assert [row.nodule_id for row in read_manifest(path)] == [name]


def test_the_challenges_tables_work_as_they_are(cli, lung, lung_finding, tmp_path):
    (scans := tmp_path / "scans" / "subset0").mkdir(parents=True)
    write_volume(lung, scans / "1.2.840.5.6.7.mha")
    place = "{},{},{}".format(*CLICK.position)
    tables = {
        "16": f"seriesuid,coordX,coordY,coordZ,diameter_mm\n1.2.840.5.6.7,{place},20\n1.9,{place},5\n",
        "25": "PatientID,SeriesInstanceUID,StudyDate,CoordX,CoordY,CoordZ,"
        "LesionID,AnnotationID,NoduleID,label\n"
        f"7,1.2.840.5.6.7,20000102,{place},1,7_1_20000102,7_1,1\n"
        f"7,1.9,20010102,{place},1,7_1_20010102,7_1,1\n",
    }
    for name, text in tables.items():
        (table := tmp_path / f"{name}.csv").write_text(text)
        out = tmp_path / f"{name}-out.csv"
        assert cli("batch", table, "--scans", scans.parent, "--out", out).code == 1
        found, absent = read_csv(out)
        assert float(found["probability"]) == pytest.approx(lung_finding.probability, abs=0.002)
        assert "its scan, 1.9, is not in" in absent["message"]
    assert (
        "1 nodules of 1 patients; 0 benign, 1 malignant"
        in cli("prepare", table, "--scans", scans.parent, "--out", tmp_path / "set").out
    )


def test_overlapping_outlines_take_no_volume_each(phantom, tmp_path):
    ct = read_ct(
        save(ct_slices(Volume(phantom.voxels.astype("int16").clip(-1100), phantom.affine)), tmp_path / "ct")
    )
    _, smooth, calcified = drawn_masks(phantom)
    peaks = []
    for count in (2, 2, 14):
        shifted = [
            Mask(
                Volume(smooth.volume.voxels, smooth.volume.grid.affine_from([0, n % 3, n // 3])),
                confirmed=True,
            )
            for n in range(count)
        ]
        case = classify(ct, calcified, *shifted)
        tracemalloc.start()
        export(case, ct, tmp_path / "out", overwrite=True)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 2 * ct.voxels.size
    expected = [found.outline.mask_on(ct.grid).voxels for found in case.findings]
    assert (read_seg(tmp_path / "out", ct.grid) == expected).all()
    assert (
        dicom_errors(tmp_path / "out"),
        pydicom.dcmread(tmp_path / "out" / "nodules-seg.dcm").SegmentsOverlap,
    ) == ([], "YES")
    for name in ("nodules-seg.dcm", "nodules.seg.nrrd"):
        read_back = [mark.volume.mask_on(ct.grid).voxels for mark in read_marks(tmp_path / "out" / name, ct)]
        assert np.array_equal(read_back, expected)


def test_onnx_runtimes_fallback_notice_stays_out_of_json(cli, phantom_file, monkeypatch):
    import onnxruntime

    run = onnxruntime.InferenceSession.run
    monkeypatch.setattr(
        onnxruntime.InferenceSession, "run", lambda *arguments: print("EP Error") or run(*arguments)
    )
    printed = cli("classify", phantom_file, "--point={},{},{}".format(*CLICK.position), "--json")
    assert (json.loads(printed.out)["nodules"][0]["status"], "EP Error" in printed.err) == ("ok", True)
