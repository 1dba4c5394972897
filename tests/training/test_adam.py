import pytest
import torch

from confmesh_ns.training import adam
from confmesh_ns.training.adam import LazyAdam, step_all
from confmesh_ns.training.rows import sparse_rows


@pytest.mark.parametrize("lazy", [True, False])
def test_each_row_moves_as_under_plain_adam_over_the_steps_that_count_for_it(lazy, device, monkeypatch):
    monkeypatch.setattr(adam, "_MOST_HASTE", 1)
    torch.manual_seed(0)
    ours = torch.nn.Parameter(torch.randn(4, 2, 3, device=device))
    theirs = [torch.nn.Parameter(row.clone()) for row in ours.detach()]
    optimizer, plain = LazyAdam([ours], 0.1, 1e-15, lazy=lazy), torch.optim.Adam(theirs, 0.1, eps=1e-15)
    for step in range(12):
        rows = [row for row in (3, 0, 1) if step % (row + 1) == 0]
        optimizer.zero_grad()
        plain.zero_grad(set_to_none=lazy)
        sparse_rows(torch.tensor(rows, device=device), [ours])[0].sin().sum().backward()
        sum(theirs[row].sin().sum() for row in rows).backward()
        assert step_all([optimizer])
        plain.step()
    torch.testing.assert_close(ours, torch.stack(theirs), atol=1e-3, rtol=0)


def test_a_dense_gradient_leaves_its_rows_of_zeros_alone_and_a_broken_one_all_rows(device):
    values = torch.nn.Parameter(torch.zeros(2, 1, device=device))
    optimizer = LazyAdam([values], 1, 1e-15)
    for gradient in ([1, 1], [1, 0], [1, torch.nan]):
        values.grad = values.new_tensor(gradient)[:, None]
        step_all([optimizer])
    assert values.flatten().tolist() == pytest.approx([-2, -1], abs=1e-3)


def test_a_row_that_is_seldom_seen_moves_by_a_few_times_its_rate_at_most():
    values = torch.nn.Parameter(torch.zeros(1))
    optimizer = LazyAdam([values], 1, 1e-15)
    for step in range(1, 1001):
        values.grad = torch.tensor([float(step % 500 == 0)])
        step_all([optimizer])
    assert -6.01 < values.item() < -2
