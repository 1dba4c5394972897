import pytest
import torch
from torch import nn

from confmesh_ns.density.footprints import pixel_footprints
from confmesh_ns.density.strategy import ConfidenceStrategy
from confmesh_ns.renderer.comparison import random_gaussians, tilted_camera
from confmesh_ns.scene.gaussians import TRAINED
from confmesh_ns.settings import DensitySettings

CAMERA = tilted_camera(64, 48)


class Run:
    """200 opaque Gaussians of confidence 1, each with its number as its red coefficient."""

    def __init__(self, **settings):
        gaussians = random_gaussians(CAMERA, 200, sizes=(0.03, 0.02, 0.01))
        gaussians.opacities.fill_(2)
        gaussians.confidences.zero_()
        gaussians.features_dc[:, 0] = torch.arange(200)
        self.params = nn.ParameterDict({name: getattr(gaussians, name) for name in TRAINED})
        self.optimizers = {name: torch.optim.Adam([values]) for name, values in self.params.items()}
        self.strategy = ConfidenceStrategy(DensitySettings(**{"budget": 1000} | settings), [CAMERA], steps=1000)
        self.state = self.strategy.initialize_state(gaussians.means)

    def step(self, step, gradient=1e-3):
        seen = self.strategy.in_view(self.params, self.state, 0)
        probe = torch.ones_like(seen.means) * torch.tensor([gradient, gradient, 1])
        self.strategy.step_post_backward(self.params, self.optimizers, self.state, step, probe)

    def copies(self):
        return self.params["features_dc"][:, 0].long().bincount(minlength=200)


@pytest.mark.parametrize("rule", ["budget", "paper"])
def test_growth_reaches_the_budget_and_stops(rule):
    run = Run(rule=rule)
    for step in range(99, 1000, 100):
        run.step(step)
        assert run.copies().sum() <= 1000
    assert run.copies().sum() == 1000
    assert all(run.optimizers[name].param_groups[0]["params"][0] is run.params[name] for name in TRAINED)


@pytest.mark.parametrize("steer", [True, False])
def test_doubtful_gaussians_need_a_larger_gradient_and_children_inherit_confidence(steer):
    run = Run(rule="paper", steer_by_confidence=steer)
    run.params["confidences"].data[:100] = -1
    run.step(99, gradient=3e-4)
    assert run.copies().tolist() == [1 if steer else 2] * 100 + [2] * 100
    assert torch.equal(run.params["confidences"][:, 0] == -1, run.params["features_dc"][:, 0] < 100)


def test_confident_gaussians_need_no_smaller_a_gradient():
    run = Run(rule="paper")
    run.params["confidences"].data.fill_(2)
    run.step(99, gradient=1e-4)
    assert run.copies().sum() == 200


def test_halving_keeps_the_centre_of_mass():
    run = Run()
    before = run.params["means"].detach().clone()
    run.step(99)
    after = torch.zeros(200, 3).index_add(0, run.params["features_dc"][:, 0].long(), run.params["means"])
    assert run.copies().max() == 2
    torch.testing.assert_close(after / run.copies()[:, None], before)


@pytest.mark.parametrize("faint, left", [(50, 150), (200, 200)])
def test_pruning_removes_the_faint_but_never_all(faint, left):
    run = Run(grow=False)
    run.params["opacities"].data[:faint] = -5
    run.step(99)
    assert run.copies().sum() == left


def test_a_reset_caps_the_filtered_opacity_and_pruning_waits_for_recovery():
    run = Run(grow=False, reset_opacity_at=(0.15,), filter_size=1.0)
    run.step(149)
    assert run.strategy.gaussians(run.params, run.state).filtered_opacities().median().item() == pytest.approx(0.01)
    run.params["opacities"].data[0] = 2
    run.step(199)
    assert run.copies().sum() == 200


def test_a_footprint_follows_the_nearest_camera_that_sees_it(device):
    points = CAMERA.unproject(torch.tensor([[32.0, 24]] * 3).numpy(), torch.tensor([1.0, 3, -1]).numpy())
    footprints = pixel_footprints(torch.tensor(points, device=device).float(), [CAMERA.shrunk(2), CAMERA])
    assert (footprints[:, 0] * CAMERA.fx).tolist() == pytest.approx([1, 3, 3], rel=1e-5)
