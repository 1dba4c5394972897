"""What a posed capture holds, whatever its format."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np  # Before pycolmap, whose own zlib otherwise breaks later PNG writes.
import pycolmap

from confmesh_ns.scene.camera import Camera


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

    @staticmethod
    def through(
        lens: pycolmap.Camera,
        path: Path,
        rotation: np.ndarray,
        translation: np.ndarray,
        mask: Path | None = None,
        upright: bool = False,
    ) -> "Shot":
        focal, centre = (lens.focal_length_x, lens.focal_length_y), (lens.principal_point_x, lens.principal_point_y)
        return Shot(path, lens, Camera(rotation, translation, *focal, *centre, lens.width, lens.height), mask, upright)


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
