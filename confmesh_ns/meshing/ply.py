"""Meshes as binary PLY, with a colour, a normal and a confidence at each vertex."""

from pathlib import Path

import numpy as np
import trimesh
from trimesh.exchange.ply import export_ply, load_ply

from confmesh_ns.meshing.mesh import Mesh


def write_ply(mesh: Mesh, path: Path) -> None:
    """The file appears whole or not at all."""
    parts = trimesh.Trimesh(
        mesh.vertices,
        mesh.faces,
        vertex_normals=mesh.normals,
        vertex_colors=mesh.colours,
        vertex_attributes={"confidence": mesh.confidences.astype(np.float32)},
        process=False,
    )
    partial = path.with_name(f".{path.name}.partial")
    partial.write_bytes(export_ply(parts, vertex_normal=True))
    partial.replace(path)


def read_ply(path: Path) -> Mesh:
    """Reads what `write_ply` wrote."""
    with path.open("rb") as file:
        parts = load_ply(file)
    confidences = parts["metadata"]["_ply_raw"]["vertex"]["data"]["confidence"]
    return Mesh(parts["vertices"], parts["faces"], parts["vertex_normals"], parts["vertex_colors"][:, :3], confidences)
