from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from confmesh_ns.demo.scene import signed_distance, trace
from confmesh_ns.density.seeds import first_gaussians
from confmesh_ns.scene.camera import Camera
from confmesh_ns.scene.photo import Photo
from confmesh_ns.settings import SeedSettings
from confmesh_ns.stereo.depth_maps import _in_company, stereo_depth_maps
from confmesh_ns.stereo.neighbours import choose_neighbours
from confmesh_ns.system.errors import InputError
from tests.fitting import demo_photos


def test_stereo_finds_most_of_the_surface_to_a_pixel(device):
    photos = demo_photos()
    maps = stereo_depth_maps(photos, device, SeedSettings().widest_angle)
    points = torch.cat([depth_map.points()[depth_map.depths() > 0] for depth_map in maps]).cpu()
    assert len(points) > 0.6 * sum(trace(depth_map.grid)[2].sum() for depth_map in maps)
    assert (signed_distance(points).abs() < 2.8 / photos[0].camera.fx).float().mean() > 0.65


def test_lone_matches_are_dropped_and_a_thin_line_is_not():
    depths = torch.zeros(20, 20)
    depths[:, 5], depths[10, 15], depths[10, 6] = 2, 2, 9
    assert torch.equal(_in_company(depths)[1:-1].nonzero()[:, 1], torch.full((18,), 5))


def test_photos_that_match_nowhere_are_refused():
    blank = [Photo(photo.camera, torch.zeros_like(photo.pixels)) for photo in demo_photos()[:5]]
    with pytest.raises(InputError, match="match nowhere"):
        first_gaussians(blank, torch.empty(0, 3), torch.empty(0, 3), SeedSettings(), 1000, 0)


def test_a_view_from_close_by_is_preferred_to_one_from_the_side():
    camera = Camera(np.eye(3), np.zeros(3), 60, 60, 16, 12, 32, 24)
    turn = Rotation.from_euler("y", 70, degrees=True).as_matrix()
    side = replace(camera, rotation=turn, translation=(0, 0, 2) - turn @ (0, 0, 2))
    next_frame = replace(camera, translation=np.array([0.07, 0, 0]))
    assert choose_neighbours([camera, side, next_frame], torch.full((3, 24, 32), 2.0), 2, 18, 45)[0] == [2, 1]
