"""A triangle mesh, and the arithmetic on its arrays."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components


class Texture(NamedTuple):
    """The images that cover a mesh, and where each vertex lies in them."""

    pixels: np.ndarray
    """[H, W, 3], uint8."""
    coordinates: np.ndarray
    """[V, 2] in 0..1, rightward and downward from the image's top left corner."""
    normals: np.ndarray | None = None
    """[h, w, 3], uint8: a normal map, for a mesh that viewers are to light."""


@dataclass(frozen=True)
class Mesh:
    """A triangle mesh in numpy arrays."""

    vertices: np.ndarray
    """[V, 3]"""
    faces: np.ndarray
    """[F, 3] indices of vertices, counter-clockwise as seen from free space."""
    normals: np.ndarray
    """[V, 3], of unit length."""
    colours: np.ndarray
    """[V, 3], uint8."""
    confidences: np.ndarray
    """[V], from 0.001 to 5. How far the shape can be trusted, where 1 or more is well supported."""
    texture: Texture | None = None
    """Only for the formats that hold one."""
    matteness: np.ndarray | None = None
    """[V], until the mesh is refined: from 1 where the surface looks the same from every side, down to 0."""

    def with_faces(self, faces: np.ndarray) -> "Mesh":
        """A mesh of these [k, 3] faces between the same vertices, without the vertices that none of them uses."""
        used, faces = renumber(faces, len(self.vertices))
        return self.rebuilt(used, faces)

    def rebuilt(self, sources: np.ndarray, faces: np.ndarray) -> "Mesh":
        """A mesh whose vertices copy those at the indices `sources`, with these `faces` between the new vertices."""
        parts = self.vertices, self.normals, self.colours, self.confidences
        vertices, normals, colours, confidences = (part[sources] for part in parts)
        matteness = None if self.matteness is None else self.matteness[sources]
        return Mesh(vertices, faces, normals, colours, confidences, None, matteness)

    def moved_to(self, vertices: np.ndarray) -> "Mesh":
        """The same faces between other [V, 3] positions, with normals to match."""
        return replace(self, vertices=vertices, normals=vertex_normals(vertices, self.faces))


def renumber(faces: np.ndarray, vertex_count: int) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the vertices that the [F, 3] faces use, and the faces with only those vertices counted."""
    used = np.zeros(vertex_count, bool)
    used[faces] = True
    return np.flatnonzero(used), (used.cumsum() - 1)[faces]


def face_areas(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """[F, 3]: each face's normal, as long as its area."""
    a, b, c = (vertices[corner] for corner in faces.T)
    return np.cross(b - a, c - a) / 2


def face_pixels(vertices: np.ndarray, faces: np.ndarray, footprints: np.ndarray) -> np.ndarray:
    """[F]: each face's area in pixels, from the [V] widths of a pixel at the vertices."""
    return np.linalg.norm(face_areas(vertices, faces), axis=1) / footprints[faces].mean(axis=1) ** 2


def vertex_sums(values: np.ndarray, faces: np.ndarray, vertex_count: int) -> np.ndarray:
    """[V, n]: for each vertex, the sum of its faces' [F, n] values."""
    return np.column_stack([np.bincount(faces.ravel(), part.repeat(3), vertex_count) for part in values.T]).astype(
        float
    )


def neighbour_means(values: np.ndarray, faces: np.ndarray, rounds: int) -> np.ndarray:
    """[V] values, each averaged with its neighbours' so many times."""
    degrees = np.bincount(faces.ravel(), minlength=len(values)).clip(1)
    for _ in range(rounds):
        values = vertex_sums(values[faces].mean(axis=1, keepdims=True), faces, len(values))[:, 0] / degrees
    return values


def vertex_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """[V, 3] unit normals, in which each face counts by its area."""
    sums = vertex_sums(face_areas(vertices, faces), faces, len(vertices))
    sums[~sums.any(axis=1), 2] = 1
    return (sums / np.linalg.norm(sums, axis=1, keepdims=True)).astype(np.float32)


def face_pieces(faces: np.ndarray, vertex_count: int) -> np.ndarray:
    """[F]: a number for each face, which is the same for those that are connected."""
    ends = faces[:, :2].ravel(), faces[:, 1:].ravel()
    links = coo_array((np.ones(2 * len(faces), bool), ends), (vertex_count, vertex_count))
    return connected_components(links, directed=False)[1][faces[:, 0]]
