"""The faces around each vertex.

Corner 3f + k is vertex k of face f. It also stands for the edge that leads from there to the face's next corner.
"""

from typing import NamedTuple

import numpy as np

from confmesh_ns.kernels.algebra import Vector, cross, dot, length, read_vector, subtract
from confmesh_ns.kernels.jit import Array, f32, maths, serial_kernel


class Fans(NamedTuple):
    """The faces and neighbours around each vertex."""

    starts: Array
    """[V + 1]: where each vertex's entries begin in the next two arrays."""
    corners: Array
    """[3F], grouped by vertex."""
    neighbours: Array
    """[3F]: the vertex that each of those corners leads to."""
    on_border: Array
    """[V], bool: the vertex ends an edge that does not have one face on each side."""

    @staticmethod
    def of(faces: np.ndarray, vertex_count: int) -> "Fans":
        return Fans(*_group_corners(faces, vertex_count))


@maths
def vertex_at(faces: Array, corner: int, step: int) -> int:
    """The vertex that is `step` corners further round the face."""
    return faces[corner // 3, (corner + step) % 3]


@maths
def find_edge(fans: Fans, a: int, b: int) -> int:
    """The corner that leads from vertex a to b, or −1 unless there is just one."""
    found, count = -1, 0
    for entry in range(fans.starts[a], fans.starts[a + 1]):
        if fans.neighbours[entry] == b:
            found, count = fans.corners[entry], count + 1
    return found if count == 1 else -1


@maths
def normal_of(a: Vector, b: Vector, c: Vector) -> Vector:
    """A triangle's normal, twice as long as its area."""
    return cross(subtract(b, a), subtract(c, a))


@maths
def squared_distance(a: Vector, b: Vector) -> float:
    return dot(subtract(a, b), subtract(a, b))


@maths
def shape_of(a: Vector, b: Vector, c: Vector) -> float:
    """1 for an equilateral triangle, and 0 for one with no area."""
    sides = squared_distance(a, b) + squared_distance(b, c) + squared_distance(c, a)
    return f32(12**0.5) * length(normal_of(a, b, c)) / (sides + f32(1e-30))


@maths
def read_triangle(vertices: Array, faces: Array, face: int) -> tuple[Vector, Vector, Vector]:
    a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
    return read_vector(vertices, a), read_vector(vertices, b), read_vector(vertices, c)


@serial_kernel
def _group_corners(faces: Array, count: int) -> tuple[Array, Array, Array, Array]:
    starts = np.zeros(count + 2, np.int32)
    for vertex in faces.flat:
        starts[vertex + 2] += 1
    for vertex in range(count):
        starts[vertex + 2] += starts[vertex + 1]
    corners, neighbours = np.empty(faces.size, np.int32), np.empty(faces.size, np.int32)
    # Round an inner vertex each neighbour comes once ahead and once behind, so their scrambled numbers cancel.
    balance = np.zeros(count, np.int64)
    for face in range(len(faces)):
        for k in range(3):
            vertex, ahead, behind = faces[face, k], faces[face, (k + 1) % 3], faces[face, (k + 2) % 3]
            corners[starts[vertex + 1]], neighbours[starts[vertex + 1]] = 3 * face + k, ahead
            starts[vertex + 1] += 1
            balance[vertex] += ahead * (ahead ^ 0x5BD1E995) - behind * (behind ^ 0x5BD1E995)
    return starts[:-1], corners, neighbours, balance != 0
