import numpy as np
import torch

from confmesh_ns.kernels.view import view_table
from confmesh_ns.kernels.visibility import Visibility
from confmesh_ns.renderer import render
from confmesh_ns.renderer.comparison import random_gaussians, tilted_camera
from confmesh_ns.renderer.culling import Culled
from tests.benchmarks.survey import flight


def test_a_view_gets_every_point_that_it_sees_and_few_of_the_rest(device):
    cameras = flight(600, 64)
    points = np.random.default_rng(0).uniform((-2, -2, -0.2), (44, 8, 0.2), (50_001, 3))
    index = Visibility(torch.tensor(points, device=device).float(), view_table(cameras, device))
    for k in range(0, 600, 37):
        listed, seen = index.points_in(k).tolist(), cameras[k].project(points)[0]
        assert set(seen) <= set(listed)
        assert len(set(listed)) == len(listed) < 8 * len(seen)


def test_culling_changes_no_pixel(device):
    wide, narrow = tilted_camera(64, 48), tilted_camera(64, 48).resized(640, 480)
    narrow = type(narrow)(**vars(narrow) | {"width": 64, "height": 48})
    gaussians = random_gaussians(wide, 5000, sizes=(0.03, 0.02, 0.01)).to(device)
    culled = Culled(gaussians, [narrow])[0]
    assert 0 < len(culled.means) < 4000
    torch.testing.assert_close(render(culled, narrow).image, render(gaussians, narrow).image)
