"""RealityCapture's "Internal/External camera parameters", a CSV file."""

import csv
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from confmesh_ns.capture.capture import Capture, Shot
from confmesh_ns.capture.formats.common import find_by_content, from_axes, photo_finder
from confmesh_ns.capture.images import photo_size
from confmesh_ns.capture.lenses import brown_lens


def find(folder: Path) -> Path | None:
    return find_by_content(folder, ".csv", b"#name", b"pitch", b"k1")


def read(path: Path, folder: Path) -> Capture:
    find_photo, shots = photo_finder(folder), []
    for row in csv.DictReader(path.read_text("utf-8-sig").splitlines()):
        if name := row.pop("#name"):
            shots.append(_shot(find_photo(name), {column.strip(): float(value) for column, value in row.items()}))
    return Capture(sorted(shots, key=lambda shot: shot.path), sources=[path])


def _shot(photo: Path, row: dict[str, float]) -> Shot:
    side = max(size := photo_size(photo))
    focal = row["f"] * side / 36
    pinhole = focal, focal, size[0] / 2 + row["px"] * side, size[1] / 2 + row["py"] * side
    lens = brown_lens(size, pinhole, [row[f"k{k}"] for k in range(1, 5)], (row["t2"], row["t1"]))
    axes = Rotation.from_euler("ZXY", (-row["heading"], row["pitch"], row["roll"]), degrees=True).as_matrix()
    return Shot.through(lens, photo, *from_axes(axes, np.array([row["x"], row["y"], row["alt"]]), opengl=True))
