"""What there is to export."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
import torch
import torch.nn.functional as F
from scipy.spatial.transform import Rotation
from torch import Tensor

from confmesh_ns.gaussians import Gaussians
from confmesh_ns.losses import Objective
from confmesh_ns.meshing import Mesh
from confmesh_ns.meshing.box import Box
from confmesh_ns.meshing.extract import Mesher
from confmesh_ns.meshing.mask import Mask
from confmesh_ns.meshing.paint import Painter
from confmesh_ns.photo import Photo
from confmesh_ns.progress import with_progress
from confmesh_ns.render import render
from confmesh_ns.settings import ExportSettings, MeshSettings
from confmesh_ns.survey import Survey

_DISAGREEMENT = 0.12
"""A photo counts little where it is this far from the Gaussians' colour, as it is on a passer-by."""
_FEATHER = 0.1
"""A photo fades out over this share of its size at each border."""


class Palette(Protocol):
    """What a texture is baked from. All is in the trained frame."""

    @property
    def survey(self) -> Survey: ...

    def colours(self, points: np.ndarray, normals: np.ndarray) -> np.ndarray:
        """[n, 3] in 0..1, as the photos show these points of the surface."""


class Source(Palette, Protocol):
    """One trained scene, or several blocks."""

    def mesh(self, settings: ExportSettings) -> Mesh: ...


def crop_box(settings: ExportSettings) -> Box | None:
    if settings.obb_center is None or settings.obb_scale is None:
        return None
    axes = Rotation.from_euler("xyz", settings.obb_rotation or (0, 0, 0)).as_matrix()
    return Box(np.array(settings.obb_center), axes, np.array(settings.obb_scale))


@dataclass
class TrainedScene:
    gaussians: Gaussians
    survey: Survey
    masks: Sequence[Mask | None]
    objective: Objective
    meshing: MeshSettings
    photos: Callable[[], Sequence[Photo] | None]
    """Loads them, if they are still there."""

    def as_asked(self, settings: ExportSettings) -> "TrainedScene":
        overrides = {name: value for name in ("rule", "min_views") if (value := getattr(settings, name)) is not None}
        return replace(self, meshing=replace(self.meshing, **overrides))

    @cached_property
    def mesher(self) -> Mesher:
        return Mesher(self.gaussians, self.survey.cameras, self.meshing, self.masks)

    def mesh(self, settings: ExportSettings) -> Mesh:
        box = crop_box(settings)
        if settings.method == "tsdf":
            from confmesh_ns.meshing.tsdf import fuse

            return fuse(self.mesher, box, settings.resolution)
        if settings.watertight:
            return self.mesher.closed_mesh(box or Box.around(self.mesher.open_mesh().vertices))
        return self.mesher.open_mesh(box)

    @torch.no_grad()
    def colours(self, points: np.ndarray, normals: np.ndarray) -> np.ndarray:
        means, photos = self.gaussians.means, self.photos()
        painter = Painter(self.mesher.field, means.new_tensor(points), means.new_tensor(normals), channels=3)
        for k in with_progress(range(len(self.survey.cameras)), "Baking the texture"):
            painter.add(k, *self._evened(k, photos[k] if photos else None))
        return painter.means().clamp_(0, 1).numpy(force=True)

    def _evened(self, k: int, photo: Photo | None) -> tuple[Tensor, Tensor]:
        """Photo k at the average exposure, and how far each of its pixels can be trusted."""
        camera, device = self.survey.cameras[k], self.gaussians.means.device
        rendering = render(self.gaussians, camera, geometry=False)
        background = self.objective.background(camera, device)
        drawn = rendering.over(background)
        x, y = (torch.linspace(0, 1, size, device=device) for size in (camera.width, camera.height))
        weights = (x.minimum(1 - x) / _FEATHER).clamp(0.01, 1) * (y.minimum(1 - y) / _FEATHER).clamp(0.01, 1)[
            None, :, None
        ]
        if photo is None:
            return drawn, weights
        colours, valid = photo.image(camera, device)
        colours = colours / self.objective.gain(rendering, background, k)
        miss = F.avg_pool2d((colours - drawn).square().mean(dim=0, keepdim=True), 3, 1, 1) / _DISAGREEMENT**2
        return colours, weights * valid / (1 + miss**2) ** 2
