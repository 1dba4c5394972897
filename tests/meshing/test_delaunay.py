import numpy as np
import pytest
import torch
from scipy.spatial import ConvexHull, Delaunay

from confmesh_ns.meshing.delaunay import triangulate


def volumes(points, tetrahedra):
    corners = points.double()[tetrahedra]
    return torch.linalg.det(corners[:, 1:] - corners[:, :1]) / 6


@pytest.mark.parametrize("seed", range(3))
def test_the_tetrahedra_are_qhulls_away_from_the_hull(seed):
    points = torch.randn(3000, 3, generator=torch.Generator().manual_seed(seed))
    rim = set(ConvexHull(points).vertices)
    ours, theirs = (
        {frozenset(row) for row in rows.tolist() if not rim & set(row)}
        for rows in (triangulate(points), Delaunay(points).simplices)
    )
    assert len(ours ^ theirs) < 1e-3 * len(theirs)


def test_a_lattice_given_twice_is_filled_once():
    lattice = torch.cartesian_prod(*[torch.arange(9.0)] * 3)
    points = torch.cat([lattice, lattice])
    sizes = volumes(points, triangulate(points))
    assert sizes.min() > -1e-9
    assert sizes.sum() == pytest.approx(8**3)


def test_detail_and_distance_of_very_different_scales_are_all_placed():
    generator = torch.Generator().manual_seed(0)
    points = torch.randn(20_000, 3, generator=generator) * 10 ** (5 * torch.rand(20_000, 1, generator=generator) - 3)
    assert len(np.unique(triangulate(points))) == len(points)
