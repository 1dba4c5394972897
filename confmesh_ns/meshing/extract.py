"""The steps from Gaussians to a mesh."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from confmesh_ns.density.footprints import pixel_footprints
from confmesh_ns.kernels.visibility import Visibility
from confmesh_ns.meshing.box import Box
from confmesh_ns.meshing.delaunay import triangulate
from confmesh_ns.meshing.field import DepthField
from confmesh_ns.meshing.mask import Mask
from confmesh_ns.meshing.mesh import Mesh, renumber, vertex_normals
from confmesh_ns.meshing.paint import Painter
from confmesh_ns.meshing.pivots import box_pivots, surface_pivots
from confmesh_ns.meshing.slits import without_holes, without_slits
from confmesh_ns.meshing.tetrahedra import bisect, march
from confmesh_ns.meshing.trimming import supported_faces
from confmesh_ns.meshing.trust import parallax_at, shape_trust
from confmesh_ns.planning.limits import meshing_memory, require_memory
from confmesh_ns.renderer import render
from confmesh_ns.renderer.culling import Culled
from confmesh_ns.scene.camera import Camera
from confmesh_ns.scene.gaussians import Gaussians
from confmesh_ns.settings import MeshSettings
from confmesh_ns.system.errors import InputError
from confmesh_ns.system.progress import with_progress

_BISECTIONS = 8
"""Each halves a vertex's error along its edge, and takes one more look at every view."""
_MARGIN = 0.1
"""Pivots this far outside a crop box, as a share of its size, still shape the faces inside."""


class EmptyCrop(InputError):
    """The crop box holds no surface."""


class Contour(NamedTuple):
    """The surface as marching tetrahedra give it, on the device."""

    vertices: Tensor
    faces: Tensor
    edges: Tensor
    """[V, 2]: the pivots that each vertex lies between."""

    def with_faces(self, chosen: Tensor) -> "Contour":
        """Only the faces that the [F] flags choose, and their vertices."""
        used, faces = map(self.faces.new_tensor, renumber(self.faces[chosen].numpy(force=True), len(self.vertices)))
        return Contour(self.vertices[used], faces, self.edges[used])

    def within(self, box: Box) -> "Contour":
        return self.with_faces(box.holds(self.vertices)[self.faces].all(dim=1))


