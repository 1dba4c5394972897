"""Finds the poses in a folder, and checks that they can be trained on."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from confmesh_ns.capture.capture import Capture
from confmesh_ns.capture.formats import (
    colmap,
    metashape,
    opensfm,
    polycam,
    realitycapture,
    record3d,
    scanner_app,
    transforms,
)
from confmesh_ns.capture.formats.common import parsing
from confmesh_ns.capture.frame import Frame
from confmesh_ns.capture.masks import find_masks
from confmesh_ns.capture.saved import folder_of, load_capture
from confmesh_ns.planning.limits import MAX_PHOTOS, require_at_most
from confmesh_ns.system.errors import InputError
from confmesh_ns.system.report import leave_out

MIN_PHOTOS = 3
_FORMATS: tuple[Any, ...] = transforms, colmap, scanner_app, polycam, record3d, opensfm, metashape, realitycapture
"""In order of preference."""
_MIN_BASELINE = 0.005
"""Cameras that spread over less than this share of the distance to the scene are refused: they show no depth."""


def has_poses(path: Path) -> bool:
    """Whether `path` is or holds poses in any of the formats. Raises an InputError if it does not exist."""
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    return any(kind.find(path) for kind in _FORMATS)


def read_capture(path: Path, *, as_released: bool = False) -> Capture:
    """`path` is a folder with poses, or a transforms.json.

    Runs of version 0.1.0 did not keep given poses, so those are read again `as_released`.
    """
    if not has_poses(path):
        raise InputError(f"no poses in {path}: it has no transforms.json, COLMAP model (sparse/0) or app's export.")
    kind, file = next((kind, file) for kind in (colmap,) * as_released + _FORMATS if (file := kind.find(path)))
    with parsing(file):
        capture = kind.read(file, folder_of(path), **{"as_stored": True} if as_released and kind is transforms else {})
    if as_released:
        capture = replace(capture, shots=[replace(shot, depth=None) for shot in capture.shots])
    return _usable(capture, path)


def read_saved(path: Path, saved: Path) -> tuple[Capture, Frame]:
    """The capture at `path` and its trained frame, with the poses that were `saved` for it."""
    capture, frame = load_capture(saved, path)
    return _usable(capture, path, whole=False), frame


def require_enough(count: int, where: Path) -> None:
    if count < MIN_PHOTOS:
        raise InputError(f"only {count} usable photos in {where}: a mesh needs at least {MIN_PHOTOS}.")


def _usable(capture: Capture, path: Path, *, whole: bool = True) -> Capture:
    if not capture.shots:
        raise InputError(f"no poses in {path}: its model lists no photos.")
    require_at_most(len(capture.shots), MAX_PHOTOS, f"the number of photos in {path}")
    present = [shot for shot in capture.shots if shot.path.is_file()]
    missing = [shot.path for shot in capture.shots if not shot.path.is_file()]
    if not present:
        raise InputError(f"no images: none of the {len(missing)} posed photos exists, such as {missing[0]}")
    leave_out(missing, "there is a pose, but no such file")
    require_enough(sum(not (shot.held_out or shot.face) for shot in present), path)
    for shot in present:
        if not np.isfinite([*shot.camera.centre, *shot.lens.params]).all() or min(shot.camera.fx, shot.camera.fy) <= 0:
            raise InputError(f"the pose or lens of {shot.path} is not valid.")
    finite = np.isfinite(capture.points).all(axis=1)
    capture = replace(capture, points=capture.points[finite], colours=capture.colours[finite])
    centres = np.array([shot.camera.centre for shot in present])
    distance = np.quantile(np.linalg.norm(capture.points - centres[0], axis=1), 0.1) if finite.any() else 0
    if np.ptp(centres, axis=0).max() < max(_MIN_BASELINE * distance, 1e-9):
        raise InputError(f"every photo in {path} was taken from the same place, so they show no depth.")
    if not any(shot.mask for shot in present) and (path.is_dir() or path.suffix.lower() == ".json"):
        masks = find_masks(folder_of(path), [shot.path for shot in present], whole=whole)
        present = [replace(shot, mask=mask) for shot, mask in zip(present, masks)]
    return replace(capture, shots=present)
