"""Pictures of a mesh, by ray casting, which needs no display or GPU."""

from collections.abc import Sequence

import cv2
import numpy as np
import open3d as o3d
from PIL import Image

from confmesh_ns.export.shading import vertex_colours
from confmesh_ns.meshing.mesh import Mesh
from confmesh_ns.scene.camera import Camera

_VIEWS, _SIZE = 3, (480, 360)


class MeshRenderer:
    """Draws a mesh from any camera in its frame."""

    def __init__(self, mesh: Mesh) -> None:
        self.mesh, self.origin, self.scene = mesh, mesh.vertices.mean(axis=0), o3d.t.geometry.RaycastingScene()
        self.scene.add_triangles((mesh.vertices - self.origin).astype(np.float32), mesh.faces.astype(np.uint32))
        self.confidence_colours = vertex_colours(mesh, "confidence")

    def __call__(self, camera: Camera) -> tuple[np.ndarray, list[np.ndarray]]:
        """Which pixels show the mesh, and [H, W, 3] images in 0..255 of its colour, its shape and its confidence."""
        directions = camera.rays().permute(1, 2, 0).numpy() @ camera.rotation
        rays = np.concatenate(np.broadcast_arrays(camera.centre - self.origin, directions), axis=2)
        hits = {name: values.numpy() for name, values in self.scene.cast_rays(rays.astype(np.float32)).items()}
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


def picture(mesh: Mesh, cameras: Sequence[Camera]) -> Image.Image:
    """Columns of colour, shape and confidence, from a few of the photos' places."""
    draw, rows = MeshRenderer(mesh), []
    for camera in _viewpoints(mesh, cameras):
        found, layers = draw(camera)
        rows.append(np.concatenate([np.where(found[..., None], layer, 255) for layer in layers], axis=1))
    return Image.fromarray(np.concatenate(rows).clip(0, 255).astype(np.uint8))


def _viewpoints(mesh: Mesh, cameras: Sequence[Camera]) -> list[Camera]:
    """From each part of the capture, the photo that sees most of the mesh, zoomed in on what it sees."""
    sample, chosen = mesh.vertices[:: len(mesh.vertices) // 2000 + 1], []
    for part in np.array_split(np.arange(len(cameras)), min(_VIEWS, len(cameras))):
        camera = max((cameras[k] for k in part), key=lambda camera: len(camera.project(sample)[0]))
        pixels = camera.project(sample)[1]
        low, high = (pixels.min(axis=0), pixels.max(axis=0)) if len(pixels) > 9 else (0, (camera.width, camera.height))
        zoom = min(np.array(_SIZE) / (np.subtract(high, low) + 1)) / 1.02
        cx, cy = np.array(_SIZE) / 2 + zoom * ((camera.cx, camera.cy) - np.add(low, high) / 2)
        chosen.append(Camera(camera.rotation, camera.translation, zoom * camera.fx, zoom * camera.fy, cx, cy, *_SIZE))
    return chosen
