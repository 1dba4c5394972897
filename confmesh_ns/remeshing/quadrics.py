"""Garland and Heckbert's quadrics: the summed squared distance from a point to the planes that a vertex stands for.

A row holds xx, xy, xz, yy, yz, zz, x, y, z and 1 of the planes' equations, weighted by area. Areas and distances are
in pixel footprints. It is float64, because the terms nearly cancel.
"""

import numpy as np

from confmesh_ns.kernels.algebra import Vector, add, add_scaled, apply, cross, dot, length, scale, subtract
from confmesh_ns.kernels.jit import Array, maths, serial_kernel
from confmesh_ns.remeshing.fans import Fans, find_edge, normal_of, read_triangle

_CENTRING = 0.003
"""The pull towards an edge's middle. Less follows creases more closely, and lets vertices drift on flat parts."""


@serial_kernel
def vertex_quadrics(vertices: Array, faces: Array, footprints: Array, fans: Fans) -> Array:
    """[V, 10]. An edge on the border adds an upright plane, which keeps the outline."""
    quadrics = np.zeros((len(vertices), 10))
    for face in range(len(faces)):
        points = read_triangle(vertices, faces, face)
        normal = scale(normal_of(*points), 1.0)
        for k in range(3):
            a, b = faces[face, k], faces[face, (k + 1) % 3]
            unit = (1.0 / footprints[a]) ** 4
            _add_plane(quadrics, a, normal, points[k], unit * length(normal) / 6)
            if fans.on_border[a] and fans.on_border[b] and find_edge(fans, b, a) < 0:
                edge = subtract(points[(k + 1) % 3], points[k])
                for end in (a, b):
                    _add_plane(quadrics, end, cross(edge, normal), points[k], unit * dot(edge, edge) / 12)
    return quadrics


@maths
def _add_plane(q: Array, i: int, normal: Vector, point: Vector, weight: float) -> None:
    x, y, z = scale(normal, 1 / (length(normal) + 1e-100))
    w = -dot((x, y, z), point)
    for column, term in enumerate((x * x, x * y, x * z, y * y, y * z, z * z, x * w, y * w, z * w, w * w)):
        q[i, column] += weight * term


@maths
def _joined(q: Array, a: int, b: int) -> tuple[tuple[Vector, Vector, Vector], Vector, float]:
    xy, xz, yz = q[a, 1] + q[b, 1], q[a, 2] + q[b, 2], q[a, 4] + q[b, 4]
    matrix = (q[a, 0] + q[b, 0], xy, xz), (xy, q[a, 3] + q[b, 3], yz), (xz, yz, q[a, 5] + q[b, 5])
    return matrix, (q[a, 6] + q[b, 6], q[a, 7] + q[b, 7], q[a, 8] + q[b, 8]), q[a, 9] + q[b, 9]


@maths
def total_weight(q: Array, a: int, b: int) -> float:
    """Dividing an error by this gives a mean squared distance, in the scene's units."""
    matrix = _joined(q, a, b)[0]
    return matrix[0][0] + matrix[1][1] + matrix[2][2] + 1e-30


@maths
def error_at(q: Array, a: int, b: int, point: Vector) -> float:
    matrix, linear, constant = _joined(q, a, b)
    return max(dot(add_scaled(apply(matrix, point), linear, 2.0), point) + constant, 0.0)


@maths
def best_point(q: Array, a: int, b: int, middle: Vector) -> Vector:
    """Where vertices a and b would merge with the least error."""
    matrix, linear, _ = _joined(q, a, b)
    pull = _CENTRING * total_weight(q, a, b)
    x, y, z = add(matrix[0], (pull, 0.0, 0.0)), add(matrix[1], (0.0, pull, 0.0)), add(matrix[2], (0.0, 0.0, pull))
    adjugate = cross(y, z), cross(z, x), cross(x, y)
    return add_scaled(middle, apply(adjugate, add(apply(matrix, middle), linear)), -1 / dot(x, adjugate[0]))
