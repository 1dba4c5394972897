"""Each part of the method does its job, on the demo scene."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from confmesh_ns.demo.accuracy import measure
from confmesh_ns.demo.scene import GLOSSY_BALL, trace
from confmesh_ns.gaussians import Gaussians
from confmesh_ns.losses import Objective
from confmesh_ns.losses.sky import Sky
from confmesh_ns.meshing import extract_mesh
from confmesh_ns.photo import Photo
from confmesh_ns.render import Rendering, render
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
    """A loss at weight 1, whatever it had in training."""
    judge = Objective(replace(objective.settings, **{term: 1.0}), 20)
    judge.load_state_dict(objective.state_dict())
    judge.prepare(photos(), gaussians)
    torch.manual_seed(0)
    terms = (judge(render(gaussians, p.camera), p.camera, p, i, 1.0)[1] for i, p in enumerate(photos()))
    return np.mean([float(values[term]) for values in terms])


def test_the_mesh_is_accurate(device):
    cameras = [photo.camera for photo in photos()]
    mesh = extract_mesh(trained(device.type)[0], cameras, MeshSettings())
    score = measure(mesh.vertices, mesh.faces, cameras)
    assert score.f1 > 0.88
    assert score.facing > 0.98


def test_confidence_falls_on_the_glossy_ball():
    gaussians, ratios = trained("cpu")[0], []
    for photo in photos()[::4]:
        _, points, hit = trace(photo.camera)
        glossy = hit & ((points - torch.tensor(GLOSSY_BALL[0])).norm(dim=1) < GLOSSY_BALL[1] + 0.005)
        confidence = render(gaussians, photo.camera).mean_confidence().detach().flatten()
        ratios.append(confidence[glossy].mean() / confidence[hit & ~glossy].mean())
    assert np.nanmean(ratios) < 0.5


@pytest.mark.parametrize("appearance", ["coarse", "full"])
def test_the_gain_recovers_each_photos_exposure(appearance):
    gaussians, objective = trained("cpu") if appearance == "coarse" else trained("cpu", appearance="full")
    found = []
    for index, camera in enumerate(photo.camera for photo in photos()):
        found.append(objective.appearance(render(gaussians, camera), objective.sky(camera), index).log().mean())
    assert (torch.stack(found) - (EXPOSURES - EXPOSURES.mean())).square().mean().sqrt() < 0.2 * EXPOSURES.std()


def test_the_sky_is_left_to_the_background():
    gaussians = trained("cpu")[0]
    covered = [render(gaussians, p.camera).depth.flatten()[~trace(p.camera)[2]] > 0 for p in photos()[::4]]
    assert torch.cat(covered).float().mean() < 0.03


@pytest.mark.parametrize(
    "term, weight",
    {
        "colour_variance": 0.5, "normal_variance": 0.1, "depth_normal": 0.1, "distortion": 3000, "smoothness": 0.05,
        "extent": 20, "thickness": 20, "multi_view": 1, "open_sky": 0.1,
    }.items(),
)  # fmt: skip
def test_each_loss_lowers_what_it_measures(term, weight):
    terms = "colour_variance", "normal_variance", "depth_normal", "distortion", "smoothness", "extent", "multi_view"
    none = dict.fromkeys([*terms, "thickness", "open_sky"], 0)
    with_it, without = (mean_term(term, *trained(**losses)) for losses in (none | {term: weight}, none))
    assert with_it < 0.9 * without


def test_a_faintly_textured_wall_of_the_skys_colour_is_not_taken_for_sky():
    camera = photos()[0].camera.resized(480, 360)
    blotches = torch.randint(-8, 9, (1, 1, 180, 240), generator=torch.Generator().manual_seed(0)).float()
    blotches = F.interpolate(blotches, scale_factor=2, mode="bicubic")[0, 0, ..., None]
    wall = Photo(camera, (128 + blotches).round().byte().expand(-1, -1, 3))
    objective, nothing = Objective(LossSettings(), 1), trained("cpu")[0].select(slice(0))
    objective.start([wall], nothing)
    # At a smaller size the texture averages away. The loss should still want the wall covered.
    small = camera.shrunk(4)
    clear = render(nothing, small, geometry=False)
    covered = Rendering(torch.zeros_like(clear.image), clear.probe)
    assert (
        objective(covered, small, wall, 0, 0)[1]["open_sky"] == 0 < objective(clear, small, wall, 0, 0)[1]["open_sky"]
    )


@pytest.mark.parametrize(("found_grey", "is_sky"), [(128, False), (40, True)])
def test_a_bare_patch_is_sky_unless_stereo_found_a_wall_of_its_colour(found_grey, is_sky):
    camera = photos()[0].camera.resized(480, 360)
    pixels, grid = torch.full((360, 480, 3), found_grey).byte(), camera.shrunk(8)
    pixels[:, :64] = 128
    points = grid.lift(torch.ones(grid.height, grid.width))[:, 8:].flatten(0, 1)
    wall, sky = Gaussians.plain(points, torch.full_like(points, 0.7 / grid.fx), points * 0, 0.7, 0), Sky(1)
    sky.fit([Photo(camera, pixels)], wall)
    assert sky.regions.any() == is_sky
