"""Each part of the method does its job, on the demo scene."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from confmesh_ns.demo.accuracy import measure
from confmesh_ns.demo.scene import GLOSSY_BALL, trace
from confmesh_ns.losses import Objective
from confmesh_ns.losses.sky import Sky
from confmesh_ns.meshing import Mesher
from confmesh_ns.renderer import Rendering, render
from confmesh_ns.scene.gaussians import Gaussians
from confmesh_ns.scene.photo import Photo
from confmesh_ns.settings import LossSettings, MeshSettings
from tests.fitting import demo_photos, fit

EXPOSURES = torch.linspace(-0.3, 0, 20)[torch.randperm(20, generator=torch.Generator().manual_seed(0))]
STEPS = 250


@cache
def photos():
    return [Photo(p.camera, (p.pixels * e.exp()).round().byte()) for p, e in zip(demo_photos(), EXPOSURES)]


@cache
def trained(device="cpu", **losses):
    return fit(photos(), STEPS, losses=LossSettings(**losses), device=device)


@torch.no_grad()
def mean_term(term, gaussians, objective):
    """A loss at weight 1, whatever it had in training, and with every pixel trusted alike."""
    gaussians = gaussians._replace(confidences=torch.zeros_like(gaussians.confidences))
    judge = Objective(replace(objective.settings, **{term: 1.0}), 20)
    judge.load_state_dict(objective.state_dict())
    judge.prepare(photos(), gaussians)
    torch.manual_seed(0)
    terms = (judge(render(gaussians, p.camera), p.camera, p, i, 1.0)[1] for i, p in enumerate(photos()))
    return np.mean([float(values[term]) for values in terms])


def test_the_mesh_is_accurate(device):
    cameras = [photo.camera for photo in photos()]
    mesh = Mesher(trained(device.type)[0], cameras, MeshSettings()).open_mesh()
    score = measure(mesh.vertices, mesh.faces, cameras)
    assert score.f1 > 0.88
    assert score.facing > 0.98


@pytest.mark.parametrize("density", [{"rule": "mcmc"}, {"flat": True}])
def test_mcmc_and_flat_gaussians_fit_the_scene_too(density):
    gaussians, cameras = fit(photos(), 160, **density)[0], [photo.camera for photo in photos()]
    mesh = Mesher(gaussians, cameras, MeshSettings()).open_mesh()
    assert measure(mesh.vertices, mesh.faces, cameras).f1 > 0.8
    thickness = (gaussians.scales[:, 2].exp() / gaussians.filter_sizes[:, 0]).quantile(0.9)
    assert (thickness < 2.1) == ("flat" in density)


def test_reflections_dent_the_glossy_ball_little():
    mesh = Mesher(trained("cpu")[0], [photo.camera for photo in photos()], MeshSettings()).open_mesh()
    radii = np.linalg.norm(mesh.vertices[mesh.vertices[:, 2] > 0.1] - GLOSSY_BALL[0], axis=1) / GLOSSY_BALL[1]
    assert np.sqrt(np.mean((radii[radii < 1.2] - 1) ** 2)) < 0.056  # With view-dependent colours it is 0.067.


def test_confidence_falls_on_the_glossy_ball():
    gaussians, ratios = trained("cpu")[0], []
    for photo in photos()[::4]:
        _, points, hit = trace(photo.camera)
        glossy = hit & ((points - torch.tensor(GLOSSY_BALL[0])).norm(dim=1) < GLOSSY_BALL[1] + 0.005)
        confidence = render(gaussians, photo.camera).mean_confidence().detach().flatten()
        ratios.append(confidence[glossy].mean() / confidence[hit & ~glossy].mean())
    assert np.nanmean(ratios) < 0.75


@pytest.mark.parametrize("appearance", ["coarse", "full"])
def test_the_gain_recovers_each_photos_exposure(appearance):
    gaussians, objective = trained("cpu") if appearance == "coarse" else trained("cpu", appearance="full")
    found = []
    for index, camera in enumerate(photo.camera for photo in photos()):
        found.append(objective.appearance(render(gaussians, camera), objective.sky(camera), index).log().mean())
    assert (torch.stack(found) - (EXPOSURES - EXPOSURES.mean())).square().mean().sqrt() < 0.3 * EXPOSURES.std()


def test_the_sky_is_left_to_the_background():
    gaussians = trained("cpu")[0]
    covered = [render(gaussians, p.camera).depth.flatten()[~trace(p.camera)[2]] > 0 for p in photos()[::4]]
    assert torch.cat(covered).float().mean() < 0.03


@pytest.mark.parametrize(
    "term",
    [
        "colour_variance",
        "normal_variance",
        "depth_normal",
        "smoothness",
        "multi_view",
        "open_sky",
    ],
)
def test_each_loss_at_its_shipped_weight_lowers_what_it_measures(term):
    assert mean_term(term, *trained("cpu")) < 0.96 * mean_term(term, *trained("cpu", **{term: 0}))


@pytest.mark.parametrize(
    ("term", "moved", "stride"),
    [("distortion", "means", 0.003), ("extent", "scales", 0.3), ("thickness", "scales", 0.3)],
)
def test_each_weak_loss_at_its_shipped_weight_pulls_the_way_that_lowers_it(term, moved, stride):
    """These hardly show at the end of so short a run, so this follows their share of the gradient instead."""
    (gaussians, objective), photo = trained("cpu"), photos()[0]

    def judged(values, **losses):
        judge = Objective(LossSettings(multi_view=0, **losses), 20)
        judge.load_state_dict(objective.state_dict())
        return judge(render(gaussians._replace(**{moved: values}), photo.camera), photo.camera, photo, 0, 1.0)

    values = getattr(gaussians, moved).detach().requires_grad_()
    with_it, without = (torch.autograd.grad(judged(values, **losses)[0], values)[0] for losses in ({}, {term: 0}))
    assert judged(values - stride * F.normalize(with_it - without, dim=1))[1][term] < 0.9 * judged(values)[1][term]


def test_a_faintly_textured_wall_of_the_skys_colour_is_not_taken_for_sky():
    camera = photos()[0].camera.resized(480, 360)
    blotches = torch.randint(-16, 17, (1, 1, 120, 160), generator=torch.Generator().manual_seed(0)).float()
    blotches = F.interpolate(blotches, scale_factor=3, mode="bicubic")[0, 0, ..., None]
    wall = Photo(camera, (128 + blotches).round().byte().expand(-1, -1, 3))
    objective, nothing = Objective(LossSettings(), 1), trained("cpu")[0].select(slice(0))
    objective.start([wall], nothing)
    # At a smaller size the texture averages away. The loss should still want the wall covered.
    small = camera.shrunk(8)
    clear = render(nothing, small, geometry=False)
    covered = Rendering(torch.zeros_like(clear.image), clear.probe)
    assert objective(covered, small, wall, 0, 0)[1]["open_sky"] < objective(clear, small, wall, 0, 0)[1]["open_sky"]


@pytest.mark.parametrize(("found_grey", "is_sky"), [(128, False), (40, True)])
def test_a_bare_patch_is_sky_unless_stereo_found_a_wall_of_its_colour(found_grey, is_sky):
    camera = photos()[0].camera.resized(480, 360)
    pixels, grid = torch.full((360, 480, 3), found_grey).byte(), camera.shrunk(8)
    pixels[:, :64] = 128
    points = grid.lift(torch.ones(grid.height, grid.width))[:, 8:].flatten(0, 1)
    wall, sky = Gaussians.plain(points, torch.full_like(points, 0.7 / grid.fx), points * 0, 0.7, 0), Sky(1)
    sky.fit([Photo(camera, pixels)], wall)
    assert sky.regions.any() == is_sky
