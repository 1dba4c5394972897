"""The relief that decimation took from a textured mesh, as a normal map in glTF's tangent space."""

from dataclasses import replace

import numpy as np

from confmesh_ns.export.texels import Texels
from confmesh_ns.meshing import Mesh
from confmesh_ns.meshing.mesh import vertex_sums
from confmesh_ns.system.progress import with_progress

_BATCH = 500_000


def with_normal_map(mesh: Mesh, whole: Mesh) -> Mesh:
    """Each texel gets the normal of the nearest point of the `whole` mesh, which `mesh` was decimated from."""
    import open3d as o3d

    assert mesh.texture
    # Vertices are several pixels apart, so half the colours' size holds all the relief.
    height, width, _ = mesh.texture.pixels.shape
    texels, own = Texels(mesh.faces, mesh.texture.coordinates, (width // 2, height // 2)), tangents(mesh)
    axes = own[:, :3], np.cross(mesh.normals, own[:, :3]) * own[:, 3:], mesh.normals
    points, frames = texels.interpolate(mesh.vertices), [texels.interpolate(axis) for axis in axes]
    surface, colours = o3d.t.geometry.RaycastingScene(), np.empty(points.shape, np.uint8)
    surface.add_triangles(whole.vertices.astype(np.float32), whole.faces.astype(np.uint32))
    for first in with_progress(range(0, len(points), _BATCH), "Baking normals"):
        batch = slice(first, first + _BATCH)
        nearest = surface.compute_closest_points(points[batch])
        a, b, c = whole.normals[whole.faces[nearest["primitive_ids"].numpy()].T]
        u, v = nearest["primitive_uvs"].numpy().T[..., None]
        normals = a + u * (b - a) + v * (c - a)
        local = np.column_stack([np.einsum("nk,nk->n", _unit(frame[batch]), normals) for frame in frames])
        local[:, 2] = local[:, 2].clip(min=0.05)  # On a thin part, the nearest point may be on the other side.
        colours[batch] = (127.5 * _unit(local) + 128).clip(max=255)
    return replace(mesh, texture=mesh.texture._replace(normals=texels.image(colours)))


def tangents(mesh: Mesh) -> np.ndarray:
    """[V, 4], as glTF has them: the way to the texture's right, and the sign that makes normal × tangent its up."""
    assert mesh.texture
    (a, b, c), (p, q, r) = mesh.vertices[mesh.faces.T], mesh.texture.coordinates[mesh.faces.T]
    (u1, v1), (u2, v2) = (q - p).T[..., None], (r - p).T[..., None]
    turns = np.sign(u1 * v2 - u2 * v1)
    sums = vertex_sums(np.hstack([turns * (v2 * (b - a) - v1 * (c - a)), turns]), mesh.faces, len(mesh.vertices))
    # A vertex whose faces have no area in the texture may take any direction along the surface.
    rights = _unit(sums[:, :3]) + (1e-4, 2e-4, 3e-4)
    rights -= mesh.normals * (rights * mesh.normals).sum(axis=1, keepdims=True)
    return np.column_stack([_unit(rights), np.where(sums[:, 3] > 0, -1, 1)]).astype(np.float32)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-30)
