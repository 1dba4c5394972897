"""COLMAP models as captures."""

import os
from pathlib import Path

import numpy as np
import pycolmap

from confmesh_ns.capture.capture import Capture, shots_of
from confmesh_ns.capture.formats.colmap_files import model_files, read_lenses, read_points, read_poses
from confmesh_ns.system.errors import InputError
from confmesh_ns.system.progress import say


def find(folder: Path) -> Path | None:
    return next(iter(_models(folder)), None)


def _models(folder: Path) -> list[Path]:
    """The folders of the COLMAP models that belong to a capture's `folder`."""
    places = (place for pattern in ("sparse", "sparse/*", "colmap/sparse/*") for place in sorted(folder.glob(pattern)))
    return [place for place in places if model_files(place)[0].is_file()]


def read(path: Path, folder: Path) -> Capture:
    """Reads whichever of the folder's models has the most photos."""
    models = _models(folder)
    place, poses = max(((place, read_poses(model_files(place)[1])) for place in models), key=lambda pair: len(pair[1]))
    if len(models) > 1:
        say(f"Using {place}, the largest of {len(models)} COLMAP models ({len(poses)} photos).")
    files, shots = model_files(place), []
    lenses, points = read_lenses(files[0]), read_points(files[2])
    for name, number, (w, x, y, z, *translation) in sorted(poses):
        path = folder / "images" / os.fsdecode(name).replace("\\", "/")
        if (lens := lenses.get(number)) is None:
            raise InputError(f"{path.name} has camera {number}, which is not in {files[0]}.")
        rotation = pycolmap.Rotation3d(np.array([x, y, z, w]) / (np.linalg.norm([x, y, z, w]) or np.nan)).matrix()
        shots += shots_of(lens, path, rotation, np.array(translation))
    return Capture(shots, points[:, :3], points[:, 3:].astype(np.uint8), sources=files)
