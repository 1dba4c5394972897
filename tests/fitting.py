"""Fits the demo scene with nothing but the core packages, on any device."""

from functools import cache

import torch
from torch import nn

from confmesh_ns.demo.scene import orbit, photograph
from confmesh_ns.density.seeds import first_gaussians
from confmesh_ns.density.strategy import ConfidenceStrategy
from confmesh_ns.gaussians import TRAINED
from confmesh_ns.losses import Objective
from confmesh_ns.originals import Originals
from confmesh_ns.photo import Photo
from confmesh_ns.render import render
from confmesh_ns.settings import DensitySettings, LossSettings, SeedSettings

RATES = {"means": 0.05, "scales": 0.02, "quats": 0.006, "opacities": 0.05, "features_dc": 0.01, "confidences": 0.02}


@cache
def demo_photos(count=20, width=128):
    return [Photo(camera, (255 * photograph(camera)).round().byte()) for camera in orbit(count, width)]


def resized(photo, camera):
    colours, valid = photo.image(camera, "cpu")
    valid = None if photo.valid is None else valid[..., None] > 0
    return Photo(camera, (255 * colours.permute(1, 2, 0)).round().byte().contiguous(), valid)


def as_originals(photos):
    return Originals([photo.camera for photo in photos], lambda k, camera: resized(photos[k], camera))


def fit(photos, steps, *, losses=None, budget=4000, device="cpu"):
    """The trained Gaussians and Objective."""
    torch.manual_seed(0)
    cameras, none = [photo.camera for photo in photos], torch.empty(0, 3, device=device)
    seeds = first_gaussians(photos, none, none, SeedSettings(), budget, sh_degree=1)
    params = nn.ParameterDict({name: getattr(seeds, name).contiguous() for name in TRAINED})
    optimizers = {name: torch.optim.Adam([params[name]], RATES.get(name, 5e-4), eps=1e-15) for name in TRAINED}
    objective = Objective(losses or LossSettings(), len(photos)).to(device)
    others = [torch.optim.Adam(group, 0.01) for group in objective.parameter_groups().values()]
    strategy = ConfidenceStrategy(DensitySettings(budget=budget, interval=50), cameras, steps)
    state = strategy.initialize_state(seeds.means)
    objective.start(photos, seeds)
    objective.prepare(photos, strategy.gaussians(params, state))
    for step in range(steps):
        index = step * 7 % len(photos)
        rendering = render(strategy.gaussians(params, state), cameras[index])
        strategy.step_pre_backward(params)
        objective(rendering, cameras[index], photos[index], index, step / steps)[0].backward()
        for optimizer in (*optimizers.values(), *others):
            optimizer.step()
            optimizer.zero_grad()
        strategy.step_post_backward(params, optimizers, state, step, rendering.probe.grad)
    return strategy.gaussians(params, state), objective
