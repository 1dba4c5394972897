"""The result, and its file."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import trimesh


@dataclass(frozen=True)
class Mesh:
    vertices: np.ndarray
    faces: np.ndarray
    """Counter-clockwise as seen from free space."""
    normals: np.ndarray
    colours: np.ndarray
    """[V, 3], uint8."""
    confidences: np.ndarray

    def save_ply(self, path: Path) -> None:
        """Binary. The file appears whole or not at all."""
        mesh = trimesh.Trimesh(
            self.vertices,
            self.faces,
            vertex_normals=self.normals,
            vertex_colors=self.colours,
            vertex_attributes={"confidence": self.confidences.astype(np.float32)},
            process=False,
        )
        partial = path.with_name(f".{path.name}.partial")
        partial.write_bytes(trimesh.exchange.ply.export_ply(mesh, vertex_normal=True))
        partial.replace(path)
