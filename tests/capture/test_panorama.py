"""Equirectangular photos of a generated room, each with a tripod underneath."""

import json

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.spatial.transform import Rotation

from confmesh_ns.capture import read_capture
from confmesh_ns.capture.input import find_input
from confmesh_ns.capture.panorama import wraps_around
from confmesh_ns.capture.pixels import at_full_size, load_photo
from confmesh_ns.capture.survey import Survey
from confmesh_ns.demo.scene import mottle
from confmesh_ns.losses.appearance import Appearance
from confmesh_ns.posing.pose import pose

HALF_SIDES = np.array([2.5, 2, 1.3])
CENTRES = np.array([(-0.8, -0.4, 0), (-0.3, 0.3, 0.05), (0.2, -0.3, 0), (0.7, 0.4, -0.05), (1, -0.2, 0)])
AXES = Rotation.from_euler("xz", [(90, 50 * k) for k in range(5)], degrees=True).as_matrix()
"""As in transforms.json: y is up, and the middle of the photo is along −z."""


def colours(centre, directions):
    reach = abs((np.copysign(HALF_SIDES, directions) - centre) / (directions + 1e-12)).min(axis=1, keepdims=True)
    return (255 * mottle(torch.tensor(centre + reach * directions).float(), (4, 11, 25)) ** 2).byte().numpy()


def panorama(centre, axes, width=720):
    down, across = np.mgrid[: width // 2, :width].reshape(2, -1) * (2 * np.pi / width) + np.pi / width
    local = np.column_stack([-np.sin(across) * np.sin(down), np.cos(down), np.cos(across) * np.sin(down)])
    pixels = colours(centre, local @ axes.T)
    pixels[down > np.radians(140)] = 255, 0, 255
    return pixels.reshape(-1, width, 3)


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "flat").mkdir()
    for number, place in enumerate(zip(CENTRES, AXES)):
        Image.fromarray(panorama(*place)).save(folder / f"{number}.png")
    return folder


def give_poses(folder, axes=AXES):
    matrices = (np.column_stack(pair).tolist() for pair in zip(axes, CENTRES))
    frames = [{"file_path": f"{k}.png", "transform_matrix": matrix} for k, matrix in enumerate(matrices)]
    (folder / "transforms.json").write_text(json.dumps({"camera_model": "EQUIRECTANGULAR", "frames": frames}))


def test_faces_show_what_their_cameras_would_and_not_the_tripod(folder):
    give_poses(folder)
    capture = read_capture(folder)
    assert (len(capture.shots), capture.photo_count()) == (25, 5)
    for shot in capture.shots[5:10]:
        camera = at_full_size(shot)
        true = colours(camera.centre, camera.rays().flatten(1).T.numpy() @ camera.rotation)
        misses = abs(load_photo(shot).pixels.view(-1, 3).numpy().astype(int) - true)
        assert misses.mean() < 2 and misses.max() < 60


def test_rough_panoramas_are_refined_with_their_faces_kept_together(folder):
    give_poses(folder, Rotation.from_rotvec(np.random.default_rng(0).normal(0, 0.006, (5, 3))).as_matrix() @ AXES)
    cameras = pose(find_input(folder), folder.parent / "cache").capture.cameras
    centres = np.array([camera.centre for camera in cameras]).reshape(5, 5, 3)
    assert np.ptp(centres, axis=1).max() < 1e-9
    turns = Rotation.from_matrix([(axes * (1, -1, -1)) @ c.rotation for axes, c in zip(AXES, cameras[::5])])
    assert np.degrees((turns * turns.mean().inv()).magnitude().max()) < 0.1


def test_panoramas_without_poses_or_tags_are_posed_and_level(folder):
    capture = pose(find_input(folder), folder.parent / "cache").capture
    assert [shot.face for shot in capture.shots] == [0, 1, 2, 3, 4] * 5
    assert min(camera.rotation[2, 2] for camera in capture.cameras[4::5]) > np.cos(np.radians(1))
    found, true = (
        np.linalg.norm(c - c[0], axis=1) for c in (np.array([c.centre for c in capture.cameras[::5]]), CENTRES)
    )
    np.testing.assert_allclose(found / found.max(), true / true.max(), atol=0.01)


def test_a_wide_photo_is_no_panorama():
    pixels = panorama(CENTRES[0], AXES[0])
    assert wraps_around(pixels) and not wraps_around(pixels[100:220, 100:340])


def test_faces_share_an_exposure():
    appearance = Appearance(Survey([None] * 4, None, faces=(1, 3)).photo_numbers, full_resolution=False)
    appearance.exposures.data[0] = 1
    assert appearance.log_exposures()[:, 0].tolist() == [0.5, 0.5, -0.5, -0.5]
