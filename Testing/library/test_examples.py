"""What the networks are shown."""

import pytest
import torch

from NoduleClassifierLib.inference.segmenter import Verdict
from NoduleClassifierLib.preprocessing.click_cube import HU, INCLUDED
from NoduleClassifierLib.training.augmentation import random_maps, turns, warp
from NoduleClassifierLib.training.runs.options import Options
from NoduleClassifierLib.training.runs.plan import RunPlan

CPU = torch.device("cpu")


def epoch(prepared, architecture, nodules, **options):
    plan = RunPlan.choose(prepared, architecture, Options(**options))
    task = plan.architecture.task(plan.task_setup(CPU))
    network = plan.new_network(0) if architecture == "segmenter" else None
    return lambda: task.epoch(nodules, network)(slice(task.epoch_length(nodules)))


def test_the_patches_of_a_slice_are_augmented_alike():
    patches = torch.rand(1, 1, 40, 40).expand(2, 3, -1, -1)
    first, second = warp(patches, random_maps(2), 28)
    assert torch.equal(first[0], first[2])
    assert not torch.allclose(first, second)
    (turned,) = warp(patches[:1], turns(torch.tensor([0.25])), 28)
    assert torch.allclose(turned, patches[0, :, 6:34, 6:34].rot90(1, (1, 2)), atol=1e-4)


def test_tmmes_recipe_shows_every_slice_and_the_same_four_copies(prepared):
    draw, slices = (
        epoch(prepared, "tmme", [1], recipe="paper"),
        len(prepared.load(prepared.records[1]).slice_indices),
    )
    first, second = (sorted(draw()[0].double().sum(dim=(1, 2, 3)).tolist()) for _ in range(2))
    assert len(set(first)) == 5 * slices
    assert first == pytest.approx(second)


def test_the_multi_view_recipe_turns_all_classes_alike_and_weighs_them_equally(prepared):
    _, targets = epoch(prepared, "mvcnn-cnn1", [0, 1, 3], recipe="paper")()
    assert (targets > 0).sum(0).tolist() == [18, 36]
    assert targets.mean(0).tolist() == pytest.approx([0.5, 0.5])


def test_segmenter_examples_keep_click_and_outline_on_the_nodule(prepared):
    torch.manual_seed(0)
    inputs, targets = epoch(prepared, "segmenter", list(range(12)) * 4)()
    hits = targets[:, -1] == Verdict.NODULE
    cubes, masks = inputs[hits], targets[hits, :-1].view(-1, *inputs.shape[2:])
    assert cubes[:, HU][masks > 0.9].median() > -100 > -700 > cubes[:, HU][masks == 0].median()
    assert (masks[:, 16, 16, 16] > 0.3).float().mean() > 0.7
    assert masks[cubes[:, INCLUDED] > 0.9].mean() > 0.8
    assert not targets[~hits, :-1].any()
