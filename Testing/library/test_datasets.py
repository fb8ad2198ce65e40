import openpyxl
import pytest

from NoduleClassifierLib import InputError
from NoduleClassifierLib.datasets.labels import LabelRule, Truth
from NoduleClassifierLib.datasets.lidc.diagnoses import Diagnosis, read_diagnoses
from NoduleClassifierLib.datasets.manifest import read_manifest
from NoduleClassifierLib.datasets.prepared import PreparedSet
from shapes import edited
from support import read_csv


@pytest.mark.parametrize(
    ("rule", "labels"),
    [
        (LabelRule("median"), [0, 1, None, 1, None]),
        (LabelRule("mean"), [0, 1, 1, None, None]),
        (LabelRule("mode"), [None, None, None, 1, None]),
        (LabelRule("mode", "lower"), [0, None, 0, 1, None]),
        (LabelRule("mode", "higher"), [None, 1, 1, 1, None]),
        (LabelRule("median", min_readers=3), [None, None, None, 1, None]),
    ],
)
def test_labels_from_ratings(rule, labels):
    assert [rule.label(Truth(ratings=own)) for own in ((2, 3), (3, 4), (2, 3, 5), (1, 4, 4), ())] == labels


@pytest.mark.parametrize(
    ("ties", "counts"), [("drop", (802, 371)), ("lower", (1247, 392)), ("higher", (834, 625))]
)
def test_the_mode_rule_on_all_of_lidc(data, ties, counts):
    truths = [
        Truth(ratings=tuple(map(int, row["malignancy"].split())))
        for row in read_csv(data / "lidc-reference.csv")
    ]
    labels = list(map(LabelRule("mode", ties).label, truths))
    assert (labels.count(0), labels.count(1)) == counts


def test_labels_from_diagnoses():
    truths = [Truth(diagnosis=name) for name in ("benign", "primary", "metastatic", None)]
    assert list(map(LabelRule("diagnosis").label, truths)) == [0, 1, 1, None]
    assert list(map(LabelRule("diagnosis3").label, truths)) == [0, 1, 2, None]
    assert LabelRule("diagnosis").label(Truth(diagnosis="malignant")) == 1
    with pytest.raises(InputError, match="'malignant' is none of"):
        LabelRule("diagnosis3").label(Truth(diagnosis="malignant"))


def test_targets_are_soft_only_for_ratings():
    assert LabelRule().target(Truth(ratings=(3, 3)), soft=True) == [0.5, 0.5]
    assert LabelRule().target(Truth(ratings=(3, 3)), soft=False) is None
    assert LabelRule().target(Truth(ratings=(4,)), soft=True) == pytest.approx([0.119, 0.881], abs=1e-3)
    assert LabelRule("mode").target(Truth(ratings=(2, 2, 4, 5)), soft=True) == [1, 0]
    assert LabelRule("own").target(Truth(0, (5, 5)), soft=True) == [1, 0]


def test_a_label_column_may_be_called_malignancy(tmp_path):
    (tmp_path / "m.csv").write_text("nodule_id,image,malignancy\na,a.nii,0")
    assert read_manifest(tmp_path / "m.csv", label_column="malignancy")[0].truth() == Truth(0)


def test_the_users_own_label_column(cli, manifest, tmp_path):
    own = edited(manifest, "own.csv", ",label,", ",Biopsy Result,")
    own = edited(own, "own.csv", "primary", "adenocarcinoma")  # free text matters only to a diagnosis rule
    assert "no 'biopsy' column" in cli("prepare", own, "--label-column", "biopsy", "--out", tmp_path).err
    assert cli("prepare", own, "--label-column", "Biopsy Result", "--out", tmp_path).code == 0
    assert [record.truth.given_label for record in PreparedSet.open(tmp_path).records] == [0, 1] * 6


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("n1,p0,0", "n1,p0,2", "Keep each patient in one fold"),
        ("n1,p0", "n1,P0", "Use one spelling"),
        ("n1,p0", "n1,p-00", "Use one spelling"),
        (",2.nii,2-mask", ",0.nii,0-mask", "are of the same scan"),
    ],
)
def test_a_patient_on_both_sides_is_refused(cli, manifest, tmp_path, old, new, words):
    assert words in cli("prepare", edited(manifest, "leaky.csv", old, new), "--out", tmp_path).err


