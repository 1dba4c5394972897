"""Choosing the few photos that see each face best."""

import torch
from torch import Tensor

from confmesh_ns.kernels.algebra import Vector, add, apply_transposed, dot, length, read_vector, scale
from confmesh_ns.kernels.depths import DepthTable, signed_distance
from confmesh_ns.kernels.elementwise import Elementwise
from confmesh_ns.kernels.jit import ONE, ZERO, Array, f32, maths
from confmesh_ns.kernels.view import View, read_view, to_camera
from confmesh_ns.kernels.visibility import Visibility, slots
from confmesh_ns.remeshing.fans import read_triangle

VIEWS = 10
"""For each face. More average out more noise, and take more time."""
_ALIKE = f32(0.993)
"""Of two views whose directions have a larger cosine, about 7°, only the better is kept. They would fix no depth."""
_GRAZING = f32(0.2)
"""The least cosine between a face's normal and a view of it. Less gives steep parts more views, and blurrier ones."""
_HIDDEN = f32(1.5)
"""A face is hidden in a view whose depth lies this many bands in front of it. More keeps views of rough parts, and some
that are blocked."""


def best_views(vertices: Tensor, faces: Tensor, normals: Tensor, depths: DepthTable, focals: Tensor) -> Tensor:
    """[F, VIEWS] indices of photos, or −1. `depths` say what hides what, and `focals` how sharp each photo is."""
    chosen = torch.full((len(faces), VIEWS), -1, dtype=torch.int32, device=faces.device)
    scores = vertices.new_zeros(len(faces), VIEWS, 4)
    centres = vertices[faces].mean(dim=1)
    tables = depths.views, depths.depths, depths.starts, *Visibility(centres, depths.views).tables
    _choose(len(faces), centres, faces, normals, *tables, focals, scores, chosen)
    return chosen


@maths
def _towards_camera(view: View, point: Vector) -> tuple[Vector, float]:
    """The unit direction from a point to the camera, in the world, and the point's depth."""
    local = to_camera(view, point)
    return scale(apply_transposed(view.rotation, local), -ONE / length(local)), local[2]


@Elementwise
def _choose(
    n: int,
    centres: Array,
    faces: Array,
    normals: Array,
    views: Array,
    depths: Array,
    starts: Array,
    order: Array,
    bounds: Array,
    seen_from: Array,
    focals: Array,
    scores: Array,
    chosen: Array,
) -> None:
    """A row of `scores` holds a chosen view's direction, and then how many pixels it has along the surface."""
    i, (first, end) = order[n], slots(bounds, n)
    point = read_vector(centres, i)
    a, b, c = read_triangle(normals, faces, i)
    normal = scale(add(add(a, b), c), f32(1 / 3))
    worst = ZERO
    for entry in range(first, end):
        k = seen_from[entry]
        view = read_view(views, k)
        direction, depth = _towards_camera(view, point)
        facing = dot(direction, normal)
        score = facing * focals[k] / depth
        if not (facing > _GRAZING and score > worst):
            continue
        if not signed_distance(view, depths, starts[k], point)[0] > -_HIDDEN:
            continue
        rival, likeness = 0, _ALIKE
        for slot in range(1, chosen.shape[1]):
            rival = slot if scores[i, slot, 3] < scores[i, rival, 3] else rival
        for slot in range(chosen.shape[1]):
            cosine = dot(direction, read_vector(scores[i], slot))
            if cosine > likeness:
                rival, likeness = slot, cosine
        if score > scores[i, rival, 3]:
            chosen[i, rival], worst = k, score
            scores[i, rival, 0], scores[i, rival, 1], scores[i, rival, 2] = direction
            scores[i, rival, 3] = score
            for slot in range(chosen.shape[1]):
                worst = min(worst, scores[i, slot, 3])
