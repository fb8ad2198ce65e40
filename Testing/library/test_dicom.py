"""Each form of a DICOM series gives the clean one's result, or a line that names the cause."""

import copy
import os
import shutil
import warnings

import highdicom as hd
import numpy as np
import pydicom
import pytest
from pydicom import uid
from scipy.spatial.transform import Rotation

from benchmarks.scanners import with_slices
from dicom_files import compressed, ct_slices, enhanced, save
from NoduleClassifierLib import InputError, Mask, Point, Status, Volume, classify, read_ct
from NoduleClassifierLib.core.measurements import dice
from NoduleClassifierLib.core.volume import Grid
from NoduleClassifierLib.imaging.mark_files import read_marks
from NoduleClassifierLib.imaging.phantom import NODULES
from shapes import reoriented
from support import assert_same_result, dicom_errors, read_seg

CLICK = NODULES[0].click  # in slice 24
POINT = "--point={},{},{}".format(*CLICK.position)


def each(change):
    def form(ct):
        slices = ct_slices(ct)
        for one in slices:
            change(one)
        return slices

    return form


def in_syntax(syntax):
    return each(lambda one: setattr(one.file_meta, "TransferSyntaxUID", syntax))


def with_attributes(**attributes):
    return each(lambda one: one.update(attributes))


def with_extra(**attributes):
    def form(ct):
        slices = ct_slices(ct)
        extra = copy.deepcopy(slices[24])
        extra.update({"SOPInstanceUID": uid.generate_uid(), "InstanceNumber": 1, **attributes})
        return [*slices, extra]

    return form


def without(*missing):
    return lambda ct: [one for k, one in enumerate(ct_slices(ct)) if k not in missing]


def with_shifted_top(ct):
    slices = ct_slices(ct)
    for one in slices[42:]:
        one.ImagePositionPatient[2] += 0.7
    return slices


def with_careless_headers(ct):
    slices = ct_slices(ct)
    for k, one in enumerate(slices):
        with warnings.catch_warnings(action="ignore"):
            one.PatientSex, one.PatientBirthDate, one.StudyTime, one.PatientName = (
                "U",
                "19570000",
                "10:11:12",
                "A B",
            )
        one.ImageOrientationPatient[1] = k % 2 / 1e6
        del one.SliceThickness
    return slices


CORONAL = [1, 0, 0, 0, 0, -1]
SAME_VOXELS = {
    "unsigned": ct_slices,
    "signed": lambda ct: ct_slices(ct, signed=True),
    "feet first": lambda ct: ct_slices(reoriented(ct, (0, 1, 2), (True, False, True))),
    "prone": lambda ct: ct_slices(reoriented(ct, (0, 1, 2), (False, True, True))),
    "coronal": lambda ct: ct_slices(reoriented(ct, (1, 0, 2), (False, True, False))),
    "implicit": in_syntax(uid.ImplicitVRLittleEndian),
    "deflated": in_syntax(uid.DeflatedExplicitVRLittleEndian),
    "RLE": each(lambda one: compressed(one, uid.RLELossless)),
    "JPEG-LS": each(lambda one: compressed(one, uid.JPEGLSLossless)),
    "JPEG Lossless": each(lambda one: compressed(one, "JPEG")),
    "JPEG 2000": each(lambda one: compressed(one, "JPEG2000")),
    "signed JPEG 2000": lambda ct: [compressed(one, "JPEG2000") for one in ct_slices(ct, signed=True)],
    "RLE without a slice spacing": each(
        lambda one: compressed(one, uid.RLELossless).update({"SpacingBetweenSlices": 0})
    ),
    "careless headers": with_careless_headers,
    "enhanced": lambda ct: [enhanced(ct_slices(ct))],
    "enhanced JPEG Lossless": lambda ct: [compressed(enhanced(ct_slices(ct)), "JPEG")],
    "a copy under another UID": with_extra(),
    "a localizer": with_extra(
        ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"], ImageOrientationPatient=CORONAL
    ),
    "a reference image": with_extra(ImageOrientationPatient=CORONAL),
    "a dose screen": with_extra(SeriesInstanceUID="1.2.3", PixelSpacing=None),
    "a radiograph": with_extra(SOPClassUID=uid.DigitalXRayImageStorageForPresentation, Modality="DX"),
}


