"""Where a mesh lies in its file, and in what unit."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from confmesh_ns.capture.frame import Frame
from confmesh_ns.capture.survey import Survey
from confmesh_ns.capture.up import angle_between, levelling
from confmesh_ns.capture.world import Z_UP, World
from confmesh_ns.export.source import Source, crop_box
from confmesh_ns.meshing import Mesh
from confmesh_ns.meshing.box import Box
from confmesh_ns.posing.markers import metres_per_unit
from confmesh_ns.settings import ExportSettings, in_metres

_Y_UP = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])
_DISTANT = 1000
"""In scene sizes. Further from the origin, float32 would round the detail away."""
_STEEPEST_TABLE = np.radians(35)
"""A support that is steeper is a wall."""


@dataclass(frozen=True)
class Placement:
    """The frame that the user gets the mesh in. It is that of the poses, unless the options ask for another."""

    survey: Survey
    """With that frame in the place of the input's."""
    moved: Frame | None = None
    """From the poses' frame to that one, if they differ."""

    def of(self, mesh: Mesh, change: Frame | None = None) -> Mesh:
        """A mesh from the trained frame in this one, and after a further `change`."""
        frame = self.survey.frame.inverse().then(change) if change else self.survey.frame.inverse()
        vertices = self.survey.frame.to_input(mesh.vertices)
        return replace(
            mesh, vertices=change.from_input(vertices) if change else vertices, normals=mesh.normals @ frame.rotation.T
        )

    def unit(self, path: Path) -> str | None:
        """That of the file. Slicers take STL to be in millimetres."""
        kind = path.suffix.lower()
        return self.survey.world.metres_from and ("mm" if kind == ".3mf" or (kind == ".stl" and self.moved) else "m")

    def to_file(self, path: Path) -> Frame:
        """From this frame to the file's. Only PLY and OBJ hold more than float32, and GLB has y up."""
        frame, kind = self.survey.frame, path.suffix.lower()
        distant = kind not in (".ply", ".obj") and abs(frame.origin).max() * frame.scale > _DISTANT
        rotation = _Y_UP @ levelling(self.survey.up) if kind == ".glb" else np.eye(3)
        return Frame(rotation, frame.origin.round() if distant else np.zeros(3), 1000 if self.unit(path) == "mm" else 1)


def measured_scale(source: Source, settings: ExportSettings) -> float | None:
    """The metres in a unit of the poses, if the options ask for markers to be measured."""
    return metres_per_unit(source.capture.shots, in_metres(settings.marker_size)) if settings.marker_size else None


def place(mesh: Mesh, survey: Survey, settings: ExportSettings, measured: float | None) -> Placement:
    """For a finished mesh in the trained frame."""
    if not settings.placed:
        return Placement(survey)
    moved, world = Frame(np.eye(3), np.zeros(3), 1), World(tuple(survey.up.tolist()), survey.world.metres_from)
    points = survey.frame.to_input(mesh.vertices)
    if settings.object and (box := crop_box(settings)):
        rotation = _upright(box, survey) @ survey.frame.rotation
        low, high = (points @ rotation.T).min(axis=0), (points @ rotation.T).max(axis=0)
        moved, world = Frame(rotation, np.append((low + high)[:2] / 2, low[2]) @ rotation, 1), replace(world, up=Z_UP)
    if settings.size:
        scale = in_metres(settings.size) / np.ptp(moved.from_input(points), axis=0).max()
        moved, world = replace(moved, scale=scale), replace(world, metres_from="the given size")
    elif measured:
        moved, world = replace(moved, scale=measured), replace(world, metres_from="the markers")
    return Placement(replace(survey, frame=moved.inverse().then(survey.frame), world=world), moved)


def _upright(box: Box, survey: Survey) -> np.ndarray:
    """The rotation from the trained frame that stands the box on its floor, or has it face −y if that is a wall."""
    level = levelling(up := survey.frame.rotation @ survey.up)
    if angle_between(box.axes[:, 2], up) < _STEEPEST_TABLE:
        return box.axes.T
    x, y, _ = level @ box.axes[:, 2]
    return Rotation.from_euler("z", -np.pi / 2 - np.arctan2(y, x)).as_matrix() @ level
