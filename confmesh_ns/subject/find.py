"""From a scene's mesh to the box around its subject."""

from collections.abc import Sequence

import numpy as np

from confmesh_ns.capture.up import levelling
from confmesh_ns.meshing import Mesh
from confmesh_ns.meshing.box import Box
from confmesh_ns.meshing.mesh import face_areas, face_pieces
from confmesh_ns.scene.camera import Camera
from confmesh_ns.subject.aim import Aim, find_aim, no_subject
from confmesh_ns.subject.support import find_support

_REACH = 1.6
"""In the aim's radii. A subject ends within this, or it would not fit in its photos."""
_ASIDE = 0.4
"""In those radii: how far from the subject's box the photos may be aimed."""
_PART = 0.03
"""A loose piece belongs to the subject if the photos dwell on it this much, as a share of the main piece."""
_MARGIN = 0.03
"""Around the subject, as a share of its size."""


def find_subject(mesh: Mesh, cameras: Sequence[Camera], up: np.ndarray) -> tuple[Box, np.ndarray]:
    """The box around the subject, and the [n, 3] vertices of that. The box's floor lies on the support, if any."""
    aim, places = find_aim(cameras), np.array([camera.centre for camera in cameras])
    vertices = mesh.vertices.astype(float)
    distances = np.linalg.norm(vertices - aim.point, axis=1) / aim.radius
    faces = mesh.faces[(distances < _REACH)[mesh.faces].all(axis=1)]
    if support := find_support(vertices[faces].mean(axis=1), face_areas(vertices, faces), aim, places):
        faces = faces[(vertices @ support.normal > support.level)[faces].all(axis=1)]
    if not len(faces):
        raise no_subject("nothing stands where they are aimed")
    points = vertices[np.unique(faces[_looked_at(vertices, faces, aim)])]
    if (np.linalg.norm(points - aim.point, axis=1) > 0.9 * _REACH * aim.radius).mean() > 0.01:
        raise no_subject("what they are aimed at goes on into its surroundings")

    level = levelling(support.normal if support else up)
    along = np.linalg.eigh(np.cov((points @ level.T)[:, :2].T))[1][:, 1]
    axes = level.T @ np.array([[along[0], -along[1], 0], [along[1], along[0], 0], [0, 0, 1]])
    low, high = (points @ axes).min(axis=0), (points @ axes).max(axis=0)
    if np.maximum(low - aim.point @ axes, aim.point @ axes - high).max() > _ASIDE * aim.radius:
        raise no_subject("nothing stands where they are aimed")
    margin = _MARGIN * (high - low).max()
    low, high = low - margin * np.array([1, 1, 0]), high + margin
    return Box(axes @ (low + high) / 2, axes, high - low), points


def _looked_at(vertices: np.ndarray, faces: np.ndarray, aim: Aim) -> np.ndarray:
    """[F] flags for the pieces that have the most surface close to the aim."""
    pieces, centres = face_pieces(faces, len(vertices)), vertices[faces].mean(axis=1)
    closeness = np.exp(-((np.linalg.norm(centres - aim.point, axis=1) / (0.5 * aim.radius)) ** 2))
    areas = np.linalg.norm(face_areas(vertices, faces), axis=1)
    weights, sizes = np.bincount(pieces, areas * closeness), np.bincount(pieces, areas) + 1e-30
    main = weights.argmax()
    # A large thing further off has weight too, but less for its size.
    return ((weights >= _PART * weights[main]) & (weights / sizes >= 0.25 * weights[main] / sizes[main]))[pieces]
