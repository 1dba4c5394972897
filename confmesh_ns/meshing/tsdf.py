"""Fusing the views' depth on a voxel grid, as the paper does for single objects."""

import numpy as np
import open3d as o3d
import torch

from confmesh_ns.meshing.box import Box
from confmesh_ns.meshing.extract import Mesher
from confmesh_ns.meshing.mesh import Mesh, renumber
from confmesh_ns.planning.limits import require_memory
from confmesh_ns.system.errors import InputError
from confmesh_ns.system.progress import with_progress

_BAND = 4
"""The truncation, in voxels. More smooths out more noise, and merges thinner parts."""
_BYTES_PER_SURFACE_VOXEL = 5000
"""open3d keeps blocks of 16³ voxels of about 48 bytes at the peak, and about four sheets of them cross the box."""


def fuse(mesher: Mesher, box: Box | None, resolution: int | None) -> Mesh:
    """The surface of the views' fused depth, on a grid with `resolution` voxels along the box's longest side.

    A grid is bounded, so without a box it takes the nearest four fifths of what the views see.
    """
    views = [(camera, mesher.field.depth_map(k).cpu().clamp(min=0)) for k, camera in enumerate(mesher.cameras)]
    seen = torch.cat([camera.lift(depth)[::8, ::8][depth[::8, ::8] > 0] for camera, depth in views])
    footprints = torch.cat([depth[::8, ::8][depth[::8, ::8] > 0] / camera.fx for camera, depth in views])
    if box is None and len(seen):
        distances = (seen - seen.median(dim=0).values).norm(dim=1).numpy()
        box = Box.around(seen[distances <= np.quantile(distances, 0.8)].numpy())
    if box is None or not box.holds(seen).any():
        raise InputError("nothing to mesh: no view sees an opaque surface, or none in the crop box.")
    resolution = resolution or min(round(box.sides.max() / float(footprints[box.holds(seen)].median())), 768)
    require_memory(_BYTES_PER_SURFACE_VOXEL * resolution**2, "the voxel grid", "Lower --resolution.")

    # open3d's older ScalableTSDFVolume stays empty in release 0.20.
    grid = o3d.t.geometry.VoxelBlockGrid(
        ("tsdf", "weight"), [o3d.core.float32] * 2, (1, 1), box.sides.max() / resolution, 16, 1000
    )
    for c, depth in with_progress(views, "Fusing depth"):
        depth = depth * box.holds(c.lift(depth).flatten(0, 1), 0.02).view_as(depth)
        if depth[:-3:4, :-3:4].any():  # open3d looks for blocks at these pixels, and fails if it finds none.
            lens = np.array([[c.fx, 0, c.cx], [0, c.fy, c.cy], [0, 0, 1]])
            pose = np.vstack([np.column_stack([c.rotation, c.translation]), [0, 0, 0, 1]])
            view = o3d.t.geometry.Image(depth.numpy()), *map(o3d.core.Tensor, (lens, pose)), 1.0, 1e9, float(_BAND)
            grid.integrate(grid.compute_unique_block_coordinates(*view), *view)
    if not grid.hashmap().size():
        raise InputError("nothing to mesh: the views see too little of the crop box.")
    fused = grid.extract_triangle_mesh(weight_threshold=0.5).to_legacy()
    vertices = mesher.field.depths.new_tensor(np.asarray(fused.vertices))
    faces = torch.tensor(np.asarray(fused.triangles), dtype=torch.int64, device=vertices.device)
    kept = box.holds(vertices) & (mesher.field(vertices)[1] >= mesher.settings.min_views)
    used, faces = map(faces.new_tensor, renumber(faces[kept[faces].all(dim=1)].numpy(force=True), len(vertices)))
    if not len(faces):
        raise InputError("nothing to mesh: the grid holds no surface. Raise --resolution.")
    return mesher.painted(vertices[used], faces)
