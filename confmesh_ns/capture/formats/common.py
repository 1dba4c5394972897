"""What the readers share."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np

from confmesh_ns.capture.capture import Shot
from confmesh_ns.capture.listing import list_photos
from confmesh_ns.capture.world import Y_UP, World
from confmesh_ns.system.errors import InputError
from confmesh_ns.system.report import leave_out

ARKIT = World(Y_UP, "the phone's tracking")
_FEW, _SPACING, _DISTANCE = 100, 0.05, 1.5
"""Of more frames than so many, those are used whose view has moved by so many radians, so many metres away."""


@contextmanager
def parsing(path: Path) -> Iterator[None]:
    """Turns whatever a damaged file makes its reader raise into one line."""
    try:
        yield
    except KeyError as error:
        raise InputError(f"{path} lacks the entry {error}.") from error
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not valid JSON: {error}") from error
    except (ValueError, TypeError, IndexError, AttributeError, ZeroDivisionError, OSError, ParseError) as error:
        raise InputError(f"{path} cannot be read: {error}") from error


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def first_file(*paths: Path) -> Path | None:
    return next(filter(Path.is_file, paths), None)


def find_by_content(folder: Path, suffix: str, *words: bytes) -> Path | None:
    """The file in `folder` with this ending that has all the `words` near its start. Its name is the user's choice."""

    def fits(path: Path) -> bool:
        with path.open("rb") as file:
            head = file.read(4096)
        return all(word in head for word in words)

    files = (path for path in sorted(folder.glob("[!.]*")) if path.suffix.lower() == suffix and path.is_file())
    return next(filter(fits, files), None)


def from_axes(axes: np.ndarray, centre: np.ndarray, *, opengl: bool) -> tuple[np.ndarray, np.ndarray]:
    """Our rotation and translation for a camera whose [3, 3] axes, of any length, are columns.

    In OpenGL's convention y is up and z backward.
    """
    axes = axes * ((1, -1, -1) if opengl else 1)
    rotation = (axes / np.linalg.norm(axes, axis=0)).T
    if np.linalg.det(rotation) < 0.99:
        raise ValueError("a camera's axes are mirrored or skewed.")
    return rotation, -rotation @ centre


def photo_finder(folder: Path) -> Callable[[str], Path]:
    """For tools that name a photo without its folder, and perhaps without its ending."""
    found: dict[str, list[Path]] = {}
    for path in list_photos(folder / "images" if (folder / "images").is_dir() else folder):
        for name in (path.name, path.stem):
            found.setdefault(name.lower(), []).append(path)

    def find(name: str) -> Path:
        name = name.replace("\\", "/").rpartition("/")[2]
        paths = found.get(name.lower()) or found.get(Path(name).stem.lower()) or [folder / name]
        if len(paths) > 1:
            raise ValueError(f"{name} could be {paths[0]} or {paths[1]}.")
        return paths[0]

    return find


def well_spaced(shots: list[Shot]) -> list[Shot]:
    """Of a phone's frames in their order, those that add a view. It may record sixty a second."""
    if len(shots) <= _FEW:
        return shots
    kept, dropped = shots[:1], list[Shot]()
    for shot in shots[1:]:
        this, last = shot.camera, kept[-1].camera
        turn, step = np.linalg.norm(this.rotation[2] - last.rotation[2]), np.linalg.norm(this.centre - last.centre)
        (dropped if turn + step / _DISTANCE < _SPACING else kept).append(shot)
    leave_out([shot.path for shot in dropped], "almost the same view as the frame before")
    return kept
