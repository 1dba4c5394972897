from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from confmesh_ns.capture import Frame
from confmesh_ns.capture.up import angle_between, estimate_up, with_gravity
from confmesh_ns.demo.scene import orbit

CAMERA = orbit(1, 32)[0]


def capture(kind, rng):
    """Cameras with z up, the EXIF orientations that they lack, and sparse points."""
    steps, turns = np.linspace(-1, 1, 40), np.ones(40, int)
    headings, pitches, rolls = 0 * steps, 0 * steps, rng.normal(0, 2, 40)
    centres = np.column_stack([4 * steps, 0 * steps, rng.normal(2, 0.02, 40)])
    points = rng.uniform(-5, 5, (2000, 3)) * (1, 1, 0.005)
    if kind in ("orbit", "portrait", "some on their side"):
        headings, pitches = 180 * steps, pitches - 30
        centres[:, :2] = 3 * np.column_stack([np.sin(np.pi * steps), -np.cos(np.pi * steps)])
        rolls += {"orbit": 0, "portrait": 90, "some on their side": 90 * (np.arange(40) % 4 == 0)}[kind]
        turns[:] = 6 if kind == "portrait" else 1
    if kind == "facade":
        points = points[:, [0, 2, 1]] + (0, 3, 0)
    if kind == "oblique strip":
        pitches -= 40
    if kind in ("kite", "survey", "strip"):
        pitches -= 90
        headings += {"kite": 35 * np.sin(9 * steps), "survey": 0, "strip": 90}[kind]
        pitches += rng.normal(-4, 3, 40) * (kind == "kite")
        centres[:, 1] = np.arange(40) % 4 * (kind != "strip")
        centres[:, 2] += rng.normal(0, 0.4, 40) * (kind == "kite")
    rotations = Rotation.from_euler("zxz", np.column_stack([-headings, 90 - pitches, -rolls]), degrees=True).as_matrix()
    cameras = [replace(CAMERA, rotation=turn, translation=-turn @ centre) for turn, centre in zip(rotations, centres)]
    return cameras, turns.tolist(), points


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "kind", ["orbit", "portrait", "some on their side", "facade", "oblique strip", "kite", "survey", "strip"]
)
def test_up_is_found_however_the_cameras_were_held(kind, seed):
    cameras, turns, points = capture(kind, rng := np.random.default_rng(seed))
    move = Frame(Rotation.random(random_state=rng).as_matrix(), rng.normal(0, 1e5, 3), 10 ** rng.uniform(-2, 2))
    up = estimate_up(list(map(move.camera_from_input, cameras)), move.from_input(points), turns)
    assert np.degrees(angle_between(up.direction, move.rotation[:, 2])) < 2


@pytest.mark.parametrize("degrees, axis", [(3, (0, 0, 1)), (-87, (0, 1, 0)), (20, None), (93, None)])
def test_poses_that_are_nearly_y_or_z_up_are_taken_to_know_gravity(degrees, axis):
    move = Frame(Rotation.from_euler("x", degrees, degrees=True).as_matrix(), np.zeros(3), 1)
    cameras = list(map(move.camera_from_input, orbit(12, 32)))
    up = with_gravity(estimate_up(cameras), cameras)
    np.testing.assert_allclose(up.direction, axis or move.rotation[:, 2], atol=1e-6)
