"""Swapping the diagonal of two faces, where that gives them a better shape."""

import numpy as np

from confmesh_ns.kernels.algebra import add, cross, dot, length, read_vector, subtract, write_row
from confmesh_ns.kernels.jit import Array, f32, serial_kernel
from confmesh_ns.remeshing.draft import Draft
from confmesh_ns.remeshing.fans import Fans, find_edge, normal_of, read_triangle, shape_of, vertex_at

_GOOD_SHAPE = 0.8
"""Faces that are this close to equilateral are not looked at."""


def flip_edges(draft: Draft, tolerance: float) -> Draft:
    """One round of flips, none of which moves the surface by more than `tolerance` footprints."""
    faces = draft.faces.copy()
    _flip(draft.vertices, faces, tolerance * draft.footprints, draft.pinned, Fans.of(faces, len(draft.vertices)))
    return draft._replace(faces=faces)


@serial_kernel
def _flip(vertices: Array, faces: Array, tolerances: Array, pinned: Array, fans: Fans) -> None:
    # The fans go stale, so a face flips once in a round, and a vertex gains one edge.
    flipped, joined = np.zeros(len(faces), np.bool_), np.zeros(len(vertices), np.bool_)
    for face in range(len(faces)):
        shape = shape_of(*read_triangle(vertices, faces, face))
        for k in range(3 if shape < _GOOD_SHAPE else 0):
            a, b, c = faces[face, k], faces[face, k - 2], faces[face, k - 1]
            twin = find_edge(fans, b, a)
            if twin < 0 or flipped[face] or flipped[twin // 3]:
                continue
            d = vertex_at(faces, twin, 2)
            if c == d or (joined[c] and joined[d]) or (pinned[a] and pinned[b]) or (pinned[c] and pinned[d]):
                continue
            p, q, r = read_vector(vertices, a), read_vector(vertices, b), read_vector(vertices, c)
            s = read_vector(vertices, d)
            if min(shape_of(p, s, r), shape_of(q, r, s)) < f32(1.05) * min(shape, shape_of(q, p, s)) + f32(1e-4):
                continue
            first, second, across = normal_of(p, s, r), normal_of(q, r, s), cross(subtract(q, p), subtract(r, s))
            folds = dot(first, second) <= 0 or dot(add(first, second), across) <= 0
            if folds or abs(dot(across, subtract(r, p))) > tolerances[a] * length(across):
                continue
            if find_edge(fans, c, d) < 0 and find_edge(fans, d, c) < 0:
                write_row(faces, face, (a, d, c))
                write_row(faces, twin // 3, (b, c, d))
                flipped[face] = flipped[twin // 3] = joined[c] = joined[d] = True
