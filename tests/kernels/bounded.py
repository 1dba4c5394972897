"""Run by test_bounds.py, with Numba checking every index."""

import pytest
import torch

from confmesh_ns.kernels.elementwise import Elementwise
from confmesh_ns.losses import Objective
from confmesh_ns.renderer import render
from confmesh_ns.renderer.comparison import random_gaussians, tilted_camera
from confmesh_ns.scene.photo import Photo
from confmesh_ns.settings import LossSettings


@Elementwise
def _overrun(i, values):
    values[i + 1] = 1


def test_an_overrun_would_be_noticed():
    with pytest.raises((IndexError, SystemError)):
        _overrun(4, torch.zeros(8)[:4])


@pytest.mark.parametrize("seed", range(40))
def test_no_finite_gaussians_give_a_nan_or_an_index_out_of_bounds(seed):
    torch.manual_seed(seed)
    camera = tilted_camera(*torch.randint(3, 40, (2,)).tolist(), principal_point=(2 * torch.rand(2) - 0.5).tolist())
    gaussians = random_gaussians(camera, 80, seed=seed, depths=(-0.1, 2))
    for values in gaussians[:-1]:  # A tenth of the numbers go to any size that float32 holds.
        wild = torch.randn_like(values).sign() * 10 ** (torch.rand_like(values) * 2 - 1).mul(seed % 20 * 2)
        values.copy_(wild.where(torch.rand_like(values) < 0.1, values)).requires_grad_()
    rendering = render(gaussians, camera)
    photo = Photo(camera, torch.randint(256, (camera.height, camera.width, 3)).byte())
    loss, _ = Objective(LossSettings(stiffness=1), 1)(rendering, camera, photo, 0, 1)
    loss.backward()
    assert rendering.image.isfinite().all() and loss.isfinite()
    assert all(values.grad.isfinite().all() for values in gaussians[:-1])
