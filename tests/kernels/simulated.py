"""Run by test_cuda.py, with the simulator switched on."""

import os
from importlib import import_module

import pytest
import torch
from torch.utils._pytree import tree_leaves

from confmesh_ns.kernels.jit import SIMULATED_GPU
from confmesh_ns.renderer import cuda, render
from confmesh_ns.renderer.comparison import random_gaussians, tilted_camera
from confmesh_ns.renderer.reference import render_reference

CAMERA = tilted_camera(13, 11, principal_point=(0.3, 0.6))
CALLS = torch.load(os.environ["CALLS"], weights_only=False)


@pytest.mark.parametrize("geometry", [False, True])
def test_the_cuda_renderer_matches_the_reference(geometry, monkeypatch):
    assert SIMULATED_GPU
    monkeypatch.setattr(cuda, "KEPT_HITS", 12)  # So that some rays overflow it.
    gaussians = random_gaussians(CAMERA, 110, depths=(0.4, 2), sizes=(0.25, 0.2, 0.04))
    trained = [values.requires_grad_() for values in gaussians[:-1]]
    ours, reference = render(gaussians, CAMERA, geometry=geometry), render_reference(gaussians, CAMERA)
    tiles = ours.image.grad_fn.drawn[2]
    assert len(tiles.starts) > 4
    assert tiles.starts.diff().max() > 2 * cuda.WARP

    # The simulator is slow, so all outputs go back at once, each scaled to the same size.
    images = ours.image[:13], reference.image[: len(ours.image)]
    sizes = images[1].detach().norm(dim=(1, 2), keepdim=True)
    assert ((images[0] - images[1]).norm(dim=(1, 2), keepdim=True) < 1e-3 * sizes).all()
    upstream = torch.randn(images[0].shape, generator=torch.Generator().manual_seed(0)) / sizes
    *found, probe = torch.autograd.grad((images[0] * upstream).sum(), [*trained, ours.probe])
    *wanted, slides = torch.autograd.grad((images[1] * upstream).sum(), [*trained, reference.probe])
    for a, b in zip([*found, probe[:, 0], probe[:, 1]], [*wanted, slides.sum(0).norm(dim=1), slides.abs().sum((0, 2))]):
        assert (a - b).norm() < 2e-3 * b.norm()


def test_the_cuda_renderer_draws_an_empty_view():
    assert (render(random_gaussians(CAMERA, 3, depths=(-2, -1)), CAMERA).transmittance == 1).all()


@pytest.mark.parametrize(("module", "name"), CALLS)
def test_each_elementwise_kernel_does_what_it_did_on_the_cpu(module, name):
    count, found, wanted = CALLS[module, name]
    getattr(import_module(module), name)(count, *found)
    for a, b in zip(tree_leaves(found), tree_leaves(wanted)):
        if isinstance(a, torch.Tensor):
            torch.testing.assert_close(a, b, rtol=1e-2, atol=1e-3, equal_nan=True)
