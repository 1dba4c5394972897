"""Meshes as binary PLY, with a colour, a normal and a confidence at each vertex."""

from pathlib import Path

import meshio
import numpy as np

from confmesh_ns.meshing.mesh import Mesh
from confmesh_ns.system.files import whole_or_nothing


def write_ply(mesh: Mesh, path: Path) -> None:
    """Writes a mesh with its vertex colours, and without any texture."""
    # Far from the origin, as in map coordinates, float32 would round the detail away.
    distant = abs(mesh.vertices).max() > 10 * np.ptp(mesh.vertices, axis=0).max()
    vertices = mesh.vertices.astype(np.float64 if distant else np.float32)
    properties = dict(zip(("nx", "ny", "nz"), mesh.normals.astype(np.float32).T))
    properties |= dict(zip(("red", "green", "blue"), mesh.colours.T), confidence=mesh.confidences.astype(np.float32))
    with whole_or_nothing(path) as partial:
        meshio.Mesh(vertices, [("triangle", mesh.faces.astype(np.int32))], properties).write(partial, "ply")


def read_ply(path: Path) -> Mesh:
    """Reads what `write_ply` wrote."""
    from trimesh.exchange.ply import load_ply

    with path.open("rb") as file:
        parts = load_ply(file)
    confidences = parts["metadata"]["_ply_raw"]["vertex"]["data"]["confidence"]
    return Mesh(parts["vertices"], parts["faces"], parts["vertex_normals"], parts["vertex_colors"][:, :3], confidences)
