"""What a posed capture holds, whatever its format."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np  # Before pycolmap, whose own zlib otherwise breaks later PNG writes.
import pycolmap

from confmesh_ns.scene.camera import Camera
from confmesh_ns.system.files import fingerprint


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

    @staticmethod
    def through(
        lens: pycolmap.Camera,
        path: Path,
        rotation: np.ndarray,
        translation: np.ndarray,
        mask: Path | None = None,
        upright: bool = False,
        held_out: bool = False,
    ) -> "Shot":
        focal, centre = (lens.focal_length_x, lens.focal_length_y), (lens.principal_point_x, lens.principal_point_y)
        camera = Camera(rotation, translation, *focal, *centre, lens.width, lens.height)
        return Shot(path, lens, camera, mask, upright, held_out)

    def posed(self, rotation: np.ndarray, translation: np.ndarray, lens: pycolmap.Camera | None = None) -> "Shot":
        """The same photo with another pose, and perhaps another lens."""
        return Shot.through(lens or self.lens, self.path, rotation, translation, self.mask, self.upright, self.held_out)


@dataclass(frozen=True)
class Capture:
    """Posed photos and sparse points, in the frame of the input's poses."""

    shots: list[Shot]
    points: np.ndarray
    """[n, 3] from structure from motion. There may be none."""
    colours: np.ndarray
    """[n, 3], uint8."""
    gps_origin: tuple[float, float, float] | None = None
    """Latitude, longitude and altitude, if the coordinates are metres east, north and up from there."""
    up: np.ndarray | None = None
    """A unit vector, once it has been estimated."""
    sources: list[Path] = field(default_factory=list)
    """The user's files that the poses and points were read from."""

    def files(self) -> list[Path]:
        """The photos and masks."""
        return [path for shot in self.shots for path in (shot.path, shot.mask) if path and path.is_file()]

    def fingerprint(self, folder: Path, *more: object) -> str:
        """A short name that changes with any photo, mask, pose or point, but not when their `folder` moves."""
        poses = [[*s.camera.rotation.flat, *s.camera.translation, *s.lens.params, s.held_out] for s in self.shots]
        lenses = [(shot.lens.model_name, shot.lens.width, shot.lens.height) for shot in self.shots]
        numbers = hashlib.sha256(np.concatenate([*poses, self.points.ravel(), self.colours.ravel()]).tobytes())
        return fingerprint(self.files(), folder, numbers.hexdigest(), lenses, *more)
