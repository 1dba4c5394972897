import json
import sys

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from confmesh_ns.capture import Frame
from confmesh_ns.cli import main
from confmesh_ns.demo.folder import save_scene
from confmesh_ns.demo.scene import orbit


@pytest.fixture
def evaluate(tmp_path, monkeypatch):
    def run(*arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", ["confmesh", "evaluate", *map(str, arguments)])
        main()
        return json.loads((tmp_path / "evaluation/scores.json").read_text())

    return run


def sheet(x0, x1, z):
    return trimesh.Trimesh([[x0, 0, z], [x1, 0, z], [x1, 1, z], [x0, 1, z]], [[0, 1, 2], [0, 2, 3]])


@pytest.mark.parametrize("truth", ["mesh.obj", "cloud.ply"])
def test_known_shares_and_distances(evaluate, tmp_path, truth):
    """The mesh covers half of the truth, and has a third as much again 1 above it."""
    (sheet(0, 0.5, 0.01) + sheet(0, 0.5 / 3, 1)).export(tmp_path / "ours.ply")
    sheet(0, 1, 0).export(tmp_path / "mesh.obj")
    trimesh.PointCloud(sheet(0, 1, 0).sample(100_000)).export(tmp_path / "cloud.ply")
    scores = evaluate("ours.ply", truth, "--threshold", 0.02)
    expected = {"threshold": 0.02, "precision": 0.75, "recall": 0.517, "f1": 0.612, "chamfer": (0.2575 + 0.13) / 2}
    assert scores == pytest.approx(expected, abs=0.015)
    assert (tmp_path / "evaluation/curve.png").is_file()
    errors = trimesh.load(tmp_path / "evaluation/precision.ply")
    assert (
        errors.colors[errors.vertices[:, 2] > 0.5, :3].max() < 20 < errors.colors[errors.vertices[:, 2] < 0.5, 0].min()
    )
    assert evaluate("ours.ply", truth, "--threshold", 0.02, "--ignore-beyond", 0.5)["precision"] > 0.999


@pytest.mark.parametrize("content, cause", [(None, "does not exist"), (b"not a mesh", "cannot be read")])
def test_a_bad_file_is_named(evaluate, tmp_path, content, cause):
    if content:
        (tmp_path / "a.ply").write_bytes(content)
    with pytest.raises(SystemExit, match=f"a.ply {cause}"):
        evaluate("a.ply", "a.ply")


def test_tanks_and_temples_aligns_crops_and_uses_the_scenes_threshold(evaluate, tmp_path):
    rng, cameras = np.random.default_rng(0), orbit(12, 16)
    ours, reference = (Frame(Rotation.random(random_state=rng).as_matrix(), rng.normal(size=3), s) for s in (0.4, 3))
    shape = trimesh.creation.box((0.3, 0.2, 0.15))
    (tmp_path / "Barn").mkdir()
    trimesh.PointCloud(shape.sample(100_000)).export(tmp_path / "Barn/Barn.ply")
    polygon = [[-0.4, -0.4, 0], [0.4, -0.4, 0], [0.4, 0.4, 0], [-0.4, 0.4, 0]]
    volume = {"class_name": "SelectionPolygonVolume", "version_major": 1, "version_minor": 0, "orthogonal_axis": "Z"}
    volume |= {"axis_min": -0.4, "axis_max": 0.4, "bounding_polygon": polygon}
    (tmp_path / "Barn/Barn.json").write_text(json.dumps(volume))
    to_truth = np.vstack([np.column_stack([reference.rotation.T / reference.scale, reference.origin]), [0, 0, 0, 1]])
    np.savetxt(tmp_path / "Barn/Barn_trans.txt", to_truth)
    with (tmp_path / "Barn/Barn_COLMAP_SfM.log").open("w") as log:
        for index, camera in enumerate(map(reference.camera_from_input, cameras)):
            pose = np.vstack([np.column_stack([camera.rotation.T, camera.centre + 5 * (index == 3)]), [0, 0, 0, 1]])
            np.savetxt(log, pose, header=f"{index} {index} 0", comments="")
    save_scene(tmp_path / "capture", cameras, ours)
    (tmp_path / "capture/images/006.jpg").unlink()

    # Two thresholds off, which only ICP can mend, and with clutter outside the crop volume.
    shape = shape.subdivide_to_size(0.006)
    mesh = shape.copy().apply_translation((0.015, -0.015, 0.01)) + shape.copy().apply_translation((0.7, 0, 0))
    trimesh.Trimesh(ours.from_input(mesh.vertices), mesh.faces).export(tmp_path / "mesh.ply")
    scores = evaluate("mesh.ply", "Barn", "--poses", "capture")
    assert scores["threshold"] == 0.01
    assert scores["f1"] > 0.99

    # Only vertices count, as in the data set's own toolbox, so the same shape with fewer of them recalls less.
    coarse = trimesh.creation.box((0.3, 0.2, 0.15)).subdivide_to_size(0.1)
    trimesh.Trimesh(ours.from_input(coarse.vertices), coarse.faces).export(tmp_path / "mesh.ply")
    assert evaluate("mesh.ply", "Barn", "--poses", "capture")["recall"] < 0.5
