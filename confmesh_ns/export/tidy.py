"""Dropping the parts of a mesh that are doubtful or adrift."""

import numpy as np

from confmesh_ns.meshing import Mesh
from confmesh_ns.meshing.mesh import face_areas, face_pieces
from confmesh_ns.settings import ExportSettings
from confmesh_ns.system.errors import InputError

_LEAST_VOLUME = 0.01
"""A closed mesh keeps the pieces that have this share of the largest one's volume. More drops more debris, and also
small true parts."""


def tidied(mesh: Mesh, settings: ExportSettings) -> Mesh:
    """The mesh without its doubtful faces and small loose pieces. Raises an InputError if nothing is left."""
    if not len(faces := tidy_faces(mesh, settings)):
        raise InputError(
            f"nothing to mesh: --min-confidence is too high. The median is {np.median(mesh.confidences):.2f}."
        )
    return mesh.with_faces(faces)


def tidy_faces(mesh: Mesh, settings: ExportSettings, anchored: np.ndarray | None = None) -> np.ndarray:
    """The [k, 3] faces that are confident enough and in a large enough piece.

    A small piece stays if any of its vertices is flagged in the [V] `anchored`.
    """
    faces = mesh.faces[mesh.confidences[mesh.faces].mean(axis=1) >= (settings.min_confidence or 0)]
    if not len(faces):
        return faces
    pieces = face_pieces(faces, len(mesh.vertices))
    if settings.watertight:  # A bubble inside has a negative volume, and goes too.
        vertices = mesh.vertices.astype(float)
        volumes = np.bincount(pieces, (face_areas(vertices, faces) * vertices[faces[:, 0]]).sum(axis=1))
        kept = volumes >= _LEAST_VOLUME * volumes.max()
    else:
        sizes = np.bincount(pieces)
        kept = sizes >= min(settings.min_island_faces, sizes.max())
    if anchored is not None:
        kept[pieces[anchored[faces].any(axis=1)]] = True
    return faces[kept[pieces]]
