import pytest

from NoduleClassifierLib import InputError
from NoduleClassifierLib.datasets.labels import Truth
from NoduleClassifierLib.datasets.manifest import read_manifest


@pytest.mark.parametrize(
    ("ratings", "label"), [((2, 3), 0), ((3, 4), 1), ((1, 3, 5), None), ((1, 4, 4), 1), ((), None)]
)
def test_the_label_is_the_median_rating(ratings, label):
    assert Truth(ratings=ratings).label == label


def test_targets_are_soft_for_ratings_and_hard_for_given_labels():
    assert Truth(ratings=(3, 3)).target == 0.5
    assert Truth(ratings=(4,)).target == pytest.approx(0.881, abs=1e-3)
    assert (Truth(0, (5, 5)).label, Truth(0, (5, 5)).target) == (0, 0)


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
    assert (row.number("x"), row.truth().label, row.fault) == (1.5, 1, "")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"id,image\n1,a", "no 'nodule_id' column"),
        (b"nodule_id,path\n1,a", "no 'image' column"),
        (b"nodule_id,image\n", "lists no nodule"),
        (b"nodule_id,image,x,X\n1,a,2,3", "2 'x' columns"),
        (b'nodule_id,image,remark\n1,a,"open\n2,b,\n3,c,', "swallows rows"),
        (b"nodule_id,image\n\xfc,a", "UTF-8"),
    ],
)
def test_unusable_manifests_say_why(tmp_path, content, words):
    (tmp_path / "m.csv").write_bytes(content)
    with pytest.raises(InputError, match=words):
        read_manifest(tmp_path / "m.csv")


def test_unquoted_decimal_commas_are_not_misread(tmp_path):
    (tmp_path / "m.csv").write_text("nodule_id,image,x,y,z\n1,a.nii,1,5,2,5,3,5\n")
    assert "more cells than the header" in read_manifest(tmp_path / "m.csv")[0].fault
