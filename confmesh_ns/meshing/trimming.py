"""Leaving out the surface that was only guessed."""

import numpy as np

from confmesh_ns.meshing.mesh import Mesh, face_pieces, face_pixels
from confmesh_ns.meshing.slits import without_slits

_SHRED = 3000
"""A loose piece stays if it is well supported, or has this many pixels, each counted by its confidence squared."""


def supported_faces(mesh: Mesh, footprints: np.ndarray, least: float, anchored: np.ndarray | None = None) -> np.ndarray:
    """[F] flags. Surface whose confidence is under `least` is cut back from the borders, and so opens no new hole.

    Where the [V] flags `anchored` are set, the surface goes on in another mesh.
    """
    faces, count = mesh.faces, len(mesh.vertices)
    anchored = np.zeros(count, bool) if anchored is None else anchored
    confidences = mesh.confidences[faces].mean(axis=1)
    kept = confidences >= least
    kept[~kept] = ~_in_pieces_with(_on_border(faces, count) & ~anchored, faces[~kept])
    kept = without_slits(mesh.vertices, faces, footprints, kept)
    if not kept.any():
        return kept
    pieces, pixels = face_pieces(faces[kept], count), face_pixels(mesh.vertices, faces[kept], footprints)
    sizes, support = np.bincount(pieces, pixels), np.bincount(pieces, pixels * confidences[kept] ** 2)
    whole = support >= np.minimum(min(_SHRED, support.max()), 2 * sizes)
    kept[kept] = whole[pieces] | _in_pieces_with(anchored, faces[kept])
    return kept


def _on_border(faces: np.ndarray, vertex_count: int) -> np.ndarray:
    """[V] flags. Round a closed fan, each neighbour comes once before the vertex and once after it."""
    return (
        np.bincount(faces.ravel(), (np.roll(faces, 1, axis=1) - np.roll(faces, -1, axis=1)).ravel(), vertex_count) != 0
    )


def _in_pieces_with(flagged: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """[F] flags for the faces that are connected to a vertex with one of these [V] flags."""
    pieces = face_pieces(faces, len(flagged))
    return np.isin(pieces, pieces[flagged[faces].any(axis=1)])