def test_prepare_lists_the_rows_it_leaves_out(cli, manifest, tmp_path):
    result = cli("prepare", edited(manifest, "gap.csv", ",3.nii", ",absent.nii"), "--out", tmp_path)
    assert (result.code, len(PreparedSet.open(tmp_path).records)) == (1, 11)
    assert "Left out 'n3'" in result.err


@pytest.mark.parametrize(
    "text",
    [
        "nodule_id,image,x,label\n007,scans/a.nii,1.5,1\n",
        "\ufeffNodule ID;Image;X;Label\r\n007;scans\\a.nii;1,5;Malignant\r\n;;;\r\n",
        'Nodule ID list, March\n\nnodule_id\timage\tx\tlabel\n 007 \t"scans/a.nii"\t1.5\t1.0\n\n',
    ],
)
def test_manifests_as_spreadsheets_save_them(tmp_path, text):
    (tmp_path / "m.csv").write_text(text, encoding="utf-8", newline="")
    (row,) = read_manifest(tmp_path / "m.csv")
    assert (row.nodule_id, row.path("image")) == ("007", tmp_path / "scans" / "a.nii")
    assert (row.number("x"), row.truth().given_label, row.fault) == (1.5, 1, "")


def test_a_workbook_is_read_as_it_is_shown(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for row in (
        ["March"],
        [],
        [None, "NoduleID", " Image ", "X", "Label"],
        [None, 7, "a.nii", 1.5, True],
        [],
    ):
        sheet.append(row)
    sheet["B4"].number_format = "000"
    book.save(tmp_path / "m.xlsx")
    (row,) = read_manifest(tmp_path / "m.xlsx")
    assert (row.line, row.nodule_id, row.number("x"), row.truth().given_label) == (4, "007", 1.5, 1)
    book.copy_worksheet(sheet)
    book.save(tmp_path / "m.xlsx")
    with pytest.raises(InputError, match="in 2 sheets"):
        read_manifest(tmp_path / "m.xlsx")


def test_the_diagnosis_sheet_saved_as_csv(tmp_path):
    header = (
        "Diagnoses\nTCIA Patient ID;Diagnosis at the Patient Level;Nodule 1 Diagnosis at the Nodule Level"
    )
    (tmp_path / "d.csv").write_text(f"{header}\n lidc-idri-0068 ;3;1\n;;\n", encoding="utf-8-sig")
    assert read_diagnoses(tmp_path / "d.csv") == {"LIDC-IDRI-0068": Diagnosis("metastatic", ("benign",))}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"id,image\n1,a", "no 'nodule_id' column"),
        (b"nodule_id,path\n1,a", "no 'image' column"),
        (b"nodule_id,image\n", "lists no nodule"),
        (b"nodule_id,image,x,X\n1,a,2,3", "2 'x' columns"),
        (b'nodule_id,image,remark\n1,a,"open\n2,b,\n3,c,', "swallows rows"),
        pytest.param(b"nodule_id,image" + b"\n1,a" * 200_000, "over 200,000 rows", id="long"),
    ],
)
def test_unusable_manifests_say_why(tmp_path, content, words):
    (tmp_path / "m.csv").write_bytes(content)
    with pytest.raises(InputError, match=words):
        read_manifest(tmp_path / "m.csv")


def test_unquoted_decimal_commas_are_not_misread(tmp_path):
    (tmp_path / "m.csv").write_text("nodule_id,image,x,y,z\n1,a.nii,1,5,2,5,3,5\n")
    assert "more cells than the header" in read_manifest(tmp_path / "m.csv")[0].fault


def test_other_ratings_are_read_and_other_words_passed_over(tmp_path):
    (tmp_path / "m.csv").write_text("nodule_id,image,texture,margin,calcification\na,a.nii,5 4,smooth,6.0")
    assert read_manifest(tmp_path / "m.csv")[0].truth().characteristics == {
        "texture": (5, 4),
        "calcification": (6,),
    }
