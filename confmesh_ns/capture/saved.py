"""A capture and its frame in one file of our own: the poses that we found, or one block's part of a capture."""

import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pycolmap

from confmesh_ns.capture.capture import Capture, DepthFile, Shot
from confmesh_ns.capture.frame import Frame
from confmesh_ns.capture.world import World
from confmesh_ns.system.errors import InputError
from confmesh_ns.system.files import whole_or_nothing


def folder_of(data: Path) -> Path:
    """What the names of the input's photos and masks are relative to."""
    return data.parent if data.suffix.lower() == ".json" and not data.is_dir() else data


def save_capture(file: Path, data: Path, capture: Capture, frame: Frame) -> None:
    """Writes the capture and its frame to `file`.

    Paths are kept relative to the user's `data` or else to the file, so that either can be moved.
    """

    def place(path: Path) -> tuple[bool, str, str]:
        in_data = path.is_relative_to(folder := folder_of(data))
        return in_data, os.path.relpath(path, folder if in_data else file.parent), str(path)

    shots = [
        {
            "path": place(shot.path),
            "mask": shot.mask and place(shot.mask),
            "upright": shot.upright,
            "held_out": shot.held_out,
            "depth": shot.depth and [*(path and place(path) for path in shot.depth[:2]), shot.depth.scale],
            "face": shot.face,
            "margin": shot.margin,
            "window": shot.window,
            "lens": [shot.lens.model_name, shot.lens.width, shot.lens.height, shot.lens.params.tolist()],
            "pose": [shot.camera.rotation.tolist(), shot.camera.translation.tolist()],
        }
        for shot in capture.shots
    ]
    text = np.frombuffer(json.dumps({"shots": shots} | asdict(capture.world)).encode(), np.uint8)
    with whole_or_nothing(file) as partial:
        np.savez(partial, text=text, points=capture.points, colours=capture.colours, **asdict(frame))


def load_capture(file: Path, data: Path) -> tuple[Capture, Frame]:
    """Reads what `save_capture` wrote, for photos that are now at `data`."""

    def found(place: list[Any]) -> Path:
        path = Path(os.path.normpath((folder_of(data) if place[0] else file.parent) / place[1]))
        return path if place[0] or path.exists() else Path(place[-1])  # The file may have moved alone.

    def shot(entry: dict[str, Any]) -> Shot:
        lens = pycolmap.Camera(**dict(zip(("model", "width", "height", "params"), entry["lens"])))
        rotation, translation = map(np.array, entry["pose"])
        mask = entry["mask"] and found(entry["mask"])
        details: dict[str, Any] = {
            name: entry[name] for name in ("upright", "held_out", "face", "margin") if name in entry
        }
        if depth := entry.get("depth"):
            details["depth"] = DepthFile(found(depth[0]), depth[1] and found(depth[1]), depth[2])
        whole = Shot.through(lens, found(entry["path"]), rotation, translation, mask=mask, **details)
        return whole.within(tuple(entry["window"])) if entry.get("window") else whole

    if not file.is_file():
        raise InputError(f"{file}, which holds this run's poses, is gone.")
    try:
        with np.load(file) as arrays:
            text, points, colours = json.loads(arrays["text"].tobytes()), arrays["points"], arrays["colours"]
            frame = Frame(arrays["rotation"], arrays["origin"], float(arrays["scale"]))
    except (BadZipFile, EOFError, KeyError, ValueError) as error:
        raise InputError(f"{file} is damaged. Delete its folder, and the poses will be found again.") from error
    return Capture(list(map(shot, text["shots"])), points, colours, World.from_state(text)), frame
