"""transforms.json, as nerfstudio and instant-ngp write it."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pycolmap

from confmesh_ns.capture.capture import Capture, DepthFile, Shot, shots_of
from confmesh_ns.capture.formats.common import first_file, from_axes, read_json
from confmesh_ns.capture.images import photo_size
from confmesh_ns.capture.lenses import brown_lens, fisheye_lens
from confmesh_ns.capture.panorama import spherical_lens
from confmesh_ns.system.report import leave_out

_EXTENSIONS = ("", ".png", ".jpg", ".jpeg", ".PNG", ".JPG", ".JPEG")
_NUMBERS = "w", "h", "fl_x", "fl_y", "cx", "cy", "camera_angle_x", "camera_angle_y"
_DISTORTION = "k1", "k2", "k3", "k4", "p1", "p2"


def find(path: Path) -> Path | None:
    """The JSON file that `path` is or holds."""
    if path.is_file():
        return path if path.suffix.lower() == ".json" else None
    return first_file(path / "transforms.json", path / "transforms_train.json")


def read(path: Path, folder: Path, *, as_stored: bool = False) -> Capture:
    """With `as_stored`, the file's lists of photos to train on and its `applied_scale` are ignored."""
    shared = read_json(path)
    scale = 1 if as_stored else float(shared.get("applied_scale", 1))
    shots = [shot for frame in shared["frames"] for shot in _shots(folder, shared | frame, scale)]
    shots = shots if as_stored else _split(shots, path, shared)
    cloud = folder / name.replace("\\", "/") if (name := shared.get("ply_file_path")) else None
    points, colours = _points(cloud)
    sources = [path, cloud] if cloud else [path]
    return Capture(sorted(shots, key=lambda shot: shot.path), points / scale, colours, sources=sources)


def _split(shots: list[Shot], path: Path, shared: dict[str, Any]) -> list[Shot]:
    """As in nerfstudio, a photo that is in none of the lists is not used, unless there is no list to train on."""
    train, *others = (
        {_file(path.parent, name) for name in shared.get(f"{split}_filenames", ())}
        for split in ("train", "val", "test")
    )
    scored = set().union(*others) - train
    leave_out(sorted(scored), f"{path.name} holds them out, so only ns-eval uses them")
    unlisted = {shot.path for shot in shots if train} - train - scored
    leave_out(sorted(unlisted), f"not among the train_filenames of {path.name}")
    return [replace(shot, held_out=shot.path in scored) for shot in shots if shot.path not in unlisted]


def _file(folder: Path, name: str) -> Path:
    named = folder / name.replace("\\", "/")
    return next((found for extension in _EXTENSIONS if (found := Path(f"{named}{extension}")).is_file()), named)


def _shots(folder: Path, entry: dict[str, Any], scale: float) -> list[Shot]:
    path, to_world = _file(folder, entry["file_path"]), np.array(entry["transform_matrix"], float)
    mask, depth = (
        _file(folder, name) if (name := entry.get(key)) else None for key in ("mask_path", "depth_file_path")
    )
    pose = from_axes(to_world[:3, :3], to_world[:3, 3] / scale, opengl=True)
    return shots_of(_lens(entry, path), path, *pose, mask=mask, depth=depth and DepthFile(depth))


def _lens(entry: dict[str, Any], path: Path) -> pycolmap.Camera:
    entry = entry | {name: float(entry[name]) for name in _NUMBERS if name in entry}  # Some tools write them as text.
    width, height = (int(entry["w"]), int(entry["h"])) if "w" in entry and "h" in entry else photo_size(path)
    if entry.get("camera_model") == "EQUIRECTANGULAR":
        return spherical_lens(width, height)
    fx = entry["fl_x"] if "fl_x" in entry else width / 2 / math.tan(entry["camera_angle_x"] / 2)
    fy = entry.get("fl_y", height / 2 / math.tan(entry["camera_angle_y"] / 2) if "camera_angle_y" in entry else fx)
    pinhole = [fx, fy, entry.get("cx", width / 2), entry.get("cy", height / 2)]
    k1, k2, k3, k4, p1, p2 = map(float, entry.get("distortion_params") or (entry.get(name, 0) for name in _DISTORTION))
    model = "OPENCV_FISHEYE" if entry.get("is_fisheye") else entry.get("camera_model", "OPENCV")
    if model == "OPENCV_FISHEYE":
        return fisheye_lens((width, height), pinhole, (k1, k2, k3, k4))
    if model not in ("SIMPLE_PINHOLE", "PINHOLE", "SIMPLE_RADIAL", "RADIAL", "OPENCV"):
        raise ValueError(f"the camera model {model} is not supported.")
    if k4:
        raise ValueError("k4 is not zero, and writers disagree on what it means outside OPENCV_FISHEYE.")
    return brown_lens((width, height), pinhole, (k1, k2, k3, 0), (p1, p2))


def _points(path: Path | None) -> tuple[np.ndarray, np.ndarray]:
    if path is None:
        return np.empty((0, 3)), np.empty((0, 3), np.uint8)
    from confmesh_ns.scene.geometry_files import load_geometry  # Slow to import, and most captures do without.

    cloud = load_geometry(path)
    points = np.asarray(getattr(cloud, "vertices", ())).reshape(-1, 3)
    colours = np.asarray(getattr(getattr(cloud, "visual", None), "vertex_colors", ()))
    return points, colours[:, :3] if 0 < len(colours) == len(points) else np.full(points.shape, 128, np.uint8)
