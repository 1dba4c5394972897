from dataclasses import replace

import pytest
import torch

from confmesh_ns.losses.photometric import photometric_loss, trusted_weights
from confmesh_ns.losses.sky import cover_loss
from confmesh_ns.losses.surface import surface_losses
from confmesh_ns.losses.variance import thickness_loss, variance_losses
from confmesh_ns.losses.worksheet import Worksheet
from confmesh_ns.renderer import render
from confmesh_ns.renderer.comparison import random_gaussians, tilted_camera
from confmesh_ns.settings import LossSettings
from tests.losses import twins

CAMERA = tilted_camera(19, 13, principal_point=(0.4, 0.6))
GEOMETRY_TERMS = "colour_variance", "normal_variance", "distortion", "extent", "depth_normal", "smoothness"


def check_against_twin(fused, twin, device):
    generator = torch.Generator().manual_seed(0)
    gain, background, photo, holes = torch.rand(4, 3, CAMERA.height, CAMERA.width, generator=generator).to(device)
    image = render(random_gaussians(CAMERA, 70).to(device), CAMERA).image
    inputs = [values.detach().requires_grad_() for values in (image, gain + 0.5, background)]
    valid = (holes[0] > 0.1).float()
    sheet = Worksheet.start(*inputs, photo, valid)
    found = sheet.differentiable(sum(fused(sheet).values()), *inputs)
    wanted = (twin(*(values.double() for values in inputs), photo.double(), valid) * valid).mean()
    assert found.item() == pytest.approx(wanted.item(), rel=1e-4)
    for a, b in zip(*(torch.autograd.grad(3 * loss, inputs, materialize_grads=True) for loss in (found, wanted))):
        assert (a - b).norm() <= 1e-4 * b.norm()


@pytest.mark.parametrize("beta", [0, 0.075])
def test_the_photometric_loss_matches_its_twin(beta, device):
    check_against_twin(
        lambda sheet: photometric_loss(sheet, 0.2, beta), lambda *inputs: twins.photometric(*inputs, 0.2, beta), device
    )


@pytest.mark.parametrize("term", GEOMETRY_TERMS)
def test_each_geometry_loss_matches_its_twin(term, device):
    settings = replace(LossSettings(), **dict.fromkeys(GEOMETRY_TERMS, 0) | {term: 2})

    def twin(image, gain, background, photo, valid):
        more = {"colour_variance": (gain, background, photo), "depth_normal": (CAMERA,), "smoothness": (photo,)}
        return 2 * getattr(twins, term)(image, *more.get(term, ()))

    check_against_twin(lambda s: variance_losses(s, settings) | surface_losses(s, CAMERA, settings), twin, device)


def test_the_thickness_loss_matches_its_twin(device):
    check_against_twin(
        lambda sheet: thickness_loss(sheet, trusted_weights(sheet), 2),
        lambda image, *_: 2 * twins.thickness(image),
        device,
    )


def test_the_cover_loss_matches_its_twin(device):
    def empty(valid):
        return (valid > 0) & (torch.arange(CAMERA.width, device=device) < 8)

    check_against_twin(
        lambda sheet: cover_loss(sheet, empty(sheet.weights.view(CAMERA.height, -1)).float()),
        lambda image, gain, background, photo, valid: twins.cover(image, empty(valid)),
        device,
    )


def test_a_term_in_plain_torch_gets_its_gradient_beside_the_fused_ones(device):
    check_against_twin(
        lambda sheet: photometric_loss(sheet, 0.2, 0) | {"plain": sheet.weights @ (sheet.image[-1] * sheet.gain[0])},
        lambda image, gain, *rest: twins.photometric(image, gain, *rest, 0.2, 0) + image[-1] * gain[0],
        device,
    )
