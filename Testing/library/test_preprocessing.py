import numpy as np
import pytest

from NoduleClassifierLib.core.nodule import Nodule
from NoduleClassifierLib.core.volume import Grid, Volume
from NoduleClassifierLib.preprocessing.click_cube import ClickCube
from NoduleClassifierLib.preprocessing.click_patch import ClickPatch
from NoduleClassifierLib.preprocessing.multiview import MultiViewVolume, spread_evenly
from NoduleClassifierLib.preprocessing.slabs import Slabs
from NoduleClassifierLib.preprocessing.tmme import TmmePatches
from shapes import ball_nodule

LUNG, TISSUE = 150 / 1800, 1030 / 1800


def test_tmme_patches_show_appearance_voxels_and_shape():
    nodule = ball_nodule(7)
    patches = TmmePatches(size=200).cut(nodule)
    assert patches.shape == (len(nodule.slice_indices), 3, 200, 200)
    oa, hvv, hs = patches[len(patches) // 2]
    assert [oa[100, 100], hvv[100, 100], hs[100, 100]] == pytest.approx([TISSUE, TISSUE, 1], abs=0.03)
    assert [oa[0, 0], hvv[0, 0], hs[0, 0]] == pytest.approx([LUNG, 0, 0], abs=0.03)
    assert hs.mean() == pytest.approx(np.pi * 3.5**2 / (7 + 2 * 4) ** 2, abs=0.02)


def test_hvv_takes_the_window_with_most_nodule():
    mask = np.zeros((1, 80, 80), bool)
    mask[0, 10:26, 10:26] = mask[0, 18, 26:70] = True  # a body, and a tail that moves the centre off it
    nodule = Nodule(np.full(mask.shape, 800.0), mask, Grid.axial(mask.shape, (1, 1, 1), 0).affine)
    assert TmmePatches(size=16).cut(nodule)[0, 1] == pytest.approx(np.ones((16, 16)), abs=1e-4)


@pytest.mark.parametrize("settings", [TmmePatches(size=48), MultiViewVolume()])
def test_training_patches_hold_the_inference_patch(settings):
    nodule = ball_nodule(12)
    assert settings.cut(nodule, margin=9)[..., 9:-9, 9:-9] == pytest.approx(settings.cut(nodule), abs=2e-3)


def test_slices_are_chosen_as_in_the_paper():
    assert (spread_evenly(10, 6) + 1).tolist() == [1, 3, 5, 6, 8, 10]
    assert spread_evenly(4, 6).tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("pixel", [0.5, 0.9])
def test_views_cover_the_same_anatomy_and_fill_up_with_zeros(pixel):
    (volume,) = MultiViewVolume().cut(ball_nodule(14, spacing=(5, pixel, pixel), shape=(7, 100, 100)))
    assert volume.shape == (3, 6, 50, 50)
    assert volume.any(axis=(0, 2, 3)).tolist() == [True] * 3 + [False] * 3
    shares = [np.pi * 7**2 / (view * 0.7) ** 2 for view in (40, 50, 60)]
    assert (volume[:, 1] > 0.33).mean(axis=(1, 2)) == pytest.approx(shares, rel=0.06)


@pytest.mark.parametrize("thickness", [0.625, 2.5])
def test_the_click_patch_samples_the_ct_where_its_grid_says(thickness):
    grid = Grid.axial((80, 90, 90), (thickness, 0.7, 0.7), (5, 6, 7))
    slope = np.array([2.0, -3.0, 5.0])
    ct, center = Volume(grid.positions() @ slope, grid.affine), np.array([40.3, 44.0, 46.2])
    settings = ClickPatch()
    patch_grid = settings.grid(grid, center, 20.0)
    hu, click, *_ = settings.cut(ct, patch_grid, patch_grid.to_lps([5, 10, 27]))
    assert hu == pytest.approx(patch_grid.positions() @ slope, abs=0.1)
    assert np.unravel_index(click.argmax(), click.shape) == (5, 10, 27)


@pytest.mark.parametrize("voxel_mm", [0.55, 1.4])
def test_the_click_cube_shows_the_ct_and_the_corrections_in_their_places(voxel_mm):
    grid, slope = Grid.axial((40, 90, 90), (2.5, 0.7, 0.7), (3, -8, 20)), np.array([2.0, -3.0, 5.0])
    cube = ClickCube().grid(grid.corners().mean(0) + 0.3, voxel_mm)
    hu, included, excluded, _ = ClickCube().cut(
        Volume(grid.positions() @ slope, grid.affine), cube, [cube.to_lps([5, 10, 27])], []
    )
    assert hu == pytest.approx(cube.positions() @ slope, abs=0.3)
    assert (np.unravel_index(included.argmax(), included.shape), excluded.any()) == ((5, 10, 27), False)


def test_a_mass_is_shown_from_farther_away_so_that_its_edge_stays_in_view():
    wide_mask = Slabs().cut(ball_nodule(66, (2, 1, 1), (41, 130, 130)))[6, 1]
    assert (wide_mask[24, 24] > 0.99, wide_mask[[2, -3]].max() < 0.01) == (True, True)


@pytest.mark.parametrize(("thickness", "pixel"), [(0.6, 0.5), (1.25, 0.9), (2.5, 0.7), (5, 0.6)])
@pytest.mark.parametrize("diameter", [8, 24])
def test_slabs_show_the_same_nodule_on_any_scan(thickness, pixel, diameter):
    nodule = ball_nodule(diameter, (thickness, pixel, pixel), (61, 90, 90))
    patches, pooling = Slabs().cut(nodule), Slabs().pooling(nodule)
    assert len(patches) == len(pooling.draws) <= 12
    assert pooling.to_slices.sum(axis=1) == pytest.approx(np.ones(len(nodule.slice_indices)))
    fixed, zoomed = patches[:, 1::2].mean(axis=(2, 3)).max(axis=0)
    assert 40 * np.sqrt(4 * fixed / np.pi) == pytest.approx(diameter, rel=0.04)
    assert np.sqrt(4 * zoomed / np.pi) == pytest.approx(diameter / (diameter + 6) * 2 / 3, rel=0.08)


def test_slabs_miss_no_part_of_a_mask_with_gaps():
    nodule = ball_nodule(30, (0.6, 0.7, 0.7), (61, 72, 72))
    sparse = Nodule(nodule.hu, nodule.mask & (np.arange(61) % 10 == 0)[:, None, None], nodule.affine)
    assert Slabs().cut(sparse)[:, 1].any(axis=(1, 2)).all()
