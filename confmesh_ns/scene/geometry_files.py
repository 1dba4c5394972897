"""Mesh and point files from any tool."""

from pathlib import Path
from typing import Any

import trimesh

from confmesh_ns.system.errors import InputError


def load_geometry(path: Path) -> Any:
    """One trimesh object, with the vertices as they are stored."""
    if not path.is_file():
        raise InputError(f"{path} does not exist.")
    try:
        loaded = trimesh.load(path, process=False)
        geometry: Any = loaded.to_geometry() if isinstance(loaded, trimesh.Scene) else loaded
    except Exception as error:  # Each of trimesh's readers fails in its own way.
        raise InputError(f"{path} cannot be read as a mesh or a point cloud: {error}") from error
    faces: Any = getattr(geometry, "faces", ())
    if len(faces) and not 0 <= faces.min() <= faces.max() < len(geometry.vertices):
        raise InputError(f"{path} has a face whose vertex does not exist.")
    return geometry
