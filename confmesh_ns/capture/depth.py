"""Depth maps from a sensor, such as a phone's LiDAR."""

from pathlib import Path

import cv2
import numpy as np
import OpenEXR
import torch
from PIL import Image
from torch import Tensor

from confmesh_ns.capture.capture import DepthFile, Shot
from confmesh_ns.capture.images import UnreadableImage, open_image, orientation, same_shape, turned
from confmesh_ns.capture.lenses import distorted_places
from confmesh_ns.capture.listing import by_photo

_SIZE = 320
"""Maps are kept with at most this many pixels a side. Finer detail is the photos' to give."""


def find_depths(folder: Path, photos: list[Path]) -> list[DepthFile | None]:
    """Each photo's map in `folder`/depth or depths, with its confidence from `folder`/confidence."""
    maps, others, confidences = (by_photo(folder, name, photos) for name in ("depth", "depths", "confidence"))
    return [DepthFile(path, sure) if (path := a or b) else None for a, b, sure in zip(maps, others, confidences)]


def load_depth(shot: Shot) -> Tensor:
    """[2, h, w], undistorted: depth in the unit of the shot's frame, and confidence in 0..1. Both are 0 if unknown."""
    assert shot.depth
    depth = _metres(shot.depth.path) * shot.depth.scale
    confidence = _confidence(shot.depth.confidence, depth.shape) if shot.depth.confidence else np.ones_like(depth)
    known = np.isfinite(depth) & (depth > 0) & (confidence > 0)
    maps = np.dstack([_as_posed(np.where(known, values, 0), shot, shot.depth.path) for values in (depth, confidence)])
    grid = shot.camera.shrunk(max(shot.whole_size) / max(depth.shape)).within(_SIZE)
    places = distorted_places(shot.lens, grid, maps.shape[1::-1])
    return torch.from_numpy(cv2.remap(maps, places, None, cv2.INTER_NEAREST)).permute(2, 0, 1).contiguous()  # type: ignore


def _values(path: Path) -> np.ndarray:
    try:
        if path.suffix.lower() == ".npy":
            values = np.load(path)
        elif path.suffix.lower() == ".exr":
            with path.open("rb") as file:
                channels = OpenEXR.File(file, separate_channels=True).channels()
            values = np.dstack([channel.pixels for name, channel in channels.items() if name != "A"])
        else:
            with open_image(path) as image:
                values = np.asarray(image)
        return np.atleast_3d(values.squeeze()).max(axis=2).reshape(values.squeeze().shape[:2])
    except (OSError, ValueError, EOFError, RuntimeError) as error:
        raise UnreadableImage(f"{path} cannot be read as a depth map: {error}", path) from error


def _metres(path: Path) -> np.ndarray:
    """Whole numbers are millimetres."""
    return (values := _values(path)) / (1 if values.dtype.kind == "f" else 1000)


def _confidence(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    """ARKit's three levels are saved as 0 to 2, or as shades of grey."""
    values = _values(path).astype(np.float32)
    shares = values / (255 if values.max() > 2 else 1 if path.suffix.lower() in (".exr", ".npy") else 2)
    return cv2.resize(shares.clip(0, 1), shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)


def _as_posed(values: np.ndarray, shot: Shot, path: Path) -> np.ndarray:
    """A map lies as its photo is stored, unless its shape shows otherwise."""
    with open_image(shot.path) as photo:
        turn = orientation(photo)
    stored = Image.fromarray(values.astype(np.float32))
    for image in (turned(stored, turn if shot.upright else 1), stored, turned(stored, turn)):
        if same_shape(image.size, (shot.lens.width, shot.lens.height)):
            return np.asarray(image)
    raise UnreadableImage(f"{path} is {stored.width}×{stored.height}, which is not its photo's shape.", path)
