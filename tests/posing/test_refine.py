"""Rough poses and lenses, and the depth maps that come with them."""

import shutil
from dataclasses import replace

import numpy as np
import OpenEXR
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from confmesh_ns.capture import read_capture
from confmesh_ns.capture.input import find_input
from confmesh_ns.capture.pixels import load_photo
from confmesh_ns.demo.folder import save_scene
from confmesh_ns.posing.pose import pose
from confmesh_ns.system.report import reporting
from tests.benchmarks import survey
from tests.checks.test_poses import CAMERAS, write_transforms
from tests.posing.test_find import turned


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    save_scene(folder := tmp_path_factory.mktemp("clean"), CAMERAS, tracer=survey.trace, shader=survey.photograph)
    return folder


@pytest.fixture
def scene(clean, tmp_path):
    return shutil.copytree(clean, tmp_path / "scene")


def posed(scene, **options):
    with reporting() as report:
        return pose(find_input(scene), scene.parent / "cache", **options).capture, report


def errors(cameras):
    """The mean degrees and distance from the true cameras."""
    turns = Rotation.from_matrix([a.rotation @ b.rotation.T for a, b in zip(cameras, CAMERAS)])
    distances = [np.linalg.norm(a.centre - b.centre) for a, b in zip(cameras, CAMERAS)]
    return np.array([np.degrees(turns.magnitude().mean()), np.mean(distances)])


def test_good_poses_stay_exactly_as_they_are(scene):
    capture, report = posed(scene)
    assert not report.poses_moved and errors(capture.cameras).max() < 1e-9


def test_rough_poses_come_closer_to_the_truth_in_their_own_frame_unless_held(scene):
    noise = np.random.default_rng(0).normal(size=(16, 2, 3))
    rough = [turned(replace(c, translation=c.translation + 0.01 * n[0]), 0.3 * n[1]) for c, n in zip(CAMERAS, noise)]
    write_transforms(scene, rough)
    capture, report = posed(scene)
    assert (errors(capture.cameras) < errors(rough) / 2).all()
    assert report.poses_moved["degrees"] == pytest.approx(errors(rough)[0], rel=0.3)
    assert report.reprojection_error < report.poses_moved["reprojection_error_before"] / 4
    assert errors(posed(scene, refine=False)[0].cameras) == pytest.approx(errors(rough))


def test_a_wrong_lens_is_mended(scene):
    write_transforms(scene, CAMERAS, k1=0.06)
    corner = np.array([[0.4, 0.7, 1]])
    true, given = (
        lens.img_from_cam(corner)
        for lens in (read_capture(scene, as_released=True).shots[0].lens, read_capture(scene).shots[0].lens)
    )
    assert np.linalg.norm(posed(scene)[0].shots[0].lens.img_from_cam(corner) - true) < np.linalg.norm(given - true) / 4


def true_depth(camera):
    return camera.to_camera(survey.trace(camera.resized(64, 48))[1])[:, 2].view(48, 64).numpy().copy()


def test_depth_maps_of_any_kind_are_scaled_to_the_poses_and_misfits_named(scene):
    (folder := scene / "depth").mkdir()
    for number, camera in enumerate(CAMERAS, start=1):
        metres = true_depth(camera) / 2 * (1.5 if number == 5 else 1)
        if number == 1:
            np.save(folder / "001.npy", metres[..., None])
        elif number == 2:
            OpenEXR.File({}, {"R": metres.astype("f2")}).write(str(folder / "002.exr"))
        else:
            Image.fromarray((1000 * metres).astype("u2")).save(folder / f"{number:03d}.png")
    (folder / "007.png").write_bytes((folder / "007.png").read_bytes()[:200])
    Image.new("I;16", (48, 48)).save(folder / "009.png")
    capture, report = posed(scene)
    assert sorted(report.left_out) == [str(folder / f"00{number}.png") for number in (5, 7, 9)]
    assert (report.depth_maps_used, capture.world.metres_from) == (13, None)
    for shot, camera in zip(capture.shots[:3], CAMERAS):
        np.testing.assert_allclose(load_photo(shot).depth[0], true_depth(camera), rtol=0.01)


def test_maps_that_are_not_depth_are_left_out(scene):
    (scene / "depth").mkdir()
    for number, camera in enumerate(CAMERAS, start=1):
        np.save(scene / f"depth/{number:03d}.npy", 1 / true_depth(camera))
    capture, report = posed(scene)
    assert len(report.left_out) == 16 and not any(shot.depth for shot in capture.shots)


def test_depth_maps_give_found_poses_their_metres(scene):
    shutil.rmtree(scene / "sparse")
    (scene / "depth").mkdir()
    for number, camera in enumerate(cameras := survey.flight(30, 256)[:3] + survey.flight(30, 256)[10:13], start=1):
        Image.fromarray((255 * survey.photograph(camera)).byte().numpy()).save(
            scene / f"images/{number:03d}.jpg", exif=focal_tag()
        )
        np.save(scene / f"depth/{number:03d}.npy", true_depth(camera))
    for number in range(7, 17):
        (scene / f"images/{number:03d}.jpg").unlink()
    capture, report = posed(scene)
    assert (capture.world.metres_from, report.left_out) == ("the depth maps", {})
    found = np.median(capture.cameras[0].project(capture.points)[2])
    assert found == pytest.approx(np.median(true_depth(cameras[0])), rel=0.04)


def focal_tag():
    exif = Image.Exif()
    exif[34665] = {41989: 38}
    return exif.tobytes()
