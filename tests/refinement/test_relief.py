"""Relief and print that are too fine for the training size come back from the full-size photos."""

import json
import shutil

import numpy as np
import pytest
import torch
import trimesh
from scipy.spatial.transform import Rotation
from trimesh.visual.color import uv_to_color

from confmesh_ns import load_run, reconstruct
from confmesh_ns.demo.folder import save_scene
from confmesh_ns.demo.scene import mottle
from confmesh_ns.scene.camera import Camera

HEIGHT, WAVES = 0.004, 80
"""The bumps are a third of a training pixel high, and seven of them apart."""
PRINT_WAVES = 420
"""The stripes are 1.3 training pixels apart, and 5 of the photos' own."""


def relief(points):
    return HEIGHT * np.sin(WAVES * points[:, 0]) * np.sin(WAVES * points[:, 1])


def stripes(points):
    return np.sin(PRINT_WAVES * points[:, 1])


def trace(camera):
    directions = camera.rays(dtype=torch.float64).flatten(1).T.numpy() @ camera.rotation
    points = np.zeros_like(directions)
    for _ in range(5):
        points = camera.centre + directions * ((relief(points) - camera.centre[2]) / directions[:, 2])[:, None]
    return torch.tensor(directions), torch.tensor(points).float(), torch.ones(len(points), dtype=torch.bool)


def photograph(camera):
    points = trace(camera)[1]
    colours = mottle(points, (12, 40, 110, 280)) - 0.15 + 0.05 * torch.from_numpy(stripes(points.numpy()))[:, None]
    return colours.view(camera.height, camera.width, 3)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """With eight photos of 640×480, and a run that was trained on them at a quarter of that."""
    turns = [(180 + up, across, 0) for up in (-12, 12) for across in (-24, -8, 8, 24)]
    rotations = Rotation.from_euler("xyz", turns, degrees=True).as_matrix()
    cameras = [Camera(rotation, np.array([0, 0, 2.0]), 700, 700, 320, 240, 640, 480) for rotation in rotations]
    folder = tmp_path_factory.mktemp("relief")
    save_scene(folder / "scene", cameras, tracer=trace, shader=photograph)
    reconstruct(folder / "scene", folder / "mesh.obj", work_dir=folder, max_image_size=160, max_num_iterations=120)
    return folder


def exported(folder, name, **options):
    load_run(next(folder.rglob("config.yml"))).export(folder / name, **options)
    return folder / name


def samples(path):
    """Points in the middle of the mesh, and their greys."""
    mesh = trimesh.load_mesh(path, process=False)
    points, _, colours = trimesh.sample.sample_surface(mesh, 60_000, sample_color=True, seed=0)
    middle = (abs(points[:, :2]) < 0.5).all(axis=1)
    return points[middle], colours[middle, :3].mean(axis=1) / 255


def shape_error(path):
    """As a share of the error of a flat plate."""
    points = samples(path)[0]
    return np.std(points[:, 2] - relief(points)) / np.std(relief(points))


def print_contrast(path):
    """As a share of the true contrast."""
    points, greys = samples(path)
    return np.polyfit(stripes(points), greys, 1)[0] / 0.05


def test_the_default_mesh_has_the_relief_and_an_unrefined_one_does_not(folder):
    assert shape_error(folder / "mesh.obj") < 0.3
    assert shape_error(exported(folder, "unrefined.ply", refine_megapixels=0)) > 0.7


def test_the_default_texture_has_the_fine_print(folder):
    assert print_contrast(folder / "mesh.obj") > 0.75


def test_the_triangles_are_well_shaped(folder):
    mesh = trimesh.load_mesh(exported(folder, "whole.ply"), process=False)
    assert np.mean(mesh.face_angles.min(axis=1) < np.radians(10)) < 0.01
    assert np.mean(mesh.face_normals[:, 2] < 0) < 0.005


def test_decimation_keeps_the_relief(folder):
    light = exported(folder, "light.ply", target_num_faces=25_000)
    assert len(trimesh.load_mesh(folder / "mesh.obj").faces) > 50_000
    assert shape_error(light) < 0.45


def test_a_normal_map_has_the_relief_that_decimation_took(folder):
    path = exported(folder, "lit.glb", lit=True, target_num_faces=300)
    mesh = trimesh.load_mesh(path, process=False)
    points, faces = trimesh.sample.sample_surface(mesh, 20_000, seed=0)
    corners, flat = mesh.triangles[faces], mesh.visual.uv[mesh.faces[faces]]
    where = (trimesh.triangles.points_to_barycentric(corners, points)[..., None] * flat).sum(axis=1)
    local = uv_to_color(where, mesh.visual.material.normalTexture)[:, :3] / 127.5 - 1
    # As glTF has it, red runs to the image's right and green to its top.
    axes = np.linalg.pinv(flat[:, 1:] - flat[:, :1]) @ (corners[:, 1:] - corners[:, :1])
    tilts = (local[:, :2, None] * axes / np.linalg.norm(axes, axis=2, keepdims=True).clip(1e-9)).sum(axis=1)
    to_input = np.array(json.loads(path.with_suffix(".glb.json").read_text())["to_input"])
    points, tilts = trimesh.transform_points(points, to_input), tilts @ to_input[:3, :3].T
    middle = (abs(points[:, :2]) < 0.5).all(axis=1)
    for axis, step in enumerate(1e-4 * np.eye(3)[:2]):
        assert np.corrcoef(tilts[middle, axis], (relief(points) - relief(points + step))[middle])[0, 1] > 0.7


def test_a_run_without_its_photos_exports_and_says_what_is_lost(folder, capsys):
    shutil.move(folder / "scene", folder / "moved")
    try:
        path = exported(folder, "blind.obj")
    finally:
        shutil.move(folder / "moved", folder / "scene")
    assert "Pass the photos with --data" in capsys.readouterr().out
    assert abs(samples(path)[0][:, 2]).mean() < 2 * HEIGHT
    assert print_contrast(path) < 0.2
