"""The steps from Gaussians to a mesh."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from confmesh_ns.camera import Camera
from confmesh_ns.errors import InputError
from confmesh_ns.gaussians import Gaussians
from confmesh_ns.meshing.field import DepthField
from confmesh_ns.meshing.mesh import Mesh
from confmesh_ns.meshing.paint import paint
from confmesh_ns.meshing.pivots import box_pivots, surface_pivots
from confmesh_ns.meshing.tetrahedra import bisect, march, triangulate
from confmesh_ns.progress import say, with_progress
from confmesh_ns.render import render
from confmesh_ns.settings import MeshSettings

_BISECTIONS = 8


@torch.no_grad()
def extract_mesh(gaussians: Gaussians, cameras: Sequence[Camera], settings: MeshSettings) -> Mesh:
    """The surface that `cameras`, the training views, see."""
    depths = (render(gaussians, camera, sh_degree=0).depth for camera in with_progress(cameras, "Rendering depth"))
    field = DepthField(cameras, depths, gaussians.means.device, vote=settings.rule == "vote")
    pivots = box_pivots(gaussians) if settings.pivots == "boxes" else surface_pivots(gaussians, field)
    values, support = field(pivots)
    pivots, empty = pivots[support >= 0], values[support >= 0] > 0
    if len(pivots) < 5 or empty.all() or not empty.any():
        raise InputError("nothing to mesh: no view sees an opaque surface. Train for longer, or check the poses.")
    say(f"Triangulating {len(pivots):,} points")
    edges, faces = march(pivots, empty, triangulate(pivots))

    solid, clear = pivots[edges].unbind(dim=1)
    for _ in with_progress(range(_BISECTIONS), "Placing vertices"):
        solid, clear = bisect(solid, clear, lambda points: field(points)[0] > 0)
    vertices = (solid + clear) / 2

    if settings.min_views:
        faces = faces[(field(vertices)[1] >= settings.min_views)[faces].all(dim=1)]
        faces = faces[field(vertices[faces].mean(dim=1))[1] >= settings.min_views]
    if not len(faces):
        raise InputError(f"nothing to mesh: no surface is seen by {settings.min_views} views. Check the poses.")
    used, faces = faces.unique(return_inverse=True)
    vertices = vertices[used]
    colours, confidences = paint(vertices, gaussians, cameras, field)
    parts = vertices, faces, _vertex_normals(vertices, faces), (255 * colours).round().byte(), confidences
    return Mesh(*(part.cpu().numpy() for part in parts))


def _vertex_normals(vertices: Tensor, faces: Tensor) -> Tensor:
    a, b, c = vertices[faces].unbind(dim=1)
    areas = torch.linalg.cross(b - a, c - a).repeat_interleave(3, dim=0)
    return F.normalize(torch.zeros_like(vertices).index_add_(0, faces.flatten(), areas), dim=1, eps=1e-30)