@pytest.mark.parametrize("form", SAME_VOXELS)
def test_these_forms_hold_the_same_voxels(lung, tmp_path, form):
    ct = read_ct(save(SAME_VOXELS[form](lung), tmp_path)).axial()
    assert np.array_equal(ct.voxels, lung.voxels)
    assert ct.affine == pytest.approx(lung.affine, abs=1e-3)


def test_one_file_stands_for_a_series_in_several_folders(lung, tmp_path):
    save(ct_slices(lung), tmp_path, lambda one: f"{one.InstanceNumber // 20}/{one.InstanceNumber}")
    assert np.array_equal(read_ct(tmp_path / "99" / "1990").voxels, lung.voxels)


def test_a_seg_of_single_slices_keeps_their_spacing(lung, tmp_path):
    masks = [
        Mask(
            Volume(lung.voxels[k, None] > -300, lung.grid.affine_from([k, 0, 0])).crop(
                np.s_[0:1, 35:60, 35:60]
            )
        )
        for k in (21, 26)
    ]
    case = classify(save(ct_slices(lung), tmp_path / "ct"), *masks, out=tmp_path)
    for again, first in zip(
        classify(lung, tmp_path / "nodules-seg.dcm").findings, case.findings, strict=True
    ):
        assert_same_result(again, first)


def test_a_seg_on_every_second_slice_fills_those_between(lung, lung_finding, tmp_path):
    thick = ct_slices(Volume(lung.voxels[::2], lung.affine @ np.diag([2, 1, 1, 1])))
    coarse = classify(save(thick, tmp_path / "thick"), Mask(lung_finding.outline), out=tmp_path).findings[0]
    thin = save(with_attributes(SeriesInstanceUID=thick[0].SeriesInstanceUID)(lung), tmp_path / "thin")
    assert_same_result(classify(thin, tmp_path / "nodules-seg.dcm").findings[0], coarse, probability=0.03)


def test_names_folders_and_litter_do_not_matter(lung, lung_finding, tmp_path):
    folder = tmp_path / "Müller 結節 [2]"
    save(ct_slices(lung), folder, lambda one: f"{one.InstanceNumber % 3}/x y/{one.SOPInstanceUID[::-1]}")
    first = next(path for path in folder.rglob("*") if path.is_file())
    shutil.copy(first, folder / "copy.dcm")
    first.with_name(f"._{first.name}").write_bytes(b"\0\5\x16\7" + bytes(4092))
    (folder / "069.xml").write_text("<xml/>")
    (folder / "loop").symlink_to(folder)
    first.rename(first.with_name(os.fsdecode(b"latin-\xfc")))
    assert_same_result(classify(folder, CLICK).findings[0], lung_finding)


@pytest.mark.parametrize(("padding", "signed"), [(-2000, True), (-3024, True), (-3024, False)])
def test_padding_does_not_matter(lung, lung_finding, tmp_path, padding, signed):
    ct = lung.padded((0, 9, 9))
    ct.voxels[:, :9], ct.voxels[:, -9:], ct.voxels[..., :9], ct.voxels[..., -9:] = (padding,) * 4
    folder = save(ct_slices(ct, signed=signed), tmp_path)
    assert read_ct(folder).voxels[0, 0, 0] <= -2000
    assert_same_result(classify(folder, CLICK).findings[0], lung_finding)


@pytest.mark.parametrize("form", [without(3), without(1, 2, 44, 45), with_shifted_top])
def test_a_gap_away_from_the_nodule_does_no_harm(lung, lung_finding, tmp_path, form):
    assert_same_result(classify(save(form(lung), tmp_path), CLICK).findings[0], lung_finding)


