"""transforms.json, as nerfstudio and instant-ngp write it."""

import json
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pycolmap

from confmesh_ns.capture.capture import Capture, Shot
from confmesh_ns.capture.images import open_image
from confmesh_ns.system.errors import InputError
from confmesh_ns.system.report import leave_out

_EXTENSIONS = ("", ".png", ".jpg", ".jpeg", ".PNG", ".JPG", ".JPEG")
_NUMBERS = "w", "h", "fl_x", "fl_y", "cx", "cy", "camera_angle_x", "camera_angle_y"
_DISTORTION = "k1", "k2", "k3", "k4", "p1", "p2"


def read_transforms(path: Path, *, as_stored: bool = False) -> Capture:
    """With `as_stored`, the file's lists of photos to train on and its `applied_scale` are ignored."""
    try:
        shared = json.loads(path.read_bytes())
        scale = 1 if as_stored else float(shared.get("applied_scale", 1))
        shots = [_shot(path.parent, shared | frame, scale) for frame in shared["frames"]]
        shots = shots if as_stored else _split(shots, path, shared)
        cloud = path.parent / name.replace("\\", "/") if (name := shared.get("ply_file_path")) else None
    except KeyError as error:
        raise InputError(f"{path} lacks the entry {error}.") from error
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not valid JSON: {error}") from error
    except (ValueError, TypeError, IndexError, AttributeError, ZeroDivisionError, OSError) as error:
        raise InputError(f"{path} cannot be read: {error}") from error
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


def _shot(folder: Path, entry: dict[str, Any], scale: float) -> Shot:
    path, mask = _file(folder, entry["file_path"]), _file(folder, name) if (name := entry.get("mask_path")) else None
    to_world = np.array(entry["transform_matrix"], float)
    # Its cameras have y up and z backward. Some writers also leave a scale in the axes.
    axes = to_world[:3, :3] * (1, -1, -1)
    rotation = (axes / np.linalg.norm(axes, axis=0)).T
    if np.linalg.det(rotation) < 0.99:
        raise ValueError(f"the axes in the transform_matrix of {path.name} are mirrored or skewed.")
    return Shot.through(_lens(entry, path), path, rotation, -rotation @ to_world[:3, 3] / scale, mask)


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


def _points(path: Path | None) -> tuple[np.ndarray, np.ndarray]:
    if path is None:
        return np.empty((0, 3)), np.empty((0, 3), np.uint8)
    from confmesh_ns.scene.geometry_files import load_geometry  # Slow to import, and most captures do without.

    cloud = load_geometry(path)
    points = np.asarray(getattr(cloud, "vertices", ())).reshape(-1, 3)
    colours = np.asarray(getattr(getattr(cloud, "visual", None), "vertex_colors", ()))
    return points, colours[:, :3] if 0 < len(colours) == len(points) else np.full(points.shape, 128, np.uint8)
