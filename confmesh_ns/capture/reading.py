"""Finds the poses in a folder, and checks that they can be trained on."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from confmesh_ns.capture.capture import Capture
from confmesh_ns.capture.colmap import find_models, read_colmap
from confmesh_ns.capture.transforms import read_transforms
from confmesh_ns.errors import InputError
from confmesh_ns.progress import say

MIN_PHOTOS = 3


def read_capture(path: Path) -> Capture:
    """`path` is a folder with a COLMAP model or a transforms.json, in that order of preference, or the JSON file."""
    capture = _read_any(path)
    if not capture.shots:
        raise InputError(f"no poses in {path}: its model lists no photos.")
    present = [shot for shot in capture.shots if shot.path.is_file()]
    missing = [str(shot.path) for shot in capture.shots if not shot.path.is_file()]
    if not present:
        raise InputError(f"no images: none of the {len(missing)} posed photos exists, such as {missing[0]}.")
    if missing:
        say(f"Skipping {len(missing)} posed photos that do not exist: {', '.join(missing)}")
    if len(present) < MIN_PHOTOS:
        raise InputError(f"only {len(present)} posed photos in {path}: a mesh needs at least {MIN_PHOTOS}.")
    for shot in present:
        if not np.isfinite([*shot.camera.centre, *shot.lens.params]).all() or min(shot.camera.fx, shot.camera.fy) <= 0:
            raise InputError(f"the pose or lens of {shot.path} is not valid.")
    if np.ptp([shot.camera.centre for shot in present], axis=0).max() < 1e-9:
        raise InputError(f"every photo in {path} was taken from the same place, so they show no depth.")
    return replace(capture, shots=present)


def _read_any(path: Path) -> Capture:
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if path.is_file() and path.suffix.lower() == ".json":
        return read_transforms(path)
    if models := find_models(path):
        return read_colmap(path, models)
    if (path / "transforms.json").is_file():
        return read_transforms(path / "transforms.json")
    raise InputError(f"no poses in {path}: it has neither a COLMAP model (sparse/0) nor a transforms.json.")
