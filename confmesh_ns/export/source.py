"""What a mesh is exported from: one trained scene, or anything else that can give a surface and its colours."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from confmesh_ns.capture import Capture
from confmesh_ns.capture.survey import Survey
from confmesh_ns.density.footprints import pixel_footprints
from confmesh_ns.export.colours import surface_colours
from confmesh_ns.export.tidy import tidied
from confmesh_ns.losses import Objective
from confmesh_ns.meshing import Mesh
from confmesh_ns.meshing.box import Box
from confmesh_ns.meshing.extract import Mesher
from confmesh_ns.meshing.mask import Mask
from confmesh_ns.refinement.refine import evened, refined
from confmesh_ns.remeshing.draft import Draft
from confmesh_ns.scene.camera import Camera
from confmesh_ns.scene.gaussians import Gaussians
from confmesh_ns.scene.originals import Originals
from confmesh_ns.settings import ExportSettings, MeshSettings
from confmesh_ns.subject.find import find_subject
from confmesh_ns.system.report import Report, stage

_ON_BOX = 1e-3
"""A vertex that is within this share of a box's size from one of its sides lies on it."""


class Palette(Protocol):
    """What a mesh is coloured from. All is in the trained frame."""

    @property
    def survey(self) -> Survey: ...

    @property
    def sharpest_cameras(self) -> Sequence[Camera]:
        """The training cameras at the full size of their photos, or at the training size if the photos are gone."""

    def colours(self, points: np.ndarray, normals: np.ndarray, shrink: float) -> np.ndarray:
        """[n, 3], uint8: how the photos, shrunk by this factor, show these points of the surface."""


class Source(Palette, Protocol):
    """One trained scene, or several blocks."""

    @property
    def report(self) -> Report:
        """What is known of it so far."""

    @property
    def capture(self) -> Capture:
        """In the frame of the input's poses. An InputError if the photos are gone."""

    def around_subject(self, settings: ExportSettings) -> ExportSettings:
        """The settings with a crop box around the subject, if they ask for an object and have none."""

    def refined_mesh(self, settings: ExportSettings) -> Mesh:
        """The surface in the trained frame, before decimation."""


def crop_box(settings: ExportSettings) -> Box | None:
    """The box that the options describe, in the trained frame, or None if they ask for no crop."""
    if settings.obb_center is None or settings.obb_scale is None:
        return None
    axes = Rotation.from_euler("xyz", settings.obb_rotation or (0, 0, 0)).as_matrix()
    return Box(np.array(settings.obb_center), axes, np.array(settings.obb_scale))


def with_crop_box(settings: ExportSettings, box: Box) -> ExportSettings:
    parts = box.centre, Rotation.from_matrix(box.axes).as_euler("xyz"), box.sides
    centre, rotation, sides = (tuple(part.tolist()) for part in parts)
    return replace(settings, obb_center=centre, obb_rotation=rotation, obb_scale=sides)


def footprints_at(points: np.ndarray, palette: Palette) -> np.ndarray:
    """[n]: the width of the sharpest photo's pixel at each point."""
    return pixel_footprints(torch.from_numpy(points).float(), palette.sharpest_cameras)[:, 0].numpy()


@dataclass
class TrainedScene:
    """A trained model with all that meshing and colouring it needs, in the trained frame."""

    gaussians: Gaussians
    survey: Survey
    masks: Sequence[Mask | None]
    objective: Objective
    meshing: MeshSettings
    find_originals: Callable[[], Originals | None]
    """Gives None if the photos are gone."""
    report: Report = field(default_factory=Report)
    find_capture: Callable[[], Capture] = lambda: Capture([])

    def as_asked(self, settings: ExportSettings) -> "TrainedScene":
        """A copy whose meshing settings are the run's own, except where the export's options give others."""
        names = "rule", "min_views", "refine_megapixels"
        overrides = {name: value for name in names if (value := getattr(settings, name)) is not None}
        if settings.min_confidence is not None:
            overrides["trim_below"] = 0
        return replace(self, meshing=replace(self.meshing, **overrides))

    @cached_property
    def mesher(self) -> Mesher:
        return Mesher(self.gaussians, self.survey.cameras, self.meshing, self.masks)

    @cached_property
    def originals(self) -> Originals | None:
        return self.find_originals()

    @property
    def sharpest_cameras(self) -> Sequence[Camera]:
        return (self.originals or self.survey).cameras

    @property
    def capture(self) -> Capture:
        return self.find_capture()

    @stage("finding the subject")
    def subject(self) -> tuple[Box, np.ndarray]:
        """The box around it, and its [n, 3] vertices."""
        return find_subject(self.mesher.open_mesh(), self.survey.cameras, self.survey.frame.rotation @ self.survey.up)

    def around_subject(self, settings: ExportSettings) -> ExportSettings:
        if not settings.object or crop_box(settings):
            return settings
        return with_crop_box(settings, self.subject()[0])

    def refined_mesh(self, settings: ExportSettings) -> Mesh:
        with stage("meshing"):
            mesh, box = self._extracted(settings)
        with stage("refinement"):
            return self.refined(mesh, box).finished(mesh)

    def _extracted(self, settings: ExportSettings) -> tuple[Mesh, Box | None]:
        """The Gaussians' own surface, and the box that it was cropped to."""
        box = crop_box(settings)
        if settings.method == "tsdf":
            from confmesh_ns.meshing.tsdf import fuse

            mesh = fuse(self.mesher, box, settings.resolution)
        elif settings.watertight:
            mesh = self.mesher.closed_mesh(box := box or Box.around(self.mesher.open_mesh().vertices))
        else:
            mesh = self.mesher.open_mesh(box)
        return tidied(mesh, settings), box

    def refined(self, mesh: Mesh, box: Box | None, pinned: np.ndarray | None = None) -> Draft:
        """Refines `mesh`, keeping it in the `box` and flat on its sides. The [V] flags `pinned` hold vertices still."""
        draft = Draft.of(mesh, footprints_at(mesh.vertices, self), pinned)
        if not (megapixels := self.meshing.refine_megapixels):
            return draft
        if box:
            draft = draft._replace(pinned=draft.pinned | ~box.holds(torch.from_numpy(draft.vertices), -_ON_BOX).numpy())
        if self.originals:
            assert mesh.matteness is not None
            draft = refined(draft, mesh.matteness, self.originals, self.mesher.field, megapixels)
        else:
            draft = evened(draft)
        if box:
            draft.vertices[~draft.pinned] = box.clamped(draft.vertices[~draft.pinned])
        return draft

    def colours(self, points: np.ndarray, normals: np.ndarray, shrink: float) -> np.ndarray:
        return surface_colours(self.mesher, self.objective, self.originals, points, normals, shrink)
