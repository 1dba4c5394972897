"""Merging the ends of edges, the cheapest first, in rounds in which each vertex takes part at most once."""

from enum import IntEnum

import numpy as np

from confmesh_ns.kernels.algebra import Vector, add, dot, length, read_vector, scale, write_row
from confmesh_ns.kernels.jit import Array, f32, maths, serial_kernel
from confmesh_ns.meshing.mesh import renumber
from confmesh_ns.remeshing.draft import Draft
from confmesh_ns.remeshing.fans import Fans, find_edge, normal_of, shape_of, squared_distance, vertex_at
from confmesh_ns.remeshing.quadrics import best_point, error_at, total_weight, vertex_quadrics

_LENGTH_COST = 1e-4
"""An edge's length counts as an error of a hundredth of itself, so that flat parts get even triangles."""
_WORST_SHAPE = 0.25
"""No collapse makes a triangle thinner than this, unless it removes a thinner one. Less spends fewer on creases."""


class Care(IntEnum):
    """What a collapse must keep. Each level includes those below it."""

    NOTHING = 0
    TOPOLOGY = 1
    SHAPES = 2


class Collapser:
    """A draft whose edges are being collapsed, with each vertex's quadric error."""

    def __init__(self, draft: Draft) -> None:
        self.draft = draft._replace(vertices=draft.vertices.copy(), faces=draft.faces.copy())
        self.fans = Fans.of(draft.faces, len(draft.vertices))
        self.quadrics = vertex_quadrics(draft.vertices, draft.faces, draft.footprints, self.fans)

    def remove_short_edges(self, lengths: np.ndarray, tolerance: float) -> None:
        """One round over the edges that are under the [V] `lengths`, where the surface moves less than `tolerance`."""
        self._collapse(*self._edges(lengths, tolerance), 0, Care.SHAPES)

    def remove_cheap_edges(self, share: float, target: int, care: Care) -> None:
        """One round over the cheapest `share` of the edges, which stops once at most `target` faces are left."""
        ends, costs = self._edges(np.full(len(self.draft.vertices), np.inf, np.float32), np.inf)
        if len(costs):
            cheap = costs <= np.quantile(costs[:: len(costs) // 50_000 + 1], share)
            self._collapse(ends[cheap], costs[cheap], target, care)

    def _edges(self, lengths: np.ndarray, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
        d = self.draft
        return _price_edges(d.vertices, d.footprints, d.pinned, self.fans, self.quadrics, lengths, tolerance)

    def _collapse(self, ends: np.ndarray, costs: np.ndarray, target: int, care: Care) -> None:
        d = self.draft
        # Sorted only to the nearest power of two, so that edges which are close in memory stay together.
        order = np.argsort((costs.view(np.uint32) >> 23).astype(np.uint8), kind="stable")
        ends = ends.take(order, axis=0)
        left = _collapse_edges(ends, d.vertices, d.faces, d.pinned, self.fans, self.quadrics, target, int(care))
        used, faces = renumber(left, len(d.vertices))
        self.draft, self.quadrics = d.rebuilt(used, faces), self.quadrics.take(used, axis=0)
        self.fans = Fans.of(self.draft.faces, len(used))


@maths
def _meeting_point(vertices: Array, pinned: Array, quadrics: Array, a: int, b: int) -> Vector:
    start, end = scale(read_vector(vertices, a), 1.0), read_vector(vertices, b)
    return start if pinned[a] else best_point(quadrics, a, b, scale(add(start, end), 0.5))


@serial_kernel
def _price_edges(
    vertices: Array, footprints: Array, pinned: Array, fans: Fans, quadrics: Array, lengths: Array, tolerance: float
) -> tuple[Array, Array]:
    """The [E, 2] ends of the edges that may go, with the end that stays first, and their costs."""
    ends, costs, count = np.empty((len(fans.corners), 2), np.int32), np.empty(len(fans.corners), np.float32), 0
    for start in range(len(vertices)):
        for end in fans.neighbours[fans.starts[start] : fans.starts[start + 1]]:
            if end < start and not (fans.on_border[start] and find_edge(fans, end, start) < 0):
                continue
            a, b = (end, start) if pinned[end] else (start, end)
            span = squared_distance(read_vector(vertices, a), read_vector(vertices, b))
            if pinned[b] or span > (min(lengths[a], lengths[b]) * footprints[a]) ** 2:
                continue
            error = error_at(quadrics, a, b, _meeting_point(vertices, pinned, quadrics, a, b))
            weight = total_weight(quadrics, a, b)
            if error <= weight * (tolerance * footprints[a]) ** 2:
                ends[count, 0], ends[count, 1], costs[count] = a, b, error + _LENGTH_COST * weight * span
                count += 1
    return ends[:count], costs[:count]


@serial_kernel
def _collapse_edges(
    ends: Array, vertices: Array, faces: Array, pinned: Array, fans: Fans, quadrics: Array, target: int, care: int
) -> Array:
    """Changes the arrays in place, and returns the faces that are left."""
    merged, alive, count = np.zeros(len(vertices), np.bool_), np.ones(len(faces), np.bool_), len(faces)
    marks = np.full(len(vertices), -1, np.int32)
    for edge in range(len(ends)):
        a, b = ends[edge, 0], ends[edge, 1]
        if count <= target:
            break
        if merged[a] or merged[b] or _loses_pinned_edge(faces, alive, pinned, fans, a, b):
            continue
        if care >= Care.TOPOLOGY and not _keeps_topology(faces, alive, fans, a, b, marks, edge):
            continue
        x, y, z = _meeting_point(vertices, pinned, quadrics, a, b)
        point = f32(x), f32(y), f32(z)
        if care >= Care.SHAPES and not _keeps_shapes(vertices, faces, alive, fans, a, b, point):
            continue
        for entry in range(fans.starts[b], fans.starts[b + 1]):
            corner = fans.corners[entry]
            if alive[corner // 3] and (vertex_at(faces, corner, 1) == a or vertex_at(faces, corner, 2) == a):
                alive[corner // 3], count = False, count - 1
            faces[corner // 3, corner % 3] = a
        write_row(vertices, a, point)
        for column in range(quadrics.shape[1]):
            quadrics[a, column] += quadrics[b, column]
        merged[a] = merged[b] = True
    kept = 0
    for face in range(len(faces)):
        write_row(faces, kept, read_vector(faces, face))
        kept += alive[face]
    return faces[:kept]


@maths
def _loses_pinned_edge(faces: Array, alive: Array, pinned: Array, fans: Fans, a: int, b: int) -> bool:
    """A face with two pinned corners may be the only one on their edge, if b lies on the border too."""
    if pinned[a] and fans.on_border[b]:
        for entry in range(fans.starts[b], fans.starts[b + 1]):
            corner = fans.corners[entry]
            if alive[corner // 3] and pinned[vertex_at(faces, corner, 1)] and pinned[vertex_at(faces, corner, 2)]:
                return True
    return False


@maths
def _keeps_topology(faces: Array, alive: Array, fans: Fans, a: int, b: int, marks: Array, mark: int) -> bool:
    """The link condition: a and b share no neighbours but the tips of the faces on their edge."""
    around = on_edge = shared = 0
    for entry in range(fans.starts[a], fans.starts[a + 1]):
        corner = fans.corners[entry]
        if alive[corner // 3]:
            ahead, behind = vertex_at(faces, corner, 1), vertex_at(faces, corner, 2)
            marks[ahead] = marks[behind] = mark
            around, on_edge = around + 1, on_edge + (ahead == b or behind == b)
    for entry in range(fans.starts[b], fans.starts[b + 1]):
        corner = fans.corners[entry]
        if alive[corner // 3]:
            around += 1
            for step in (1, 2):
                other = vertex_at(faces, corner, step)
                if marks[other] == mark:
                    marks[other], shared = -1, shared + 1
    if fans.on_border[a] and fans.on_border[b]:
        return shared == on_edge == 1
    # With three faces at each end of an inner edge, the piece is a tetrahedron.
    return shared == on_edge == 2 and (around > 6 or fans.on_border[a] or fans.on_border[b])


@maths
def _keeps_shapes(vertices: Array, faces: Array, alive: Array, fans: Fans, a: int, b: int, point: Vector) -> bool:
    """No face turns over, and none becomes a sliver."""
    worst_before = worst_after = f32(1)
    for own, other in ((a, b), (b, a)):
        start = read_vector(vertices, own)
        for entry in range(fans.starts[own], fans.starts[own + 1]):
            corner = fans.corners[entry]
            if alive[corner // 3]:
                ahead, behind = vertex_at(faces, corner, 1), vertex_at(faces, corner, 2)
                p, q = read_vector(vertices, ahead), read_vector(vertices, behind)
                shape = shape_of(start, p, q)
                worst_before = min(worst_before, shape)
                if ahead != other and behind != other:
                    before, after = normal_of(start, p, q), normal_of(point, p, q)
                    # A sliver's normal says little about the surface.
                    if shape > f32(0.1) and dot(before, after) < f32(0.3) * length(before) * length(after):
                        return False
                    worst_after = min(worst_after, shape_of(point, p, q))
    return worst_after >= min(worst_before, _WORST_SHAPE)
