import numpy as np
import pytest
import trimesh

from confmesh_ns.meshing import Mesh
from confmesh_ns.meshing.slits import without_slits
from confmesh_ns.refinement.refine import evened
from confmesh_ns.remeshing.decimate import decimated
from confmesh_ns.remeshing.draft import Draft


def as_draft(shape, footprint, pinned=None):
    mesh = Mesh(shape.vertices, shape.faces, shape.vertices, shape.vertices, shape.vertices[:, 0])
    return Draft.of(mesh, np.full(len(shape.vertices), footprint), pinned)


def as_shape(draft):
    return trimesh.Trimesh(draft.vertices, draft.faces, process=False)


def ragged_ball(seed):
    points = np.random.default_rng(seed).normal(size=(4000, 3))
    return trimesh.convex.convex_hull(points / np.linalg.norm(points, axis=1, keepdims=True))


def sliver_share(shape):
    return np.mean(shape.face_angles.min(axis=1) < np.radians(15))


@pytest.mark.parametrize("seed", range(3))
def test_evening_removes_slivers_and_keeps_the_solid(seed):
    even = as_shape(evened(as_draft(ball := ragged_ball(seed), 0.015)))
    assert sliver_share(even) < 0.01 < 0.1 < sliver_share(ball)
    assert even.is_volume
    assert even.euler_number == 2
    assert np.linalg.norm(even.vertices, axis=1) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("change", [evened, lambda draft: decimated(draft, 2500)])
def test_pinned_vertices_stay(change):
    ball = ragged_ball(0)
    pinned = abs(ball.vertices[:, 2]) < 0.05
    kept = {tuple(vertex) for vertex in change(as_draft(ball, 0.015, pinned)).vertices}
    assert {tuple(vertex) for vertex in ball.vertices[pinned].astype(np.float32)} <= kept


def test_decimation_keeps_creases():
    box = trimesh.creation.box().subdivide().subdivide().subdivide().subdivide()
    light = as_shape(decimated(as_draft(box, 0.01), 100, closed=True))
    assert len(light.faces) <= 100
    assert light.is_volume
    assert light.volume == pytest.approx(1, abs=0.002)


def test_a_slit_is_closed_and_a_wide_gap_is_not():
    ball = trimesh.creation.icosphere(5)
    heights = ball.triangles_center[:, 2]
    slit, gap = abs(heights) < 0.03, heights > 0.8
    kept = without_slits(ball.vertices, ball.faces, np.full(len(ball.vertices), 0.02), ~slit & ~gap)
    assert kept[~gap].all()
    assert not kept[heights > 0.85].any()
