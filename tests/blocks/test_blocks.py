import json
import subprocess
import time
from contextlib import suppress

import numpy as np
import psutil
import pytest
import torch
import trimesh

from confmesh_ns import reconstruct
from confmesh_ns.blocks import run as driver
from confmesh_ns.blocks.cluster import Cluster
from confmesh_ns.blocks.exposure import block_gains
from confmesh_ns.blocks.partition import partition
from confmesh_ns.blocks.piece import Piece, weld
from confmesh_ns.demo.folder import save_scene
from confmesh_ns.meshing import Mesh
from confmesh_ns.meshing.mesh import face_areas, renumber
from confmesh_ns.patches.ray_privacy import privately
from confmesh_ns.system.errors import InputError
from tests.benchmarks.commands import command_line
from tests.benchmarks.survey import flight, height, photograph, trace


@pytest.mark.parametrize("count", [1, 3, 8])
def test_cells_fill_space_once_and_get_the_photos_that_see_them(count):
    cameras = flight(600, 16)
    points = torch.cat([trace(camera.resized(3, 2))[1] for camera in cameras]).numpy()
    blocks = partition(cameras, points, count)
    anywhere = np.concatenate([points, np.random.default_rng(0).normal(0, 100, (1000, 3))])
    assert (sum(cell.holds(anywhere).astype(int) for cell, _ in blocks) == 1).all()
    for cell, photos in blocks:
        assert set(np.flatnonzero(cell.holds(np.array([camera.centre for camera in cameras])))) <= set(photos)
        assert len(photos) < 2.2 * len(cameras) / count
    with pytest.raises(InputError, match="sparse points"):
        partition(cameras, points[:0], count)


def test_gains_undo_each_blocks_own_average_exposure():
    true = np.linspace(-1, 1, 50)[:, None] * (1, 0.5, -0.2)
    spans = [np.arange(first, first + 14) for first in range(0, 37, 9)]
    gains = block_gains([span[:, None] for span in spans], [true[span] - true[span].mean(axis=0) for span in spans])
    np.testing.assert_allclose(np.log(gains), [-true[span].mean(axis=0) for span in spans], atol=1e-4)


def test_pieces_that_are_decimated_apart_still_weld_shut():
    ball, pieces = trimesh.creation.icosphere(5, 3), []
    whole = Mesh(ball.vertices.astype("f4"), ball.faces, ball.vertices, ball.vertices, ball.vertices[:, 0])
    halves = [ball.faces[side] for side in (ball.triangles_center[:, 0] > 0.3, ball.triangles_center[:, 0] <= 0.3)]
    for half in halves:
        used, faces = renumber(half, len(ball.vertices))
        seam = np.where(np.isin(used, np.intersect1d(*halves)), used, -1)[:, None].repeat(2, axis=1)
        pieces.append(Piece(whole.rebuilt(used, faces), seam).decimated(1000, np.ones(len(used))))
    mesh = weld(pieces)
    assert len(mesh.faces) <= 2000
    welded = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)
    assert not (np.bincount(welded.edges_unique_inverse) % 2).any()
    assert welded.volume == pytest.approx(ball.volume, rel=0.02)


@pytest.fixture
def two_nodes():
    with privately():
        from ray import cluster_utils

        cluster = cluster_utils.Cluster(initialize_head=True, head_node_args={"include_dashboard": False})
        cluster.add_node()
        yield cluster
        cluster.shutdown()


def workers_in_a_block():
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if process.cmdline()[:1] == ["ray::_work"]:
                yield process


def test_two_nodes_give_one_seamless_mesh_though_a_worker_is_killed(two_nodes, tmp_path, monkeypatch):
    save_scene(
        tmp_path / "survey", [c for k, c in enumerate(flight(100, 96)) if k % 10 < 4], tracer=trace, shader=photograph
    )
    command = "confmesh", "reconstruct", "survey", "--blocks", 2, "--ray-address", two_nodes.address, "--preset", "fast"
    command += "--tiles", "--format", "glb", "--target-num-faces", 4000
    with subprocess.Popen(command_line(*command), cwd=tmp_path) as run:
        while len(list(tmp_path.glob("outputs/survey/blocks/*/*/*/run/nerfstudio_models"))) < 2:
            assert run.poll() is None
            time.sleep(0.05)
        assert len(list(tmp_path.glob("outputs/**/pivots-*"))) < 2
        next(workers_in_a_block()).kill()
    assert run.returncode == 0

    whole, *tiles = (
        trimesh.load_mesh(tmp_path / f"{name}.glb") for name in ("mesh", "mesh_tiles/block_000", "mesh_tiles/block_001")
    )
    for part in (whole, *tiles):
        assert np.median(part.visual.to_color().vertex_colors[:, :3]) == pytest.approx(255 * 0.95 * 0.7**2, abs=10)
    mesh = trimesh.Trimesh(whole.vertices, whole.faces).apply_transform(
        json.loads((tmp_path / "mesh.glb.json").read_text())["to_input"]
    )
    vertices = torch.tensor(mesh.vertices)
    inner = ((mesh.vertices[:, :2] > (0, 0)) & (mesh.vertices[:, :2] < (6.3, 2.1))).all(axis=1)
    assert (height(vertices) - vertices[:, 2])[inner].abs().quantile(0.99) < 0.03
    edges, uses = np.unique(np.sort(trimesh.geometry.faces_to_edges(mesh.faces), axis=1), axis=0, return_counts=True)
    assert set(uses[inner[edges].all(axis=1)]) <= {2, 4}
    # Seen from above it covers the ground once, so there is no second sheet.
    assert abs(face_areas(mesh.vertices, mesh.faces[inner[mesh.faces[:, 0]]])[:, 2]).sum() == pytest.approx(
        6.3 * 2.1, rel=0.03
    )

    asked = []
    monkeypatch.setattr(Cluster, "run", lambda _, description, calls, *progress: asked.extend(calls))
    monkeypatch.setattr(driver, "export", lambda source, settings, path: (source.refined_mesh(settings), source.report))
    options = {"preset": "fast", "target_num_faces": 4000, "blocks": 2, "ray_address": two_nodes.address}
    again = reconstruct(tmp_path / "survey", tmp_path / "again.glb", work_dir=tmp_path / "outputs", **options)
    assert asked == []
    assert again.report.photos_used == 40
