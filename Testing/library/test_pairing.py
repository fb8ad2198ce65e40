"""An earlier exam must be an earlier one of this patient, and an export must be of its own scan."""

import pytest

from dicom_files import ct_slices, save
from NoduleClassifierLib import InputError, NoduleFacts, assess, classify, export, read_ct
from NoduleClassifierLib.imaging.phantom import NODULES
from NoduleClassifierLib.imaging.volume_files import write_volume
from shapes import reoriented, rescanned
from support import RELEASED

CLICK, PAIRS = NODULES[0].click, {"Spiculated": "Spiculated"}


def series(ct, folder, **headers):
    slices = ct_slices(ct)
    for image in slices:
        image.update(headers)
    return save(slices, folder)


@pytest.fixture(scope="module")
def earlier(lung, tmp_path_factory):
    """Its series, its case and its export."""
    folder = tmp_path_factory.mktemp("earlier")
    ct = series(lung, folder / "ct", StudyDate="20200101", PatientSex="F")
    return ct, classify(ct, CLICK, out=folder / "out"), folder / "out"


@pytest.mark.parametrize("as_export", [False, True])
@pytest.mark.parametrize(
    ("headers", "words"),
    [
        ({"PatientID": "PHANTOM-2"}, "patient IDs differ"),
        ({"PatientSex": "M"}, "sexes differ"),
        ({"StudyDate": "20191201"}, "31 days after this one"),
    ],
)
def test_another_patient_or_a_later_date_is_refused(lung, earlier, tmp_path, as_export, headers, words):
    with pytest.raises(InputError, match=words):
        classify(
            series(rescanned(lung), tmp_path, **headers),
            CLICK,
            earlier=earlier[1 + as_export],
            pairs=PAIRS,
            days=90,
        )


def test_the_very_same_scan_is_refused_in_any_form(lung, earlier, tmp_path):
    write_volume(reoriented(lung, (2, 0, 1), (True, False, True)), tmp_path / "ct.nrrd")
    for ct in (earlier[0], tmp_path / "ct.nrrd", series(lung, tmp_path / "again", StudyDate="20200601")):
        with pytest.raises(InputError, match="this very scan"):
            classify(ct, CLICK.changed(tightness=0.5), earlier=earlier[2], pairs=PAIRS, days=90)


def test_the_days_come_from_the_dates_and_the_reader_may_join_two_ids(lung, earlier, tmp_path):
    ct = series(rescanned(lung), tmp_path, StudyDate="20200301", PatientID="OTHER HOSPITAL")
    options = {"earlier": earlier[2], "pairs": PAIRS, "same_patient": True}
    change = assess(classify(ct, CLICK, **options)).nodules[0].growth
    assert (change.days, change.verdict) == (60, "no change")
    change = assess(classify(ct, CLICK, days=200, **options)).nodules[0].growth
    assert (change.days, "60 days apart" in change.rule) == (200, True)
    with pytest.raises(InputError, match="Give the `days`"):
        classify(rescanned(lung), CLICK, **options)
    with pytest.raises(InputError, match="a new nodule was not on the earlier CT"):
        classify(ct, CLICK, facts={"Spiculated": NoduleFacts(new=True)}, **options)


def test_a_released_export_serves_as_the_earlier_exam(lung):
    name = next(iter(RELEASED.glob("export/1-*.png"))).stem[2:].replace("_", " ")
    case = classify(rescanned(lung), CLICK, earlier=RELEASED / "export", pairs={"Spiculated": name}, days=100)
    assert assess(case).nodules[0].growth.verdict == "grown"


def test_findings_are_exported_only_with_their_own_scan(lung, earlier, tmp_path):
    other_patient = read_ct(series(lung, tmp_path / "ct", PatientID="PHANTOM-2"))
    for ct in (other_patient, rescanned(lung)):
        with pytest.raises(InputError, match="of another scan"):
            export(earlier[1], ct, tmp_path / "out")
    assert not (tmp_path / "out").exists()
    export(earlier[1], read_ct(earlier[0]), tmp_path / "out")
    assert not any(
        word in (tmp_path / "out" / "results.json").read_text() for word in ("PHANTOM", "2020-", "20200101")
    )