class Mesher:
    """Meshes Gaussians as the training `cameras` see them. `masks`, if any, are one for each camera."""

    def __init__(
        self, gaussians: Gaussians, cameras: Sequence[Camera], settings: MeshSettings, masks: Sequence[Mask | None] = ()
    ) -> None:
        device = gaussians.means.device
        way_out = "Train with a smaller --max-image-size or budget, or use `confmesh reconstruct --blocks auto`."
        require_memory(meshing_memory(device, cameras, len(gaussians.means)), "meshing", way_out)
        self.gaussians, self.cameras = Gaussians(*(values.detach() for values in gaussians)), cameras
        self.settings, self.masks = settings, masks or [None] * len(cameras)
        self.in_view = Culled(self.gaussians, cameras)
        self._confidences: list[Tensor] = []
        depths = (self._depth(k) for k in with_progress(range(len(cameras)), "Rendering depth"))
        self.field = DepthField(cameras, depths, device, vote=settings.rule == "vote")
        self.usual_confidence = float(torch.stack(self._confidences).nanmedian())
        """The median over the surface that the views see."""

    def open_mesh(self, box: Box | None = None) -> Mesh:
        """The surface that enough views see, within the `box` if there is one."""
        pivots, empty = self.pivots()
        if box:
            near = box.holds(pivots, _MARGIN)
            pivots, empty = pivots[near], empty[near]
        _require_surface(empty, box)
        contour = self.seen_contour(pivots, empty, triangulate(pivots))
        if box:
            contour = contour.within(box)
        mesh = self.painted(contour.vertices, contour.faces) if len(contour.faces) else None
        if mesh is None or not (kept := self.supported(mesh)).any():
            kind, where = (EmptyCrop, " in the crop box") if box else (InputError, "")
            raise kind(f"nothing to mesh: no surface{where} is seen well from {self.settings.min_views} places.")
        return mesh.with_faces(mesh.faces[kept])

    def supported(self, mesh: Mesh, anchored: np.ndarray | None = None) -> np.ndarray:
        """[F] flags for the faces that are more than a guess. The [V] flags `anchored` mark a block's seam."""
        if not self.settings.trim_below or self.settings.min_views < 2:
            return np.ones(len(mesh.faces), bool)
        footprints = pixel_footprints(torch.from_numpy(mesh.vertices), self.cameras)[:, 0].numpy()
        return supported_faces(mesh, footprints, self.settings.trim_below, anchored)

    def closed_mesh(self, box: Box) -> Mesh:
        """The whole boundary of what is solid in the box. Space that is hidden from every view counts as solid."""

        def is_empty(points: Tensor, index: Visibility | None = None) -> Tensor:
            values, support = self.field(points, index)
            return (values > 0) | (support < 0) | ~box.holds(points)

        pivots, empty = self.pivots()
        inside = box.holds(pivots)
        _require_surface(empty[inside], box)
        pivots = torch.cat([pivots[inside], box.skin().to(pivots.device)])
        contour = self._contour(pivots, is_empty(pivots), triangulate(pivots), is_empty)
        return self.painted(contour.vertices, contour.faces)

    def pivots(self) -> tuple[Tensor, Tensor]:
        """The points that the field is sampled at, and which are empty."""
        g = self.gaussians
        pivots = box_pivots(g) if self.settings.pivots == "boxes" else surface_pivots(g, self.field)
        values, support = self.field(pivots)
        return pivots[support >= 0], values[support >= 0] > 0

    def seen_contour(self, pivots: Tensor, empty: Tensor, tetrahedra: Tensor) -> Contour:
        contour = self._contour(pivots, empty, tetrahedra, lambda points, index: self.field(points, index)[0] > 0)
        if views := self.settings.min_views:
            vertices, faces = contour.vertices, contour.faces
            seen = (self.field(vertices)[1] >= views)[faces].all(dim=1)
            seen[seen.clone()] = self.field(vertices[faces[seen]].mean(dim=1))[1] >= views
            footprints = pixel_footprints(vertices, self.cameras)[:, 0]
            shape = vertices.numpy(force=True), faces.numpy(force=True), footprints.numpy(force=True)
            kept = without_slits(*shape, seen.numpy(force=True))
            contour = contour.with_faces(seen.new_tensor(without_holes(*shape, kept) if kept.any() else kept))
        return contour

    @torch.no_grad()
    def painted(self, vertices: Tensor, faces: Tensor) -> Mesh:
        """A mesh with the Gaussians' colours, at the photos' average exposure, and its confidence."""
        corners, triangles = vertices.numpy(force=True), faces.numpy(force=True)
        normals = vertex_normals(corners, triangles)
        painter = Painter(self.field, vertices, vertices.new_tensor(normals), channels=5)
        for k, camera in enumerate(with_progress(self.cameras, "Colouring")):
            rendering = render(self.in_view[k], camera)
            cover = (1 - rendering.transmittance).clamp(min=1e-3)
            scatter = 1 - rendering.normal.square().sum(dim=0, keepdim=True).sqrt() / cover
            images = (rendering.colour / cover).clamp(0, 1), rendering.mean_confidence(), scatter
            painter.add(k, torch.cat(images), cover)
        paint = painter.means().numpy(force=True)
        # Against the whole scene, so that a crop to a shiny object does not make that the standard.
        matteness = (paint[:, 3] / self.usual_confidence).clip(0, 1)
        parallax = parallax_at(vertices, self.field).numpy(force=True)
        trust = shape_trust(corners, triangles, parallax, matteness, paint[:, 4])
        return Mesh(corners, triangles, normals, (255 * paint[:, :3]).round().astype(np.uint8), trust, None, matteness)

    @torch.no_grad()
    def _depth(self, k: int) -> Tensor:
        rendering = render(self.in_view[k], self.cameras[k], sh_degree=0)
        depth = mask.applied_to(rendering.depth) if (mask := self.masks[k]) else rendering.depth
        self._confidences.append(rendering.mean_confidence()[depth > 0].median())
        return depth

    def _contour(
        self, pivots: Tensor, empty: Tensor, tetrahedra: Tensor, is_empty: Callable[[Tensor, Visibility], Tensor]
    ) -> Contour:
        edges, faces = march(empty, tetrahedra)
        solid, clear = pivots[edges].unbind(dim=1)
        index = Visibility((solid + clear) / 2, self.field.views, (solid - clear).norm(dim=1) / 2)
        for _ in with_progress(range(_BISECTIONS), "Placing vertices"):
            solid, clear = bisect(solid, clear, lambda points: is_empty(points, index))
        return Contour((solid + clear) / 2, faces, edges)


def _require_surface(empty: Tensor, box: Box | None) -> None:
    if len(empty) < 5 or empty.all() or not empty.any():
        if box:
            raise EmptyCrop("nothing to mesh in the crop box. Its centre and size are in the viewer's frame.")
        raise InputError("nothing to mesh: no view sees an opaque surface. Train for longer, or check the poses.")
