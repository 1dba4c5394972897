"""Sky or wall: level photos from all round, with a plain top over textured ground that stereo has found."""

import numpy as np
import pytest
import torch

from confmesh_ns.losses.sky_evidence import find_sky
from confmesh_ns.scene.camera import Camera
from confmesh_ns.scene.gaussians import Gaussians
from confmesh_ns.scene.photo import Photo

ABOVE_THE_HORIZON, BELOW_IT = 170, 300
WHITE = [(220, 220, 220)]
PATCHY = [(230, 230, 230), (90, 130, 220), (140, 140, 140)]


def has_sky(stripes, down_to, *, matched_from=None):
    """The top has upright `stripes` of colour. Stereo covers the photos from the row `matched_from` down."""
    photos, points, rng = [], [], np.random.default_rng(0)
    for turn in np.arange(6) * np.pi / 3:
        rotation = np.array([[np.sin(turn), -np.cos(turn), 0], [0, 0, -1], [np.cos(turn), np.sin(turn), 0]])
        camera = Camera(rotation, np.zeros(3), 480, 480, 240, 180, 480, 360)
        pixels = rng.integers(120, size=(360, 480, 3), dtype=np.uint8)
        pixels[:down_to] = rng.permutation(stripes).repeat(480 // len(stripes), axis=0)
        photos.append(Photo(camera, torch.from_numpy(pixels)))
        points.append(camera.shrunk(8).lift(torch.ones(45, 60))[(matched_from or down_to) // 8 :].flatten(0, 1))
    points = torch.cat(points)
    regions = find_sky(photos, Gaussians.plain(points, torch.full_like(points, 0.7 / 60), 0 * points, 0.7, 0))[1]
    assert not regions[:, 52:].any()
    return bool(regions.any())


@pytest.mark.parametrize("stripes", [WHITE, PATCHY], ids=["clear", "cloudy"])
def test_what_ends_at_the_horizon_is_sky(stripes):
    assert has_sky(stripes, ABOVE_THE_HORIZON)


def test_a_backdrop_that_looks_the_same_from_everywhere_is_sky_below_the_horizon_too():
    assert has_sky(WHITE, BELOW_IT)


def test_what_goes_on_below_the_horizon_and_differs_between_photos_is_wall():
    assert not has_sky(PATCHY, BELOW_IT)


def test_what_stereo_matched_away_from_its_outline_is_wall():
    assert has_sky(WHITE, ABOVE_THE_HORIZON, matched_from=ABOVE_THE_HORIZON - 8)
    assert not has_sky(WHITE, ABOVE_THE_HORIZON, matched_from=100)


def test_small_plain_roofs_of_any_colour_seen_from_above_are_no_backdrop():
    photos, rng = [], np.random.default_rng(0)
    camera = Camera(np.diag([1.0, -1, -1]), np.zeros(3), 448, 448, 224, 224, 448, 448)
    for _ in range(12):
        pixels = rng.integers(256, size=(448, 448, 3), dtype=np.uint8)
        pixels[158:178, 198:218] = rng.integers(256, size=3)
        photos.append(Photo(camera, torch.from_numpy(pixels)))
    nothing = Gaussians.plain(*torch.empty(3, 0, 3), 0.7, 0)
    assert not find_sky(photos, nothing)[1].any()


def test_a_bare_patch_of_sand_among_matched_sand_is_no_backdrop():
    camera = Camera(np.diag([1.0, -1, -1]), np.zeros(3), 448, 448, 224, 224, 448, 448)
    pixels = torch.full((448, 448, 3), 128).byte()
    pixels[:, 64:96] = 30  # A track parts it from the rest.
    points = camera.shrunk(8).lift(torch.ones(56, 56))[:, 8:].flatten(0, 1)
    matched = Gaussians.plain(points, torch.full_like(points, 0.7 / 56), 0 * points, 0.7, 0)
    assert not find_sky([Photo(camera, pixels)], matched)[1].any()
