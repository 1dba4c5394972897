"""Closing the narrow gaps and small holes that dropping faces leaves, as along a ledge whose top no photo sees."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from confmesh_ns.meshing.mesh import face_areas, face_pieces, face_pixels, renumber

_REACH = 6
"""Half the width of the widest gap that is closed, in pixel footprints. More also keeps webs across depth edges."""
_LARGEST_HOLE, _FLATTEST = 2500, 0.7
"""A hole is closed if it has fewer pixels than the first, and its faces' mean normal is as long as the second. A web
across a depth edge goes round its object, and so has a short one."""


def without_holes(vertices: np.ndarray, faces: np.ndarray, footprints: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The [F] flags `kept`, also set for the other faces that fill a small, flat hole among those."""
    dropped, closed = faces[~kept], kept.copy()
    pieces, areas = face_pieces(dropped, len(vertices)), face_areas(vertices, dropped)
    spanned = np.linalg.norm([np.bincount(pieces, part) for part in areas.T], axis=0)
    flat = spanned > _FLATTEST * np.bincount(pieces, np.linalg.norm(areas, axis=1))
    closed[~kept] = (flat & (np.bincount(pieces, face_pixels(vertices, dropped, footprints)) < _LARGEST_HOLE))[pieces]
    return closed


def without_slits(vertices: np.ndarray, faces: np.ndarray, footprints: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The [F] flags `kept`, also set for the other faces that lie in narrow gaps between those.

    It is a morphological closing: the kept surface grows by a distance, and then shrinks back by the same.
    """
    if kept.all() or not kept.any():
        return kept
    used, dropped = renumber(faces[~kept], len(vertices))
    on_kept = np.zeros(len(vertices), bool)
    on_kept[faces[kept]] = True
    # Distances run over the dropped faces, from corner to centre to corner. The centres are numbered last.
    corners, count = vertices[used][dropped], len(used) + len(dropped)
    steps = np.linalg.norm(corners - corners.mean(axis=1, keepdims=True), axis=2) / footprints[used][dropped]
    centres = np.arange(len(used), count).repeat(3)
    graph = csr_array(
        (steps.ravel() + 1e-6, (centres.astype(np.int32), dropped.astype(np.int32).ravel())), (count,) * 2
    )

    def within_reach(starts: np.ndarray) -> np.ndarray:
        return np.isfinite(dijkstra(graph, directed=False, indices=np.flatnonzero(starts), limit=_REACH, min_only=True))

    far = ~within_reach(on_kept[used])
    closed = kept.copy()
    closed[~kept] = ~within_reach(far)[len(used) :]
    return closed
