"""Decoding, shrinking and undistorting one photo."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import pycolmap
import torch
from PIL import Image

from confmesh_ns.camera import Camera
from confmesh_ns.capture.capture import Shot
from confmesh_ns.errors import InputError
from confmesh_ns.photo import Photo


@contextmanager
def open_image(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            yield image
    except OSError as error:
        raise InputError(f"{path} cannot be read as an image: {error}") from error


def load_photo(shot: Shot) -> Photo:
    """The photo as `shot.camera` would have taken it, at that camera's size."""
    rgba = _decode(shot)
    if not shot.lens.is_undistorted() or shot.lens.is_perspective_fisheye():
        rgba = _undistort(rgba, shot.lens, shot.camera)
    valid = torch.from_numpy(rgba[..., 3:] > 127)
    return Photo(shot.camera, torch.from_numpy(rgba[..., :3].copy()), None if valid.all() else valid)


def _decode(shot: Shot) -> np.ndarray:
    size, lens = (shot.camera.width, shot.camera.height), shot.lens
    with open_image(shot.path) as image:
        # A copy that was shrunk after the poses were found is fine, but not one that was cropped or turned.
        if abs(image.width * lens.height - image.height * lens.width) > max(*image.size, lens.width, lens.height) * 2:
            raise InputError(
                f"{shot.path} is {image.width}×{image.height}, but its pose is for {lens.width}×{lens.height}."
            )
        image.draft("RGB", (2 * size[0], 2 * size[1]))
        if image.mode.startswith("I"):  # Pillow would clip 16-bit grey instead of scaling it.
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        return np.array(image.convert("RGBA").resize(size, Image.Resampling.LANCZOS))


def _undistort(rgba: np.ndarray, lens: pycolmap.Camera, camera: Camera) -> np.ndarray:
    rays = camera.rays(dtype=torch.float64).flatten(1).T.numpy()
    source = lens.img_from_cam(rays) * (camera.width / lens.width, camera.height / lens.height)
    source = np.nan_to_num(source, nan=-1).reshape(camera.height, camera.width, 2).astype(np.float32)
    warped = cv2.remap(rgba, source - 0.5, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)  # type: ignore
    warped[((source < 0) | (source > (camera.width, camera.height))).any(axis=2), 3] = 0
    return warped
