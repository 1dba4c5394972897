"""Marching tetrahedra."""

import itertools
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

# With a tetrahedron's solid corners first, by their count: each triangle's three (solid, empty) edges.
_TRIANGLES = {
    1: [[(0, 1), (0, 2), (0, 3)]],
    2: [[(0, 2), (0, 3), (1, 3)], [(0, 2), (1, 3), (1, 2)]],
    3: [[(0, 3), (1, 3), (2, 3)]],
}
_CHUNK = 2_000_000


def march(empty: Tensor, tetrahedra: Tensor) -> tuple[Tensor, Tensor]:
    """The [V, 2] edges, solid end first, that each hold a vertex, and the faces between them, facing the empty side.

    The tetrahedra must be right-handed.
    """
    keys, bits = [], torch.tensor([1, 2, 4, 8], dtype=torch.uint8, device=empty.device)
    for chunk in tetrahedra.split(_CHUNK):
        cases = (empty[chunk] * bits).sum(dim=1, dtype=torch.uint8)
        for case in range(1, 15):
            ends = chunk[cases == case].long()[:, _triangles(case).to(empty.device)]
            keys.append((ends[..., 0] * len(empty) + ends[..., 1]).flatten(0, 1))
    edges, faces = np.unique(torch.cat(keys).numpy(force=True), return_inverse=True)
    edges = np.column_stack(np.divmod(edges, len(empty)))
    return torch.from_numpy(edges).to(empty.device), torch.from_numpy(faces).view(-1, 3).to(empty.device)


def _triangles(case: int) -> Tensor:
    """For the tetrahedra whose empty corners are the bits of `case`."""
    order = sorted(range(4), key=lambda corner: case >> corner & 1)
    triangles = torch.tensor(order)[torch.tensor(_TRIANGLES[4 - case.bit_count()])]
    mirrored = sum(a > b for a, b in itertools.combinations(order, 2)) % 2
    return triangles.flip(1) if mirrored else triangles


def bisect(solid: Tensor, empty: Tensor, is_empty: Callable[[Tensor], Tensor]) -> tuple[Tensor, Tensor]:
    """Halves each edge, keeping the half that the surface crosses."""
    middle = (solid + empty) / 2
    clear = is_empty(middle)[:, None]
    return solid.where(clear, middle), middle.where(clear, empty)
