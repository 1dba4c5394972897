"""Pictures of a mesh, by ray casting, which needs no display or GPU."""

from collections.abc import Sequence

import numpy as np
import open3d as o3d
from PIL import Image

from confmesh_ns.camera import Camera
from confmesh_ns.meshing.mesh import Mesh


def picture(mesh: Mesh, cameras: Sequence[Camera]) -> Image.Image:
    """One column per camera, all of one height: the mesh in colour above, and its bare shape below."""
    origin = mesh.vertices.mean(axis=0)
    scene = o3d.t.geometry.RaycastingScene()
    scene.add_triangles((mesh.vertices - origin).astype(np.float32), mesh.faces.astype(np.uint32))
    columns = []
    for camera in cameras:
        directions = camera.rays().permute(1, 2, 0).numpy() @ camera.rotation
        rays = np.concatenate(np.broadcast_arrays(camera.centre - origin, directions), axis=2)
        hits = {name: values.numpy() for name, values in scene.cast_rays(rays.astype(np.float32)).items()}
        found, uv = np.isfinite(hits["t_hit"]), hits["primitive_uvs"]
        weights = np.concatenate([1 - uv.sum(axis=2, keepdims=True), uv], axis=2)
        colour = (weights[..., None] * mesh.colours[mesh.faces[hits["primitive_ids"] * found]]).sum(axis=2)
        light = np.array([-0.4, -0.6, -0.7]) @ camera.rotation
        shape = (130 + 110 * hits["primitive_normals"] @ light)[..., None].repeat(3, axis=2)
        columns.append(np.concatenate([np.where(found[..., None], layer, 255) for layer in (colour, shape)]))
    return Image.fromarray(np.concatenate(columns, axis=1).clip(0, 255).astype(np.uint8))
