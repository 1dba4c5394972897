"""Delaunay tetrahedra by Bowyer and Watson's insertion. Qhull gives the same ones, and takes several times as long."""

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from confmesh_ns.kernels.algebra import cross, dot, read_vector, subtract
from confmesh_ns.kernels.jit import Array, maths, serial_kernel
from confmesh_ns.system.progress import progress_bar

_LARGEST_CAVITY = 4096
_BATCH = 50_000
_HULL = 100 * np.array([[1, 1, 1], [1, -1, -1], [-1, -1, 1], [-1, 1, -1]])
"""A first tetrahedron far around all the points, in units of their extent."""
_USED, _SPARE, _LATEST = range(3)


def triangulate(pivots: Tensor) -> Tensor:
    """The [T, 4] corners of right-handed tetrahedra between [n, 3] pivots.

    A point that cannot be placed, such as a second copy of one, is left out.
    """
    points = pivots.numpy(force=True)
    # In rounds of doubling size that each sweep through space, so that both walks and cavities are short.
    order = KDTree(points, leafsize=8).indices
    order = order[np.argsort(-np.random.default_rng(0).geometric(0.75, len(order)), kind="stable")]
    hull = points.mean(axis=0) + _HULL * max(np.ptp(points, axis=0).max(), 1e-9)
    placed, count = np.concatenate([_shaken(points[order]), hull]), len(points)

    # A row holds a tetrahedron's corners, the neighbour opposite each, and the last point that visited it.
    table = np.full((7 * count + 4 * _LARGEST_CAVITY, 9), -1, np.int32)
    table[0, :4] = count + np.arange(4)
    state, done = np.array([1, -1, 0]), 0
    with progress_bar("Triangulating", count) as report:
        while done < count:
            if state[_USED] + 2 * _LARGEST_CAVITY > len(table):
                table = np.concatenate([table, np.full((len(table) // 4, 9), -1, np.int32)])
            done = _insert(placed, done, min(done + _BATCH, count), table, state)
            report(done)
    corners = table[: state[_USED], :4]
    corners = corners[(corners[:, 0] >= 0) & (corners < count).all(axis=1)]
    return torch.from_numpy(order.astype(np.int32)[corners]).to(pivots.device)


def _shaken(points: np.ndarray) -> np.ndarray:
    """The points moved by less than float32 resolves, to break ties. A point always moves alike, so blocks agree."""
    mixers = np.random.default_rng(0).integers(2**63, size=(3, 3), dtype=np.uint64)
    bits = np.ascontiguousarray(points, np.float32).view(np.uint32) @ mixers
    bits = (bits ^ bits >> np.uint64(29)) * (mixers[0] | np.uint64(1))
    return points + (bits / 2.0**64 - 0.5) * 1e-7 * (1 + abs(points).max(axis=1, keepdims=True))


@serial_kernel
def _insert(points: Array, first: int, end: int, table: Array, state: Array) -> int:
    """Inserts points until `end`, or until the table is nearly full, and returns the next."""
    cavity, walls = np.empty(_LARGEST_CAVITY + 4, np.int32), np.empty((2 * _LARGEST_CAVITY + 16, 7), np.int32)
    edges = np.full((32 * _LARGEST_CAVITY, 3), -1, np.int64)
    for point in range(first, end):
        if state[_USED] + 2 * _LARGEST_CAVITY > len(table):
            return point
        cavity[0] = _locate(points, table, state[_LATEST], point)
        size, count = _dig(points, table, point, cavity, walls)
        if count:
            for tetrahedron in cavity[:size]:  # Spare rows are chained through their second entry.
                table[tetrahedron, 0], table[tetrahedron, 1], state[_SPARE] = -1, state[_SPARE], tetrahedron
            _fill(table, state, point, walls, count, edges)
    return end


@maths
def _locate(points: Array, table: Array, tetrahedron: int, point: int) -> int:
    """Walks through any face that has the point on its other side."""
    for step in range(len(table)):
        for turn in range(4):
            k = (turn + step) & 3
            if _volume_with(points, table, tetrahedron, k, point) < 0:
                tetrahedron = table[tetrahedron, 4 + k]
                break
        else:
            break
    return tetrahedron


@maths
def _dig(points: Array, table: Array, point: int, cavity: Array, walls: Array) -> tuple[int, int]:
    """Lists the tetrahedra whose spheres hold the point, and their outer faces. No faces means that it failed.

    A wall is its new tetrahedron's corners, the point's place among them, the neighbour beyond, and the face of that.
    """
    size, count, visited = 1, 0, 0
    table[cavity[0], 8] = 2 * point
    while visited < size:
        inner = cavity[visited]
        visited += 1
        for k in range(4):
            outer = table[inner, 4 + k]
            if outer >= 0 and table[outer, 8] >> 1 != point:
                table[outer, 8] = 2 * point + 1
                if _sphere_holds(points, table, outer, point):
                    table[outer, 8], cavity[size] = 2 * point, outer
                    size += 1
            if outer < 0 or table[outer, 8] & 1:
                # Rounding can leave a wall that faces away, and filling that would fold the mesh.
                if not _volume_with(points, table, inner, k, point) > 0:
                    return 0, 0
                for corner in range(4):
                    walls[count, corner] = table[inner, corner]
                    if outer >= 0 and table[outer, 4 + corner] == inner:
                        walls[count, 6] = corner
                walls[count, k], walls[count, 4], walls[count, 5] = point, k, outer
                count += 1
        if size >= _LARGEST_CAVITY or count >= 2 * _LARGEST_CAVITY - 4:
            return 0, 0
    return size, count


@maths
def _fill(table: Array, state: Array, point: int, walls: Array, count: int, edges: Array) -> None:
    """Joins each wall to the point. New tetrahedra find each other by their walls' edges, in a hash table."""
    slots = 256 if count < 64 else len(edges)
    for wall in range(count):
        if state[_SPARE] >= 0:
            new, state[_SPARE] = state[_SPARE], table[state[_SPARE], 1]
        else:
            new, state[_USED] = state[_USED], state[_USED] + 1
        for corner in range(4):
            table[new, corner] = walls[wall, corner]
        k, outer = walls[wall, 4], walls[wall, 5]
        table[new, 4 + k], state[_LATEST] = outer, new
        if outer >= 0:
            table[outer, 4 + walls[wall, 6]] = new
        for step in range(1, 4):
            face = k ^ step
            a, b = table[new, k ^ (step % 3 + 1)], table[new, face ^ (step % 3 + 1)]
            key = min(a, b) << 32 | max(a, b)
            slot = (min(a, b) * 40503 + max(a, b) * 31) & (slots - 1)
            while edges[slot, 0] == point and edges[slot, 1] != key:
                slot = (slot + 1) & (slots - 1)
            if edges[slot, 0] == point:
                other, its_face = edges[slot, 2] >> 2, edges[slot, 2] & 3
                table[new, 4 + face], table[other, 4 + its_face] = other, new
            else:
                edges[slot, 0], edges[slot, 1], edges[slot, 2] = point, key, 4 * new + face


@maths
def _from_point(points: Array, table: Array, tetrahedron: int, k: int, point: int) -> tuple[float, float, float]:
    return subtract(read_vector(points, table[tetrahedron, k]), read_vector(points, point))


@maths
def _volume_with(points: Array, table: Array, t: int, k: int, point: int) -> float:
    """Six times the volume of tetrahedron t with the point in place of corner k."""
    b, c = _from_point(points, table, t, k ^ 1, point), _from_point(points, table, t, k ^ 2, point)
    return dot(cross(b, c), _from_point(points, table, t, k ^ 3, point))


@maths
def _sphere_holds(points: Array, table: Array, t: int, point: int) -> bool:
    a, b = _from_point(points, table, t, 0, point), _from_point(points, table, t, 1, point)
    c, d = _from_point(points, table, t, 2, point), _from_point(points, table, t, 3, point)
    ab, cd = cross(a, b), cross(c, d)
    return dot(a, a) * dot(b, cd) - dot(b, b) * dot(a, cd) + dot(c, c) * dot(d, ab) - dot(d, d) * dot(c, ab) > 0
