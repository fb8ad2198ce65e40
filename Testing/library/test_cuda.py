"""Training on a GPU. These tests are skipped without one."""

import pytest
import torch
from torch import nn

from NoduleClassifierLib.training.cuda_graphs import ReplayedStep

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def trained(*, is_replayed, dropout=0.0, restarts=()):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Dropout(dropout), nn.Linear(8, 1)).cuda()
    optimizer = torch.optim.SGD(network.parameters(), 0.1)

    def find_gradients(inputs, targets):
        optimizer.zero_grad()
        loss = (network(inputs) - targets).square().mean()
        loss.backward()
        return loss.detach()

    losses = []
    for n, size in enumerate((8, 7, 8, 8, 7, 8)):
        if n in (0, *restarts):
            step = ReplayedStep(find_gradients, network) if is_replayed else find_gradients
        torch.manual_seed(n)
        losses.append(step(torch.randn(size, 4).cuda(), torch.randn(size, 1).cuda()))
        optimizer.step()
    return losses, network.state_dict()


def test_a_replayed_step_learns_as_a_plain_one():
    torch.testing.assert_close(trained(is_replayed=True), trained(is_replayed=False))


def test_recording_again_leaves_no_trace():
    torch.testing.assert_close(
        trained(is_replayed=True, dropout=0.5, restarts=[3]), trained(is_replayed=True, dropout=0.5)
    )
