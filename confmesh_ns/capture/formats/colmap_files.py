"""The cameras, images and points of a COLMAP model, text or binary.

pycolmap's own readers allocate without end on a file that is cut short, cut names at a space, and lose photos and
points from text whose lines another program has tidied.
"""

import os
import re
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pycolmap

from confmesh_ns.system.errors import InputError

Lens = tuple[int, pycolmap.Camera]
Pose = tuple[bytes, int, list[float]]
"""A photo's name, its lens's number, and from the world to the camera a quaternion (w, x, y, z) and a translation."""
Point = tuple[float, ...]
"""x, y, z, red, green and blue."""


def model_files(place: Path) -> list[Path]:
    suffix = "bin" if (place / "cameras.bin").is_file() else "txt"
    return [place / f"{name}.{suffix}" for name in ("cameras", "images", "points3D")]


def read_lenses(path: Path) -> dict[int, pycolmap.Camera]:
    return dict(_records(path, _text_lens, _binary_lens))


def read_poses(path: Path) -> list[Pose]:
    return _records(path, _text_pose, _binary_pose)


def read_points(path: Path) -> np.ndarray:
    """[n, 6]. A model need not have the file."""
    return np.array(_records(path, _text_point, _binary_point) if path.exists() else []).reshape(-1, 6)


class _Cursor:
    def __init__(self, content: bytes) -> None:
        self.content, self.at = content, 0

    def take(self, layout: str) -> tuple[Any, ...]:
        values = struct.unpack_from(layout := f"<{layout}", self.content, self.at)
        self.at += struct.calcsize(layout)
        return values


def _records(path: Path, from_text: Callable[[bytes], Any], from_binary: Callable[[_Cursor], Any]) -> list[Any]:
    try:
        content = path.read_bytes()
        if path.suffix == ".txt":
            return list(_text_records(content, from_text))
        cursor = _Cursor(content)
        return [from_binary(cursor) for _ in range(cursor.take("Q")[0])]
    except (struct.error, OverflowError) as error:
        raise InputError(f"{path} cannot be read: it is cut short or damaged.") from error
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read: {getattr(error, 'strerror', error)}.") from error


def _text_records(content: bytes, parse: Callable[[bytes], Any]) -> Iterator[Any]:
    for number, line in enumerate(content.removeprefix(b"\xef\xbb\xbf").splitlines(), start=1):
        try:
            if (line := line.strip()) and not line.startswith(b"#") and (record := parse(line)) is not None:
                yield record
        except (ValueError, IndexError) as error:
            raise ValueError(f"line {number} is not valid, beginning {os.fsdecode(line[:40])!r}") from error


def _lens(model: Any, width: int, height: int, params: Callable[[int], Any]) -> pycolmap.Camera:
    known = pycolmap.CameraModelId.__members__
    if not (names := [name for name, value in known.items() if model in (name, value.value) and name != "INVALID"]):
        raise ValueError(f"there is no camera model {model}")
    lens = pycolmap.Camera.create_from_model_name(0, names[0], 1, 1, 1)
    lens.width, lens.height, lens.params = width, height, params(len(lens.params))
    if not lens.verify_params():
        raise ValueError(f"{model} has another number of parameters")
    return lens


def _text_lens(line: bytes) -> Lens:
    number, model, width, height, *params = line.split()
    return int(number), _lens(model.decode(), abs(int(width)), abs(int(height)), lambda _: list(map(float, params)))


def _binary_lens(cursor: _Cursor) -> Lens:
    number, model, width, height = cursor.take("IiQQ")
    return number, _lens(model, width, height, lambda count: cursor.take(f"{count}d"))


def _text_pose(line: bytes) -> Pose | None:
    """None for a line of keypoints. That is told by its content, as an empty one may have been dropped."""
    if re.fullmatch(rb"[-+.\deE\s]*", line) and len(line.split()) % 3 == 0:
        return None
    _, *pose, lens, name = line.split(maxsplit=9)
    return name, int(lens), [float(pose[k]) for k in range(7)]


def _binary_pose(cursor: _Cursor) -> Pose:
    _, *pose, lens = cursor.take("I7dI")
    name, keypoints = cursor.take(f"{max(cursor.content.find(0, cursor.at) - cursor.at, 0)}sxQ")
    cursor.take(f"{24 * keypoints}x")
    return name, lens, pose


def _text_point(line: bytes) -> Point:
    fields = line.split(maxsplit=7)
    return tuple(float(fields[k]) for k in range(1, 7))


def _binary_point(cursor: _Cursor) -> Point:
    *point, sightings = cursor.take("8x3d3B8xQ")
    cursor.take(f"{8 * sightings}x")
    return tuple(point)
