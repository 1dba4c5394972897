"""Fits the demo scene with nothing but the core packages, on any device."""

from functools import cache

import torch
from torch import nn

from confmesh_ns.demo.scene import orbit, photograph
from confmesh_ns.density.seeds import first_gaussians
from confmesh_ns.density.strategy import ConfidenceStrategy
from confmesh_ns.losses import Objective
from confmesh_ns.planning.schedule import HALF_SIZE_UNTIL, LEAST_ALPHA, RATES, learning_rate
from confmesh_ns.renderer import render
from confmesh_ns.scene.gaussians import TRAINED
from confmesh_ns.scene.originals import Originals
from confmesh_ns.scene.photo import Photo
from confmesh_ns.settings import DensitySettings, LossSettings, SeedSettings
from confmesh_ns.training.adam import LazyAdam, step_all


@cache
def demo_photos(count=20, width=128):
    return [Photo(camera, (255 * photograph(camera)).round().byte()) for camera in orbit(count, width)]


def resized(photo, camera):
    colours, valid = photo.image(camera, "cpu")
    valid = None if photo.valid is None else valid[..., None] > 0
    return Photo(camera, (255 * colours.permute(1, 2, 0)).round().byte().contiguous(), valid)


def as_originals(photos):
    return Originals([photo.camera for photo in photos], lambda k, camera: resized(photos[k], camera))


def fit(photos, steps, *, losses=None, budget=4000, device="cpu", **density):
    """The trained Gaussians and Objective, by the default method's own rates and schedule."""
    torch.manual_seed(0)
    cameras, none = [photo.camera for photo in photos], torch.empty(0, 3, device=device)
    seeds = first_gaussians(photos, none, none, SeedSettings(), budget, sh_degree=0)
    params = nn.ParameterDict({name: getattr(seeds, name).contiguous() for name in TRAINED})
    objective = Objective(losses or LossSettings(), len(photos)).to(device)
    groups = {name: [params[name]] for name in TRAINED} | objective.parameter_groups()
    optimizers = {name: LazyAdam(group, RATES[name], 1e-15) for name, group in groups.items()}
    strategy = ConfidenceStrategy(DensitySettings(budget=budget, **density), cameras, steps)
    state = strategy.initialize_state(seeds.means)
    objective.start(photos, seeds)
    objective.prepare(photos, strategy.gaussians(params, state))
    for step in range(steps):
        index = step * 7 % len(photos)
        camera = cameras[index].shrunk(2 if step < HALF_SIZE_UNTIL * steps else 1)
        rendering = render(in_view := strategy.in_view(params, state, index), camera, least_alpha=LEAST_ALPHA)
        strategy.step_pre_backward(optimizers, state)
        loss = objective(rendering, camera, photos[index], index, step / steps)[0]
        sum(strategy.penalties(in_view).values(), loss).backward()
        for name, optimizer in optimizers.items():
            optimizer.param_groups[0]["lr"] = learning_rate(name, RATES[name], step, steps)
        step_all(optimizers.values())
        for optimizer in optimizers.values():
            optimizer.zero_grad()
        strategy.step_post_backward(params, optimizers, state, step, rendering.probe.grad)
    return strategy.gaussians(params, state), objective
