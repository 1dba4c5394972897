"""How far the shape at each vertex can be trusted. It is what users get as a mesh's confidence."""

import numpy as np
from torch import Tensor

from confmesh_ns.kernels.algebra import add_scaled, apply_transposed, dot, length, read_vector
from confmesh_ns.kernels.depths import DepthTable, signed_distance
from confmesh_ns.kernels.elementwise import Elementwise
from confmesh_ns.kernels.jit import ONE, ZERO, Array
from confmesh_ns.kernels.view import read_view, to_camera
from confmesh_ns.kernels.visibility import Visibility, slots
from confmesh_ns.meshing.mesh import face_areas, neighbour_means, vertex_sums
from confmesh_ns.renderer.rendering import MAX_CONFIDENCE, MIN_CONFIDENCE

_SCALE, _ON_PARALLAX, _ON_MATTENESS, _ON_DISORDER = 2, 0.2, 0.7, 6
"""From a logistic regression on which surface is right, in scenes whose true shape is known."""
_RINGS = 6
"""The evidence is averaged over about so many rings of neighbours, so that borders drawn by it are clean."""


def shape_trust(
    vertices: np.ndarray, faces: np.ndarray, parallax: np.ndarray, matteness: np.ndarray, scatter: np.ndarray
) -> np.ndarray:
    """[V], where 1 or more is well supported. `scatter` is how far the Gaussians' normals disagree, in 0..1."""
    areas = face_areas(vertices.astype(float), faces)
    sums = vertex_sums(np.column_stack([areas, np.linalg.norm(areas, axis=1)]), faces, len(vertices))
    crumpling = 1 - np.linalg.norm(sums[:, :3], axis=1) / (sums[:, 3] + 1e-30)
    evidence = _ON_PARALLAX * np.log(parallax.clip(1e-5)) + _ON_MATTENESS * np.log(matteness.clip(1e-3))
    evidence = neighbour_means(evidence - _ON_DISORDER * (scatter + crumpling), faces, _RINGS)
    return (_SCALE * np.exp(evidence)).clip(MIN_CONFIDENCE, MAX_CONFIDENCE).astype(np.float32)


def parallax_at(points: Tensor, depths: DepthTable) -> Tensor:
    """[n]: how well the views that see a surface at each point fix its depth. It is the scatter of their directions."""
    parallax, index = points.new_empty(len(points)), Visibility(points, depths.views)
    _scatter(len(points), points.contiguous(), depths.views, depths.depths, depths.starts, *index.tables, parallax)
    return parallax


@Elementwise
def _scatter(
    n: int,
    points: Array,
    views: Array,
    depths: Array,
    starts: Array,
    order: Array,
    bounds: Array,
    seen_from: Array,
    parallax: Array,
) -> None:
    point, count, directions = read_vector(points, order[n]), ZERO, (ZERO, ZERO, ZERO)
    first, end = slots(bounds, n)
    for slot in range(first, end):
        k = seen_from[slot]
        view = read_view(views, k)
        if abs(signed_distance(view, depths, starts[k], point)[0]) < ONE:
            ray = apply_transposed(view.rotation, to_camera(view, point))
            count, directions = count + ONE, add_scaled(directions, ray, ONE / length(ray))
    parallax[order[n]] = count - dot(directions, directions) / max(count, ONE)
