import pytest
import torch
import trimesh

from confmesh_ns.meshing.delaunay import triangulate
from confmesh_ns.meshing.tetrahedra import bisect, march


@pytest.mark.parametrize("seed", range(3))
def test_a_ball_comes_out_closed_round_and_facing_outward(seed):
    def is_empty(points):
        return points.norm(dim=1) > 0.7

    points = 2 * torch.rand(4000, 3, generator=torch.Generator().manual_seed(seed)) - 1
    edges, faces = march(is_empty(points), triangulate(points))
    solid, empty = points[edges].unbind(dim=1)
    for _ in range(8):
        solid, empty = bisect(solid, empty, is_empty)
    mesh = trimesh.Trimesh((solid + empty) / 2, faces, process=False)
    assert mesh.is_watertight
    assert mesh.is_winding_consistent
    assert mesh.volume == pytest.approx(4 / 3 * torch.pi * 0.7**3, rel=0.03)
    assert (solid.norm(dim=1) - 0.7).abs().max() < 0.003
