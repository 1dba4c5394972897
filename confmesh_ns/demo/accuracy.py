"""How close a mesh is to the demo scene's true surface."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial import KDTree

from confmesh_ns.demo.scene import signed_distance, surface_normals, trace
from confmesh_ns.scene.camera import Camera

TOLERANCE = 0.015
"""The distance from the true surface that counts as right. For scale, the table is 2.2 across."""
_SAMPLES = 400_000


@dataclass(frozen=True)
class Accuracy:
    precision: float
    """The share of the mesh that is within the tolerance of the surface."""
    recall: float
    """The share of what the cameras see that is within the tolerance of the mesh."""
    facing: float
    """The share of the mesh that faces the same way as the surface."""

    @property
    def f1(self) -> float:
        return 2 * self.precision * self.recall / max(self.precision + self.recall, 1e-9)


def measure(vertices: np.ndarray, faces: np.ndarray, cameras: Sequence[Camera]) -> Accuracy:
    """Scores a mesh of [V, 3] vertices and [F, 3] faces, in the scene's own frame, on what `cameras` see."""
    corners, rng = vertices[faces].astype(np.float64), np.random.default_rng(0)
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    areas = np.linalg.norm(normals, axis=1)
    chosen = rng.choice(len(faces), _SAMPLES, p=areas / areas.sum())
    samples = torch.tensor(np.einsum("nk,nkd->nd", rng.dirichlet(np.ones(3), _SAMPLES), corners[chosen])).float()
    seen = torch.cat([points[hit] for _, points, hit in (trace(camera.resized(40, 30)) for camera in cameras)])
    return Accuracy(
        precision=float((signed_distance(samples).abs() < TOLERANCE).float().mean()),
        recall=float((KDTree(samples).query(seen)[0] < TOLERANCE).mean()),
        facing=float(((surface_normals(samples).numpy() * normals[chosen]).sum(axis=1) > 0).mean()),
    )
