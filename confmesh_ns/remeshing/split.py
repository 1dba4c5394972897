"""Halving long edges."""

import numpy as np

from confmesh_ns.kernels.algebra import read_vector, write_row
from confmesh_ns.kernels.jit import Array, serial_kernel
from confmesh_ns.remeshing.draft import Draft
from confmesh_ns.remeshing.fans import Fans, find_edge, squared_distance


def split_long_edges(draft: Draft, lengths: np.ndarray) -> Draft:
    """Halves each edge that is longer than the [V] `lengths` at either of its ends."""
    count = len(draft.vertices)
    fans = Fans.of(draft.faces, count)
    ends, middles = _number_middles(draft.vertices, lengths * draft.footprints, draft.pinned, fans)
    finer = draft.rebuilt(np.concatenate([np.arange(count), ends[:, 0]]), _divide_faces(draft.faces, middles))
    finer.vertices[count:] = (finer.vertices[count:] + draft.vertices.take(ends[:, 1], axis=0)) / 2
    return finer


@serial_kernel
def _number_middles(vertices: Array, lengths: Array, pinned: Array, fans: Fans) -> tuple[Array, Array]:
    """The [E, 2] ends of the long edges, an unpinned one first, and each corner's new vertex or −1."""
    ends, middles, count = np.empty((len(fans.corners), 2), np.int32), np.full(len(fans.corners), -1, np.int32), 0
    for a in range(len(vertices)):
        for entry in range(fans.starts[a], fans.starts[a + 1]):
            b, corner = fans.neighbours[entry], fans.corners[entry]
            span = squared_distance(read_vector(vertices, a), read_vector(vertices, b))
            if middles[corner] < 0 and not pinned[a] and span > min(lengths[a], lengths[b]) ** 2:
                ends[count, 0], ends[count, 1], middles[corner] = a, b, len(vertices) + count
                twin = find_edge(fans, b, a)
                if twin >= 0:
                    middles[twin] = middles[corner]
                count += 1
    return ends[:count], middles


@serial_kernel
def _divide_faces(faces: Array, middles: Array) -> Array:
    divided, count = np.empty((len(faces) + (middles >= 0).sum(), 3), np.int32), 0
    for face in range(len(faces)):
        halved = middles[3 * face : 3 * face + 3]
        k = 0  # The face is turned so that its halved edges come first.
        for turn in range(3):
            if halved[turn] >= 0 and halved[turn - 1] < 0:
                k = turn
        a, b, c = faces[face, k], faces[face, k - 2], faces[face, k - 1]
        ab, bc, ca = halved[k], halved[k - 2], halved[k - 1]
        if ca >= 0:
            write_row(divided, count, (ca, bc, c))
            count, c = count + 1, ca
        if bc >= 0:
            write_row(divided, count, (ab, b, bc))
            count, b = count + 1, bc
        if ab >= 0:
            write_row(divided, count, (ab, b, c))
            count, b = count + 1, ab
        write_row(divided, count, (a, b, c))
        count += 1
    return divided
