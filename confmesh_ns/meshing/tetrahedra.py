"""Marching tetrahedra."""

from collections.abc import Callable

import torch
from scipy.spatial import Delaunay
from torch import Tensor

# With a tetrahedron's solid corners first, by their count: each triangle's three (solid, empty) edges.
_TRIANGLES = {
    1: [[(0, 1), (0, 2), (0, 3)]],
    2: [[(0, 2), (0, 3), (1, 3)], [(0, 2), (1, 3), (1, 2)]],
    3: [[(0, 3), (1, 3), (2, 3)]],
}


def triangulate(points: Tensor) -> Tensor:
    return torch.from_numpy(Delaunay(points.cpu().numpy()).simplices).to(points.device)


def march(points: Tensor, empty: Tensor, tetrahedra: Tensor) -> tuple[Tensor, Tensor]:
    """The [V, 2] edges, solid end first, that each hold a vertex, and the faces between them, facing the empty side."""
    solid_counts = 4 - empty[tetrahedra].sum(dim=1)
    keys = []
    for count, triangles in _TRIANGLES.items():
        corners = tetrahedra[solid_counts == count].long()
        corners = corners.gather(1, empty[corners].byte().argsort(dim=1, stable=True))
        spans = points[corners[:, 1:]].double() - points[corners[:, :1]].double()
        mirrored = (torch.linalg.cross(spans[:, 0], spans[:, 1]) * spans[:, 2]).sum(dim=1) < 0
        ends = corners[:, torch.tensor(triangles, device=points.device)]
        key = ends[..., 0] * len(points) + ends[..., 1]
        keys.append(key.flip(2).where(mirrored[:, None, None], key).flatten(0, 1))
    edges, faces = torch.cat(keys).unique(return_inverse=True)
    return torch.stack([edges // len(points), edges % len(points)], dim=1), faces


def bisect(solid: Tensor, empty: Tensor, is_empty: Callable[[Tensor], Tensor]) -> tuple[Tensor, Tensor]:
    """Halves each edge, keeping the half that the surface crosses."""
    middle = (solid + empty) / 2
    clear = is_empty(middle)[:, None]
    return solid.where(clear, middle), middle.where(clear, empty)
