import numpy as np
import pytest
import torch

from confmesh_ns.density.gaps import fill_gaps
from confmesh_ns.density.seeds import round_seeds
from confmesh_ns.scene.camera import Camera
from confmesh_ns.scene.photo import Photo
from confmesh_ns.stereo.depth_maps import DepthMap
from confmesh_ns.stereo.free_space import FreeSpace

AHEAD = Camera(np.eye(3), np.zeros(3), 120, 120, 60, 45, 120, 90)
ACROSS = Camera(np.array([[0.0, 0, -1], [0, 1, 0], [1, 0, 0]]), np.array([1.0, 0, 1]), 120, 120, 60, 45, 120, 90)
"""From (−1, 0, 1), along x: across the space in front of AHEAD."""


def seen(camera, plane, rows=slice(None), columns=slice(None)):
    planes = torch.zeros(3, camera.height, camera.width)
    planes[:, rows, columns] = torch.tensor(plane)[:, None, None]
    return DepthMap(camera, planes, [])


def guesses(*maps):
    photos = [Photo(depth_map.grid, torch.zeros(90, 120, 3, dtype=torch.uint8)) for depth_map in maps]
    behind = round_seeds(torch.full((4, 3), -5.0), torch.zeros(4, 3), 0)
    return fill_gaps(behind, photos, maps, FreeSpace(maps), 10_000).means[4:].numpy()


def test_one_photos_guess_never_stands_where_another_has_seen_through():
    wall, glimpse = seen(AHEAD, (0, 0, 0.5)), seen(ACROSS, (0, 0, 1.0), slice(0, 12), slice(108, 120))
    assert (AHEAD.project(guesses(glimpse))[2] < 1.5).sum() > 500
    assert AHEAD.project(guesses(glimpse, wall))[2] == pytest.approx(2, rel=0.03)


def test_a_floor_goes_on_as_a_floor():
    """It is 1 below the camera's axis at the camera, and rises to meet that 2 ahead. Only the near half is known."""
    points = guesses(seen(AHEAD, (0, 1.0, 0.5), rows=slice(45, 90)))
    beyond = points[(points[:, 2] > 2) & (points[:, 2] < 4)]
    assert len(beyond) > 200
    assert beyond @ (0, 1, 0.5) == pytest.approx(1, abs=0.05)


def test_a_speck_of_matches_does_not_set_the_depth_around_it():
    ground = seen(AHEAD, (0, 0, 0.5), columns=slice(90, 120))
    ground.planes[2, 20:22, 20:23] = 0.1
    assert guesses(ground)[:, 2] == pytest.approx(2, rel=0.01)


def test_a_point_stays_unless_most_of_the_photos_that_know_see_through_it():
    near, far, blind = seen(AHEAD, (0, 0, 1.0)), seen(AHEAD, (0, 0, 0.5)), seen(AHEAD, (0, 0, 0.0))
    points = torch.tensor([[0, 0, 0.5], [0, 0, 1.0], [0, 0, 2.0], [0, 0, 3.0], [9, 0, 0.5]])
    assert FreeSpace([near, far, blind]).holds(points).tolist() == [True, False, False, False, False]
    assert FreeSpace([near, far, far]).holds(points).tolist() == [True, True, False, False, False]