def test_positions_rounded_to_a_tenth_make_no_gaps(lung, tmp_path):
    slices = ct_slices(Volume(lung.voxels, Grid.axial((), (0.625, 0.7, 0.7), 0.04).affine))
    for one in slices:
        one.ImagePositionPatient = [round(value, 1) for value in one.ImagePositionPatient]
    ct = read_ct(save(slices, tmp_path))
    assert (ct.gaps, ct.grid.spacing[0]) == ((), pytest.approx(0.625, abs=0.003))


@pytest.mark.parametrize("kind", ["gantry tilt", "oblique"])
def test_tilted_scans_are_resampled(phantom, lung, lung_finding, tmp_path, kind):
    turn, affine = Rotation.from_euler("x", 15, degrees=True).as_matrix(), lung.affine.copy()
    axes = slice(1, 3) if kind == "gantry tilt" else slice(3)
    affine[:3, axes] = turn @ affine[:3, axes]
    affine[:3, 3] = CLICK.position - affine[:3, :3] @ (np.array(lung.voxels.shape) // 2)
    tilted = phantom.resampled(Grid(lung.voxels.shape, affine), -1000)
    (finding,) = classify(save(ct_slices(tilted, signed=True), tmp_path), CLICK).findings
    assert_same_result(finding, lung_finding, probability=0.05, volume=0.08)


REFUSED = {
    "missing or unevenly spaced at z = 0 mm": without(24),
    "missing or unevenly spaced at z = 13.5 mm": without(33),
    "slices missing throughout": lambda ct: ct_slices(ct)[::2],
    "conflicting, missing or unevenly spaced": with_extra(RescaleIntercept=-1100),
    "not CT: it has only MR Image": with_attributes(SOPClassUID=uid.MRImageStorage, Modality="MR"),
    "not CT: it has only PT": with_attributes(Modality="PT"),
    "no pixel spacing": each(lambda one: delattr(one, "PixelSpacing")),
    "has no pixel spacing": with_attributes(PixelSpacing=[0, 0]),
    "is not in HU, or": each(lambda one: setattr(one, "RescaleIntercept", one.RescaleIntercept + 1024)),
    "is not in HU, but": with_attributes(RescaleType="MGML"),
    "only one slice": lambda ct: ct_slices(ct)[24:25],
    "over the limit of 4096": with_attributes(Rows=30000, Columns=30000),
    "voxels, over the limit": with_extra(ImagePositionPatient=[0, 0, 3e6]),
}


@pytest.mark.parametrize("words", REFUSED)
def test_these_are_refused_by_name(cli, lung, tmp_path, words):
    slices = REFUSED[words](lung)
    if words == "voxels, over the limit":
        slices[-1].ImagePositionPatient[:2] = slices[0].ImagePositionPatient[:2]
    run = cli("classify", save(slices, tmp_path), POINT)
    assert (run.code, run.out, run.err.count("\n")) == (2, "", 1)
    assert words in run.err
    assert "PHANTOM" not in run.err


def test_a_gap_fails_only_the_nodule_at_it(phantom, tmp_path):
    findings = classify(save(without(36)(phantom), tmp_path), NODULES[1].click, NODULES[2].click).findings
    assert [finding.status for finding in findings] == [Status.MISSING_SLICES, Status.OK]


def test_several_series_are_listed_until_one_is_chosen(cli, lung, tmp_path):
    save(thin := ct_slices(lung), tmp_path, lambda one: f"a{one.InstanceNumber}")
    save(ct_slices(with_slices(lung, 3), number=7), tmp_path)
    listing = cli("classify", tmp_path, POINT).err
    assert all(words in listing for words in ("--series", "2 (48 slices, 1.5 mm", "7 (24 slices, 3 mm"))
    assert cli("classify", tmp_path, POINT, "--series", 7).code == 0
    assert "has no series 9" in cli("classify", tmp_path, POINT, "--series", 9).err
    for chosen in (read_ct(tmp_path, thin[0].SeriesInstanceUID), read_ct(tmp_path / "a1990")):
        assert np.array_equal(chosen.voxels, lung.voxels)


@pytest.mark.parametrize("keep", [150, 400, -20])
@pytest.mark.parametrize("form", ["unsigned", "JPEG-LS", "deflated"])
def test_a_truncated_slice_is_refused_wherever_it_lies(lung, tmp_path, form, keep):
    victim = save(SAME_VOXELS[form](lung)[:6], tmp_path) / "2000"
    victim.write_bytes(victim.read_bytes()[:keep])
    with pytest.raises(InputError, match="2000 is a truncated"):
        classify(tmp_path, Point((0, 0, 900)))


@pytest.mark.parametrize("form", ["enhanced", "feet first", "careless headers"])
def test_an_exported_seg_gives_the_same_result_again(lung, lung_finding, tmp_path, form):
    folder, out = save(SAME_VOXELS[form](lung), tmp_path / "ct"), tmp_path / "out"
    classify(folder, CLICK, out=out)
    assert dicom_errors(out) == []
    grid = read_ct(folder).grid
    assert np.array_equal(read_seg(out, grid)[0], lung_finding.outline.mask_on(grid).voxels)
    for ct in (folder, lung):
        assert_same_result(classify(ct, out / "nodules-seg.dcm").findings[0], lung_finding)
    with pytest.raises(InputError, match="made for another series"):
        classify(save(ct_slices(lung), tmp_path / "other"), out / "nodules-seg.dcm")
    with pytest.raises(InputError, match="is DICOM SR, not a Segmentation"):
        classify(folder, out / "nodules-sr.dcm")


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_each_kind_of_seg(lung, tmp_path, kind):
    """Its frames are no whole number of bytes, and one segment skips a slice."""
    ct = lung.crop(np.s_[0:9, 0:11, 0:13])
    labels = np.zeros(ct.voxels.shape, np.uint8)
    labels[[2, 4], 3:6, 2:5], labels[4, 8, 9:] = 1, 2
    slices = with_attributes(
        **dict.fromkeys(
            ("PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID", "StudyDate", "StudyTime"), ""
        )
    )(ct)
    code = pydicom.sr.codedict.codes.SCT.Nodule
    segments = [hd.seg.SegmentDescription(n, f"S{n}", code, code, "MANUAL") for n in (1, 2)]
    hd.seg.Segmentation(slices, labels, kind, segments, hd.UID(), 1, hd.UID(), 1, *"abcd").save_as(
        tmp_path / "seg"
    )
    for n, mask in enumerate(read_marks(tmp_path / "seg", read_ct(save(slices, tmp_path / "ct"))), 1):
        assert (mask.name, np.array_equal(mask.volume.mask_on(ct.grid).voxels, labels == n)) == (
            f"S{n}",
            True,
        )


def test_the_archives_segs_are_the_readers_outlines(data, patient_folder):
    ct, readers = read_ct(patient_folder), read_ct(data / "cubes" / "readers" / "0003-2.nii.gz")
    drawn = [Volume(readers.voxels >> bit & 1, readers.affine).mask_on(ct.grid).voxels for bit in range(4)]
    files = [path for path in patient_folder.rglob("*.dcm") if "Segmentation of" in path.parent.name]
    findings = classify(patient_folder, *files).findings
    assert [finding.status for finding in findings] == [Status.OK] * 13
    outlines = [finding.outline.mask_on(ct.grid).voxels for finding in findings]
    assert [max(dice(mask, outline) for outline in outlines) for mask in drawn] == [1] * 4


def test_the_real_series_holds_the_voxels_of_its_cubes(data, patient_folder):
    ct, cube = read_ct(patient_folder), read_ct(data / "cubes" / "image" / "0003-2.nii.gz")
    assert ct.voxels.shape == (140, 512, 512)
    start = ct.grid.to_index(cube.grid.to_lps([0, 0, 0])).round().astype(int)
    assert np.array_equal(ct.crop(tuple(map(slice, start, start + cube.voxels.shape))).voxels, cube.voxels)
