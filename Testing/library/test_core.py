import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from NoduleClassifierLib.core.block import cut_block, digest
from NoduleClassifierLib.core.errors import InputError, Status
from NoduleClassifierLib.core.marks import Box, Mask, Point
from NoduleClassifierLib.core.volume import Grid, Volume
from NoduleClassifierLib.storage.atomic import replacing
from NoduleClassifierLib.storage.files import file_stem
from shapes import ellipsoid, reoriented

GRID = Grid.axial((5, 6, 7), (2.5, 0.7, 0.8), (10, 20, 30))
NUMBERED = Volume(np.arange(210).reshape(GRID.shape), GRID.affine)
FINE = Grid.axial((61, 81, 81), (0.6, 0.6, 0.6), (-24, -24, -18))


def test_an_axial_grid_runs_left_back_and_up():
    assert GRID.to_lps([1, 2, 3]) == pytest.approx([12.4, 21.4, 32.5])
    assert GRID.to_index([12.4, 21.4, 32.5]) == pytest.approx([1, 2, 3])


@given(st.permutations(range(3)), st.tuples(*[st.booleans()] * 3))
def test_any_axis_order_becomes_the_same_axial_volume(order, flips):
    axial = reoriented(NUMBERED, order, flips).axial()
    assert np.array_equal(axial.voxels, NUMBERED.voxels)
    assert axial.affine == pytest.approx(NUMBERED.affine)


def test_an_oblique_volume_keeps_its_anatomy_in_place():
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_euler("xz", (20, 30), degrees=True).as_matrix()
    ball = ellipsoid(Grid(FINE.shape, turn @ FINE.affine), (3, -2, 1), 12)
    axial = Volume(np.where(ball.voxels, 0, -1000), ball.affine).axial()
    assert np.count_nonzero(axial.affine[:3, :3]) == 3
    inside = axial.grid.positions()[axial.voxels > -500]
    assert inside.mean(0) == pytest.approx((3, -2, 1), abs=0.1)
    assert len(inside) * axial.grid.voxel_mm3 == pytest.approx(np.pi / 6 * 12**3, rel=0.03)


@given(st.tuples(st.floats(-150, 150), st.floats(-110, 110), st.floats(-36, 34)))
def test_cutting_a_block_again_changes_nothing(phantom, position):
    block = cut_block(phantom, Point(position))
    assert cut_block(block.ct, Point(position)).digest == block.digest


def test_the_digest_follows_voxels_and_geometry_but_not_names():
    original = digest(NUMBERED, Point((1, 2, 3), "a"))
    assert digest(NUMBERED, Point((1, 2, 3), "b")) == original
    assert digest(NUMBERED, Point((1, 2, 3.01))) != original
    changes = {"confirmed": True, "tightness": 0.5, "include": [(1, 2, 4)], "exclude": [(1, 2, 4)]}
    changed = {digest(NUMBERED, Point((1, 2, 3), **{name: value})) for name, value in changes.items()}
    assert len(changed | {original}) == 5
    assert digest(Volume(NUMBERED.voxels + 1, NUMBERED.affine), Point((1, 2, 3))) != original


@pytest.mark.parametrize(
    ("roi", "status", "words"),
    [
        (Point((0, 0, 500)), Status.OUTSIDE_SCAN, "outside the scan"),
        (Point((-12, -21, 35)), Status.OUTSIDE_SCAN, "would fit as RAS"),
        (Point((12, 21, 35)), Status.INVALID, "not in HU"),
        (Box((12, 21, 35), (0, 5, 5)), Status.INVALID, "no size"),
        (Box((12, 21, 35), (500, 5, 5)), Status.TOO_LARGE, "limit of 120 mm"),
        (Mask(Volume(np.zeros(GRID.shape), GRID.affine)), Status.EMPTY_MASK, "empty"),
    ],
)
def test_unusable_marks_say_why(roi, status, words):
    with pytest.raises(InputError, match=words) as refusal:
        cut_block(NUMBERED, roi)
    assert refusal.value.status is status


@given(
    st.sampled_from([0.5, 1, 1.25, 2.5, 5]), st.sampled_from([0.3, 0.6, 1]), st.sampled_from([0, 0.25, 0.5])
)
def test_a_mask_keeps_its_volume_and_place_on_another_grid(slice_mm, pixel_mm, offset):
    ball = ellipsoid(Grid.axial((13, 41, 41), (2.5, 0.6, 0.6), (-12, -12, -15)), (0, 0, 0), 9)
    grid = Grid.axial((61, 81, 81), (slice_mm, pixel_mm, pixel_mm), (-12, -12, -15 + offset * slice_mm))
    moved = ball.trimmed().mask_on(grid).voxels
    assert moved.sum() * grid.voxel_mm3 == pytest.approx(ball.voxels.sum() * ball.grid.voxel_mm3, rel=0.01)
    assert np.abs(grid.to_lps(np.argwhere(moved).mean(0))).max() < max(slice_mm, pixel_mm) / 2


def test_a_failed_write_leaves_the_old_file_alone(tmp_path):
    target = tmp_path / "result.txt"
    target.write_text("old")
    with (
        pytest.raises(InputError, match=r"result.txt cannot be written \(disk full"),
        replacing(target) as partial,
    ):
        partial.write_text("half")
        raise OSError(28, "disk full")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_names_stay_inside_one_file_name():
    assert file_stem("../a b/ü:1") == "%2E.%2Fa b%2Fü%3A1"
    assert list(map(file_stem, ["nul", "-rf", "null"])) == ["%6Eul", "%2Drf", "null"]
    assert file_stem("a/b") != file_stem("a%2Fb")
