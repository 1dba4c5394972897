"""What a posed capture holds, whatever its format."""

import hashlib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np  # Before pycolmap, whose own zlib otherwise breaks later PNG writes.
import pycolmap

from confmesh_ns.capture.panorama import FACES, face_lens
from confmesh_ns.capture.world import World
from confmesh_ns.scene.camera import Camera
from confmesh_ns.system.files import fingerprint


class DepthFile(NamedTuple):
    """What a sensor measured along with a photo."""

    path: Path
    confidence: Path | None = None
    scale: float = 1
    """The length, in the poses' frame, of what the file calls a metre."""


@dataclass(frozen=True)
class Shot:
    """One photo's file, lens and pose."""

    path: Path
    lens: pycolmap.Camera
    camera: Camera
    """The pinhole camera that the photo is undistorted to."""
    mask: Path | None = None
    upright: bool = False
    """The pose is for the photo as its EXIF orientation shows it, and not for its pixels as they are stored."""
    held_out: bool = False
    """The input lists the photo for evaluation, and not for training."""
    depth: DepthFile | None = None
    face: int | None = None
    """If the file is a panorama: which of its faces this is. The lens and the pose are the face's."""
    margin: int = 0
    """So many of the lens's pixels along each edge do not count."""
    window: tuple[int, ...] | None = None
    """The left, top, width and height of the only part that the camera shows, in the lens's pixels."""

    @staticmethod
    def through(
        lens: pycolmap.Camera, path: Path, rotation: np.ndarray, translation: np.ndarray, **details: Any
    ) -> "Shot":
        return Shot(path, lens, _pinhole(lens, rotation, translation), **details)

    def posed(self, rotation: np.ndarray, translation: np.ndarray, lens: pycolmap.Camera | None = None) -> "Shot":
        """The same photo with another pose, and perhaps another lens."""
        return replace(self, lens=lens or self.lens, camera=_pinhole(lens or self.lens, rotation, translation))

    def within(self, window: tuple[int, ...]) -> "Shot":
        (left, top, width, height), c = window, self.camera
        return replace(
            self, window=window, camera=replace(c, cx=c.cx - left, cy=c.cy - top, width=width, height=height)
        )

    @property
    def whole_size(self) -> tuple[int, int]:
        """The width and height of the whole photo, with pixels as large as the camera's."""
        width, height = self.window[2:] if self.window else (self.lens.width, self.lens.height)
        return round(self.lens.width * self.camera.width / width), round(self.lens.height * self.camera.height / height)


def shots_of(
    lens: pycolmap.Camera, path: Path, rotation: np.ndarray, translation: np.ndarray, **details: Any
) -> list[Shot]:
    """The photo's one shot, or a panorama's faces."""
    if not lens.is_spherical():
        return [Shot.through(lens, path, rotation, translation, **details)]
    return [
        Shot.through(face_lens(lens.width), path, turn @ rotation, turn @ translation, **details, face=face)
        for face, turn in enumerate(FACES)
    ]


def _pinhole(lens: pycolmap.Camera, rotation: np.ndarray, translation: np.ndarray) -> Camera:
    focal, centre = (lens.focal_length_x, lens.focal_length_y), (lens.principal_point_x, lens.principal_point_y)
    return Camera(rotation, translation, *focal, *centre, lens.width, lens.height)


@dataclass(frozen=True)
class Capture:
    """Posed photos and sparse points, in the frame of the input's poses."""

    shots: list[Shot]
    points: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))
    """[n, 3] from structure from motion. There may be none."""
    colours: np.ndarray = field(default_factory=lambda: np.empty((0, 3), np.uint8))
    """[n, 3], uint8."""
    world: World = World()
    sources: list[Path] = field(default_factory=list)
    """The user's files that the poses and points were read from."""

    @property
    def cameras(self) -> list[Camera]:
        return [shot.camera for shot in self.shots]

    def photo_count(self) -> int:
        """A panorama counts once."""
        return sum(not shot.face for shot in self.shots)

    def files(self) -> list[Path]:
        """The photos, masks and depth maps."""
        paths = (path for shot in self.shots for path in (shot.path, shot.mask, *(shot.depth or ())[:2]))
        return [path for path in paths if isinstance(path, Path) and path.is_file()]

    def fingerprint(self, folder: Path, *more: object) -> str:
        """A short name that changes with any photo, mask, pose or point, but not when their `folder` moves."""
        poses = [[*s.camera.rotation.flat, *s.camera.translation, *s.lens.params, s.held_out] for s in self.shots]
        lenses = [(shot.lens.model_name, shot.lens.width, shot.lens.height, shot.window) for shot in self.shots]
        numbers = hashlib.sha256(np.concatenate([*poses, self.points.ravel(), self.colours.ravel()]).tobytes())
        return fingerprint(self.files(), folder, numbers.hexdigest(), lenses, self.world, *more)
