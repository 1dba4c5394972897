"""Polycam's raw data, unzipped."""

from pathlib import Path

import numpy as np

from confmesh_ns.capture.capture import Capture, DepthFile, Shot
from confmesh_ns.capture.formats.common import ARKIT, first_file, from_axes, parsing, read_json, well_spaced
from confmesh_ns.capture.lenses import brown_lens
from confmesh_ns.system.report import leave_out

_MARGIN = 15
"""Polycam's undistortion leaves a black border of up to so many pixels."""


def find(folder: Path) -> Path | None:
    """The corrected cameras are those after Polycam's own adjustment, which a large capture may lack."""
    places = (folder / "keyframes" / name for name in ("corrected_cameras", "cameras"))
    return next((place for place in places if any(place.glob("*.json"))), None)


def read(path: Path, folder: Path) -> Capture:
    frames = sorted(path.glob("[!.]*.json"), key=lambda frame: frame.stem.zfill(20))
    if path.name != "cameras":
        leave_out([*path.parent.glob("cameras/*"), *path.parent.glob("images/*")], "the corrected ones are used")
    return Capture(well_spaced(list(map(_shot, frames))), world=ARKIT, sources=frames)


def _shot(path: Path) -> Shot:
    keyframes, images = path.parents[1], path.parent.name.replace("cameras", "images")
    depth, confidence = (first_file(keyframes / kind / f"{path.stem}.png") for kind in ("depth", "confidence"))
    with parsing(path):
        frame = read_json(path)
        to_world = np.array([[frame[f"t_{row}{column}"] for column in range(4)] for row in range(3)], float)
        lens = brown_lens((frame["width"], frame["height"]), [frame[name] for name in ("fx", "fy", "cx", "cy")])
        pose = from_axes(to_world[:, :3], to_world[:, 3], opengl=True)
    photo = keyframes / images / f"{path.stem}.jpg"
    return Shot.through(lens, photo, *pose, depth=depth and DepthFile(depth, confidence), margin=_MARGIN)
