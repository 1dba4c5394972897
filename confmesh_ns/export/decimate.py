"""Fewer faces, by quadric decimation."""

import numpy as np
from scipy.spatial import KDTree

from confmesh_ns.errors import InputError
from confmesh_ns.export.contraction import Contraction
from confmesh_ns.meshing import Mesh
from confmesh_ns.meshing.mesh import renumber
from confmesh_ns.progress import progress_bar

_FINS = 10 * np.array([[1, 0, 0], [0, 1, 0], [0, -1, 0], [0, 0, 1], [0, 0, -1], [-1, 0, 0]])
"""The other two corners of three triangles, one in each plane."""


def decimated(mesh: Mesh, target: int, space: Contraction, pinned: np.ndarray | None = None) -> tuple[Mesh, np.ndarray]:
    """Also the old vertex nearest to each new one. `pinned` lists vertices that must stay just where they are."""
    if len(mesh.faces) <= target:
        return mesh, np.arange(len(mesh.vertices))
    import open3d as o3d

    # open3d cannot lock a vertex, but it will not move the corner that three huge triangles share.
    pinned, count = np.empty(0, int) if pinned is None else pinned, len(mesh.vertices)
    points = space.contract(mesh.vertices.astype(float))
    points = np.concatenate([points, (points[pinned, None] + _FINS).reshape(-1, 3)])
    fins = np.column_stack([pinned.repeat(3), count + np.arange(6 * len(pinned)).reshape(-1, 2)])
    vectors = o3d.utility.Vector3dVector(points), o3d.utility.Vector3iVector(np.vstack([mesh.faces, fins]).astype("i4"))
    with progress_bar("Decimating", None):
        fewer = o3d.geometry.TriangleMesh(*vectors).simplify_quadric_decimation(target + len(fins))
        moved, faces = np.asarray(fewer.vertices), np.asarray(fewer.triangles)
        nearest = KDTree(points).query(moved, workers=-1)[1]
    used, faces = renumber(faces[(nearest[faces] < count).all(axis=1)], len(moved))
    if not len(faces):
        raise InputError(f"nothing is left of the mesh at {target:,} faces. Raise --target-num-faces.")
    nearest, vertices = nearest[used], space.expand(moved[used]).astype(np.float32)
    if len(pinned):
        gaps, held = KDTree(moved[used]).query(points[pinned])
        held, pinned = held[gaps < 1e-3], pinned[gaps < 1e-3]
        nearest[held], vertices[held] = pinned, mesh.vertices[pinned]
    return mesh.rebuilt(nearest, faces).moved_to(vertices), nearest


def decimated_solid(mesh: Mesh, target: int) -> Mesh:
    """For a closed mesh, which open3d could pinch or tear. Manifold takes a tolerance, so that is searched for."""
    if len(mesh.faces) <= target:
        return mesh
    from manifold3d import Manifold
    from manifold3d import Mesh as Solid

    solid = Manifold(Solid(np.array(mesh.vertices, np.float32), np.array(mesh.faces, np.uint32)))
    tolerance = 1e-5 * float(np.ptp(mesh.vertices, axis=0).max())
    with progress_bar("Decimating", None):
        while (solid := solid.simplify(tolerance)).num_tri() > target:
            tolerance *= min(max(solid.num_tri() / target, 1.05), 2)
    if solid.is_empty():
        raise InputError(f"the mesh cannot stay closed at {target:,} faces. Raise --target-num-faces.")
    result = solid.to_mesh()
    vertices = np.array(result.vert_properties[:, :3])
    nearest = KDTree(mesh.vertices).query(vertices, workers=-1)[1]
    return mesh.rebuilt(nearest, np.array(result.tri_verts, int)).moved_to(vertices)
