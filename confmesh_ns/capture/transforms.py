"""transforms.json, as nerfstudio and instant-ngp write it."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import pycolmap

from confmesh_ns.capture.capture import Capture, Shot
from confmesh_ns.capture.images import open_image
from confmesh_ns.system.errors import InputError

_EXTENSIONS = ("", ".png", ".jpg", ".jpeg", ".PNG", ".JPG", ".JPEG")
_NUMBERS = "w", "h", "fl_x", "fl_y", "cx", "cy", "camera_angle_x", "camera_angle_y"
_DISTORTION = "k1", "k2", "k3", "k4", "p1", "p2"


def read_transforms(path: Path) -> Capture:
    try:
        shared = json.loads(path.read_bytes())
        shots = [_shot(path.parent, shared | frame) for frame in shared["frames"]]
    except KeyError as error:
        raise InputError(f"{path} lacks the entry {error}.") from error
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not valid JSON: {error}") from error
    except (ValueError, TypeError, IndexError, AttributeError, ZeroDivisionError, OSError) as error:
        raise InputError(f"{path} cannot be read: {error}") from error
    return Capture(sorted(shots, key=lambda shot: shot.path), *_points(path.parent, shared.get("ply_file_path")))


def _file(folder: Path, name: str) -> Path:
    named = folder / name.replace("\\", "/")
    return next((found for extension in _EXTENSIONS if (found := Path(f"{named}{extension}")).is_file()), named)


def _shot(folder: Path, entry: dict[str, Any]) -> Shot:
    path, mask = _file(folder, entry["file_path"]), _file(folder, name) if (name := entry.get("mask_path")) else None
    to_world = np.array(entry["transform_matrix"], float)
    # Its cameras have y up and z backward. Some writers also leave a scale in the axes.
    axes = to_world[:3, :3] * (1, -1, -1)
    rotation = (axes / np.linalg.norm(axes, axis=0)).T
    return Shot.through(_lens(entry, path), path, rotation, -rotation @ to_world[:3, 3], mask)


def _lens(entry: dict[str, Any], path: Path) -> pycolmap.Camera:
    entry = entry | {name: float(entry[name]) for name in _NUMBERS if name in entry}  # Some tools write them as text.
    if "w" in entry and "h" in entry:
        width, height = int(entry["w"]), int(entry["h"])
    elif path.is_file():
        with open_image(path) as image:
            width, height = image.size
    else:
        width = height = 1  # The shot is about to be dropped.
    fx = entry["fl_x"] if "fl_x" in entry else width / 2 / math.tan(entry["camera_angle_x"] / 2)
    fy = entry.get("fl_y", height / 2 / math.tan(entry["camera_angle_y"] / 2) if "camera_angle_y" in entry else fx)
    pinhole = [fx, fy, entry.get("cx", width / 2), entry.get("cy", height / 2)]
    k1, k2, k3, k4, p1, p2 = map(float, entry.get("distortion_params") or (entry.get(name, 0) for name in _DISTORTION))
    model = "OPENCV_FISHEYE" if entry.get("is_fisheye") else entry.get("camera_model", "OPENCV")
    if model == "OPENCV_FISHEYE":
        return pycolmap.Camera(model=model, width=width, height=height, params=[*pinhole, k1, k2, k3, k4])
    if model not in ("SIMPLE_PINHOLE", "PINHOLE", "SIMPLE_RADIAL", "RADIAL", "OPENCV"):
        raise ValueError(f"the camera model {model} is not supported.")
    if k4:
        raise ValueError("k4 is not zero, and writers disagree on what it means outside OPENCV_FISHEYE.")
    return pycolmap.Camera(
        model="FULL_OPENCV", width=width, height=height, params=[*pinhole, k1, k2, p1, p2, k3, 0, 0, 0]
    )


def _points(folder: Path, name: str | None) -> tuple[np.ndarray, np.ndarray]:
    if name is None:
        return np.empty((0, 3)), np.empty((0, 3), np.uint8)
    import trimesh  # Slow to import, and most captures do without.

    path = folder / name.replace("\\", "/")
    try:
        cloud: Any = trimesh.load(path, process=False)
        points, colours = np.asarray(cloud.vertices), np.asarray(cloud.visual.vertex_colors)
    except (OSError, ValueError, AttributeError) as error:
        raise InputError(f"the point cloud {path} cannot be read: {error}") from error
    return points, colours[:, :3] if len(colours) == len(points) else np.full(points.shape, 128, np.uint8)
