"""Poses that do not fit their photos, as tools and people spoil them."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from confmesh_ns.capture import read_capture
from confmesh_ns.capture.input import find_input
from confmesh_ns.checks.poses import with_fitting_poses
from confmesh_ns.demo.folder import save_scene
from confmesh_ns.demo.scene import orbit
from confmesh_ns.posing.pose import pose
from confmesh_ns.scene.camera import NEAR
from confmesh_ns.system.errors import InputError
from confmesh_ns.system.report import reporting
from tests.benchmarks import survey
from tests.posing.test_find import turned

CAMERAS = [
    replace(camera, translation=-camera.rotation @ (camera.centre * (0.4, 0.4, 1)), cy=-40) for camera in orbit(16, 256)
]
FLIP = np.diag([1.0, -1, -1])


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    save_scene(folder := tmp_path_factory.mktemp("clean"), CAMERAS, tracer=survey.trace, shader=survey.photograph)
    return folder


@pytest.fixture
def scene(clean, tmp_path):
    return shutil.copytree(clean, tmp_path / "scene")


def write_transforms(scene, cameras, change=lambda matrix: matrix, **more):
    frames = []
    for number, c in enumerate(cameras, start=1):
        matrix = np.vstack([np.column_stack([c.rotation.T @ FLIP, c.centre]), (0, 0, 0, 1)])
        frames.append({"file_path": f"images/{number:03d}.jpg", "transform_matrix": change(matrix).tolist()})
    lens = {"fl_x": c.fx, "cx": c.cx, "cy": c.cy}
    (scene / "transforms.json").write_text(json.dumps(lens | more | {"frames": frames}))


def checked(scene):
    with reporting() as report:
        return pose(find_input(scene), scene.parent / "cache"), report


def left_out(report):
    return sorted(int(Path(name).stem) for name, reason in report.left_out.items() if "does not fit" in reason)


def test_good_poses_and_rough_ones_pass(scene):
    posed, report = checked(scene)
    assert (len(posed.capture.shots), report.left_out, report.warnings) == (16, {}, [])
    assert 0 < report.reprojection_error < 0.3
    write_transforms(scene, [turned(c, np.random.default_rng(k).normal(0, 0.3, 3)) for k, c in enumerate(CAMERAS)])
    assert len(checked(scene)[0].capture.shots) == 16


@pytest.mark.parametrize(
    "change, more, cause",
    [
        (lambda matrix: matrix * (1, -1, -1, 1), {}, "do fit with each camera's y and z axes reversed"),
        (np.linalg.inv, {}, r"do fit with each pose inverted \([^)]*\)\."),
        (lambda matrix: np.linalg.inv(matrix * (1, -1, -1, 1)), {}, "inverted .* and with each camera's"),
        (lambda matrix: matrix, {"fl_x": 39.6}, "in millimetres"),
    ],
)
def test_a_wrong_convention_is_refused_and_the_right_one_named(scene, change, more, cause):
    write_transforms(scene, CAMERAS, change, **more)
    with pytest.raises(InputError, match=cause):
        checked(scene)
    assert len(pose(find_input(scene), scene.parent / "cache", check=False).capture.shots) == 16


def test_a_colmap_model_of_camera_to_world_poses_is_refused(clean):
    capture = read_capture(clean)
    shots = [shot.posed(shot.camera.rotation.T, shot.camera.centre) for shot in capture.shots]
    with pytest.raises(InputError, match=r"sparse/0 do not fit .* inverted \([^)]*\)\."):
        with_fitting_poses(replace(capture, shots=shots))


def unrelated(seed):
    return Image.fromarray(np.random.default_rng(seed).integers(256, size=(48, 64), dtype="u1")).resize((256, 192))


@pytest.mark.parametrize("of_one_scene, cause", [(True, "do not fit"), (False, "match no other")])
def test_other_photos_under_the_same_names_are_refused(scene, of_one_scene, cause):
    for number, camera in enumerate(survey.flight(16, 256), start=1):
        pixels = (255 * survey.photograph(camera)).byte().numpy()
        (Image.fromarray(pixels) if of_one_scene else unrelated(number)).save(scene / f"images/{number:03d}.jpg")
    with pytest.raises(InputError, match=cause):
        checked(scene)


def test_a_few_wrong_photos_are_named_and_left_out_even_on_a_rerun(scene):
    cameras = list(CAMERAS)
    cameras[1], cameras[8] = cameras[8], cameras[1]
    cameras[4] = replace(cameras[4], translation=cameras[4].translation + 1000)
    write_transforms(scene, cameras)
    unrelated(0).save(scene / "images/013.jpg")
    for _ in range(2):
        posed, report = checked(scene)
        assert left_out(report) == [2, 5, 9, 13]
        assert (len(posed.capture.shots), report.photos_found) == (12, 16)
    assert 0.5 < posed.frame.scale < 2


def test_a_long_walk_without_points_keeps_its_near_plane_near_and_a_slid_camera_is_found(tmp_path):
    cameras = [replace(survey.flight(1, 160)[0], translation=np.array([-0.35 * k, 0, 2])) for k in range(150)]
    save_scene(scene := tmp_path / "scene", cameras, tracer=survey.trace, shader=survey.photograph)
    cameras[70] = replace(cameras[70], translation=cameras[70].translation + (0.25, 0, 0))
    write_transforms(scene, cameras)
    posed, report = checked(scene)
    assert NEAR / posed.frame.scale < 0.3
    assert left_out(report) == [71]


def test_points_from_another_frame_give_way_to_those_of_the_photos(scene):
    import trimesh

    trimesh.PointCloud(read_capture(scene).points + (0, 0, 5)).export(scene / "points.ply")
    write_transforms(scene, CAMERAS, ply_file_path="points.ply")
    posed, report = checked(scene)
    assert "not where" in report.left_out[str(scene / "points.ply")]
    assert abs(np.median(posed.capture.points[:, 2])) < 0.3


def test_a_damaged_cache_is_named(scene):
    saved = checked(scene)[0].poses
    saved.write_bytes(saved.read_bytes()[:300])
    with pytest.raises(InputError, match="capture.npz is damaged"):
        checked(scene)
