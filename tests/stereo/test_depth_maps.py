import pytest
import torch

from confmesh_ns.demo.scene import signed_distance, trace
from confmesh_ns.density.seeds import first_gaussians
from confmesh_ns.errors import InputError
from confmesh_ns.photo import Photo
from confmesh_ns.settings import SeedSettings
from confmesh_ns.stereo.depth_maps import _in_company, stereo_depth_maps
from tests.fitting import demo_photos


def test_stereo_finds_most_of_the_surface_to_a_pixel(device):
    photos = demo_photos()
    maps = stereo_depth_maps(photos, device)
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
