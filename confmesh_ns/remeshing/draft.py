"""A mesh while its triangles are being changed."""

from typing import NamedTuple

import numpy as np

from confmesh_ns.meshing.mesh import Mesh


class Draft(NamedTuple):
    """A mesh's shape, with what remeshing needs to know of each vertex."""

    vertices: np.ndarray
    """[V, 3], float32."""
    faces: np.ndarray
    """[F, 3], int32."""
    footprints: np.ndarray
    """[V], float32: the width of a pixel at each vertex, which is the unit of all lengths and errors."""
    pinned: np.ndarray
    """[V], bool: vertices that must not move or go. The edges between them stay too."""
    origins: np.ndarray
    """[V]: the vertex of the first mesh that each one takes its colour and confidence from."""

    @staticmethod
    def of(mesh: Mesh, footprints: np.ndarray, pinned: np.ndarray | None = None) -> "Draft":
        count = len(mesh.vertices)
        pinned = np.zeros(count, bool) if pinned is None else pinned
        vertices, faces = mesh.vertices.astype(np.float32, order="C"), mesh.faces.astype(np.int32, order="C")
        return Draft(vertices, faces, footprints.astype(np.float32), pinned, np.arange(count))

    def finished(self, first: Mesh) -> Mesh:
        """The draft as a mesh, with the colours and confidences of the `first` mesh, which it was made from."""
        return first.rebuilt(self.origins, self.faces).moved_to(self.vertices)

    def rebuilt(self, sources: np.ndarray, faces: np.ndarray) -> "Draft":
        """A draft whose vertices copy those at the indices `sources`, with these `faces` between the new vertices."""
        vertices, faces = self.vertices.take(sources, axis=0), faces.astype(np.int32, copy=False)
        return Draft(vertices, faces, self.footprints[sources], self.pinned[sources], self.origins[sources])
