"""A mesh or a point cloud, as something to sample and to measure distances to."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import open3d as o3d
import trimesh
from scipy.spatial import KDTree

from confmesh_ns.scene.geometry_files import load_geometry
from confmesh_ns.system.errors import InputError


@dataclass(frozen=True)
class Surface:
    points: np.ndarray
    faces: np.ndarray | None = None

    @staticmethod
    def read(path: Path) -> "Surface":
        loaded = load_geometry(path)
        points, faces = np.asarray(getattr(loaded, "vertices", ())), np.asarray(getattr(loaded, "faces", ()))
        if not len(points) or not np.isfinite(points).all():
            raise InputError(f"{path} has no points, or one that is not finite.")
        return Surface(points, faces if len(faces) else None)

    def sample(self, spacing: float, limit: int) -> np.ndarray:
        """A cloud's own points, or random points on a mesh, about `spacing` apart but no more than `limit`."""
        if self.faces is None:
            return self.points
        mesh = trimesh.Trimesh(self.points, self.faces, process=False)
        count = int(np.clip(mesh.area / spacing**2, 10_000, limit))
        return np.asarray(trimesh.sample.sample_surface(mesh, count, seed=0)[0])

    def distances(self, points: np.ndarray) -> np.ndarray:
        if self.faces is None:
            return np.asarray(KDTree(self.points).query(points, workers=-1)[0])
        origin, scene = self.points.mean(axis=0), o3d.t.geometry.RaycastingScene()
        scene.add_triangles((self.points - origin).astype(np.float32), self.faces.astype(np.uint32))
        return scene.compute_distance((points - origin).astype(np.float32)).numpy()
