"""A capture and its frame in one file of our own: the poses that we found, or one block's part of a capture."""

import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pycolmap

from confmesh_ns.capture.capture import Capture, Shot
from confmesh_ns.capture.frame import Frame
from confmesh_ns.system.errors import InputError
from confmesh_ns.system.files import whole_or_nothing


def save_capture(file: Path, data: Path, capture: Capture, frame: Frame) -> None:
    """Writes the capture and its frame to `file`.

    Paths are kept relative to the user's `data` or else to the file, so that either can be moved.
    """

    def place(path: Path | None) -> tuple[bool, str] | None:
        in_data = path is not None and path.is_relative_to(data)
        return None if path is None else (in_data, os.path.relpath(path, data if in_data else file.parent))

    shots = [
        {
            "path": place(shot.path),
            "mask": place(shot.mask),
            "upright": shot.upright,
            "lens": [shot.lens.model_name, shot.lens.width, shot.lens.height, shot.lens.params.tolist()],
            "pose": [shot.camera.rotation.tolist(), shot.camera.translation.tolist()],
        }
        for shot in capture.shots
    ]
    text = np.frombuffer(json.dumps({"shots": shots, "gps_origin": capture.gps_origin}).encode(), np.uint8)
    with whole_or_nothing(file) as partial:
        np.savez(partial, text=text, points=capture.points, colours=capture.colours, **asdict(frame))


def load_capture(file: Path, data: Path) -> tuple[Capture, Frame]:
    """Reads what `save_capture` wrote, for photos that are now at `data`."""

    def found(place: tuple[bool, str]) -> Path:
        return Path(os.path.normpath((data if place[0] else file.parent) / place[1]))

    def shot(entry: dict[str, Any]) -> Shot:
        lens = pycolmap.Camera(**dict(zip(("model", "width", "height", "params"), entry["lens"])))
        rotation, translation = map(np.array, entry["pose"])
        mask = entry["mask"] and found(entry["mask"])
        return Shot.through(lens, found(entry["path"]), rotation, translation, mask, entry["upright"])

    if not file.is_file():
        raise InputError(f"{file}, which holds this run's poses, is gone.")
    with np.load(file) as arrays:
        text = json.loads(arrays["text"].tobytes())
        capture = Capture(list(map(shot, text["shots"])), arrays["points"], arrays["colours"], text["gps_origin"])
        return capture, Frame(arrays["rotation"], arrays["origin"], float(arrays["scale"]))
