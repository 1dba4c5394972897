"""COLMAP models, text or binary."""

import re
from pathlib import Path

import numpy as np
import pycolmap

from confmesh_ns.capture.capture import Capture, Shot
from confmesh_ns.system.errors import InputError
from confmesh_ns.system.progress import say


def find_models(folder: Path) -> list[Path]:
    """The folders of the COLMAP models that belong to a capture's `folder`."""
    places = (place for pattern in ("sparse", "sparse/*", "colmap/sparse/*") for place in sorted(folder.glob(pattern)))
    return [place for place in places if (place / "cameras.bin").is_file() or (place / "cameras.txt").is_file()]


def read_colmap(folder: Path, models: list[Path]) -> Capture:
    """Reads whichever of the `models` has the most photos."""
    place, model = max(((place, _open(place)) for place in models), key=lambda pair: pair[1].num_reg_images())
    if len(models) > 1:
        say(f"Using {place}, the largest of {len(models)} COLMAP models ({model.num_reg_images()} photos).")
    if not (place / "images.bin").is_file():
        _restore_names(model, place / "images.txt")
    return model_capture(model, folder / "images")


def model_capture(model: pycolmap.Reconstruction, images: Path) -> Capture:
    """A COLMAP model as a capture whose photos are in the folder `images`."""
    shots = []
    for image in sorted((image for image in model.images.values() if image.has_pose), key=lambda image: image.name):
        if not image.camera.is_perspective():
            raise InputError(f"{image.name} has a camera of type {image.camera.model_name}, which is not supported.")
        pose = image.cam_from_world().matrix()
        lens = pycolmap.Camera(image.camera.todict())  # A copy: the model's own dies with the model.
        shots.append(Shot.through(lens, images / image.name.replace("\\", "/"), pose[:, :3], pose[:, 3]))
    points = [point for _, point in sorted(model.points3D.items())]
    positions = np.array([point.xyz for point in points]).reshape(-1, 3)
    return Capture(shots, positions, np.array([point.color for point in points], np.uint8).reshape(-1, 3))


def _restore_names(model: pycolmap.Reconstruction, listing: Path) -> None:
    """pycolmap cuts a text model's names at their first space."""
    for number, name in re.findall(rb"^(\d+)(?: \S+){8} (.* .*\.[A-Za-z]+)\s*$", listing.read_bytes(), re.MULTILINE):
        model.images[int(number)].name = name.decode(errors="replace")


def _open(place: Path) -> pycolmap.Reconstruction:
    try:
        return pycolmap.Reconstruction(place)
    except (ValueError, IndexError, RuntimeError, MemoryError) as error:
        raise InputError(f"the COLMAP model in {place} cannot be read: {' '.join(str(error).split())}") from error
