"""Draws a mesh by ray casting, which needs no display or GPU."""

import cv2
import numpy as np
import open3d as o3d

from confmesh_ns.export.shading import vertex_colours
from confmesh_ns.meshing.mesh import Mesh
from confmesh_ns.scene.camera import Camera

_BACKS = 4
"""A ray looks through at most this many back faces."""


class MeshRenderer:
    """Draws a mesh from any camera in its frame."""

    def __init__(self, mesh: Mesh) -> None:
        self.mesh, self.origin, self.scene = mesh, mesh.vertices.mean(axis=0), o3d.t.geometry.RaycastingScene()
        self.scene.add_triangles((mesh.vertices - self.origin).astype(np.float32), mesh.faces.astype(np.uint32))
        self.confidence_colours = vertex_colours(mesh, "confidence")

    def __call__(self, camera: Camera, *, cutaway: bool = False) -> tuple[np.ndarray, list[np.ndarray]]:
        """Which pixels show the mesh, and [H, W, 3] images in 0..255 of its colour, its shape and its confidence.

        A `cutaway` looks through the backs of walls and ceilings.
        """
        directions = camera.rays().permute(1, 2, 0).numpy() @ camera.rotation
        rays = np.concatenate(np.broadcast_arrays(camera.centre - self.origin, directions), axis=2)
        hits = self._cast(rays, _BACKS * cutaway)
        found, uv, mesh = np.isfinite(hits["t_hit"]), hits["primitive_uvs"], self.mesh
        weights = np.concatenate([1 - uv.sum(axis=2, keepdims=True), uv], axis=2)
        corners = mesh.faces[hits["primitive_ids"] * found]

        def blend(values: np.ndarray) -> np.ndarray:
            return np.einsum("hwk,hwkc->hwc", weights, values[corners].astype(np.float32))

        colour = blend(mesh.colours)
        if mesh.texture:
            where = blend(mesh.texture.coordinates * mesh.texture.pixels.shape[1::-1] - 0.5)
            colour = cv2.remap(mesh.texture.pixels, where, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)  # type: ignore
        light = (hits["primitive_normals"] @ (np.array([-0.4, -0.6, -0.7]) @ camera.rotation))[..., None]
        return found, [
            colour,
            (130 + 110 * light).repeat(3, axis=2),
            blend(self.confidence_colours) * (0.8 + 0.2 * light),
        ]

    def hit(self, start: np.ndarray, direction: np.ndarray) -> np.ndarray | None:
        """The point where a ray first meets the mesh."""
        distance = self._cast(np.concatenate([start - self.origin, direction])[None], 0)["t_hit"][0]
        return start + distance * direction if np.isfinite(distance) else None

    def _cast(self, rays: np.ndarray, backs: int) -> dict[str, np.ndarray]:
        """The first hits of [..., 6] rays. Past up to so many `backs`, a front face behind them wins."""
        hits = {name: values.numpy() for name, values in self.scene.cast_rays(rays.astype(np.float32)).items()}
        hits["front"] = np.isfinite(hits["t_hit"]) & ((hits["primitive_normals"] * rays[..., 3:]).sum(axis=-1) < 0)
        if backs and (back := np.isfinite(hits["t_hit"]) & ~hits["front"]).any():
            onward = rays[back]
            onward[:, :3] += onward[:, 3:] * (hits["t_hit"][back, None] + 1e-3)
            behind = self._cast(onward, backs - 1)
            back[back] = behind["front"]
            for name, values in hits.items():
                values[back] = behind[name][behind["front"]]
        return hits
