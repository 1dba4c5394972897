"""The "All Data" export of the iPhone's 3D Scanner App."""

from pathlib import Path

import numpy as np

from confmesh_ns.capture.capture import Capture, DepthFile, Shot
from confmesh_ns.capture.formats.common import ARKIT, first_file, from_axes, parsing, read_json, well_spaced
from confmesh_ns.capture.lenses import brown_lens


def find(folder: Path) -> Path | None:
    return next(iter(_frames(folder)), None)


def read(path: Path, folder: Path) -> Capture:
    frames = _frames(folder)
    return Capture(well_spaced(list(map(_shot, frames))), world=ARKIT, sources=frames)


def _frames(folder: Path) -> list[Path]:
    """The app saves poses and depth more often than photos."""
    return [path for path in sorted(folder.glob(f"frame_{5 * '[0-9]'}.json")) if path.with_suffix(".jpg").is_file()]


def _shot(path: Path) -> Shot:
    depth, confidence = (first_file(path.with_name(f"{kind}{path.stem[5:]}.png")) for kind in ("depth", "conf"))
    with parsing(path):
        frame = read_json(path)
        to_world = np.array(frame["cameraPoseARFrame"], float).reshape(4, 4)
        fx, _, cx, _, fy, cy, *_ = frame["intrinsics"]
        # The photos may have been shrunk. OpenGL's projection gives the size that the intrinsics are for.
        size = round(2 * fx / frame["projectionMatrix"][0]), round(2 * fy / frame["projectionMatrix"][5])
        lens = brown_lens(size, (fx, fy, cx + 0.5, cy + 0.5))
        pose = from_axes(to_world[:3, :3], to_world[:3, 3], opengl=True)
    return Shot.through(lens, path.with_suffix(".jpg"), *pose, depth=depth and DepthFile(depth, confidence))
