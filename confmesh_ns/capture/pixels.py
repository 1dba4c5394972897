"""Decoding, shrinking, masking and undistorting photos."""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import torch
from PIL import Image

from confmesh_ns.capture.capture import Shot
from confmesh_ns.capture.depth import load_depth
from confmesh_ns.capture.images import UnreadableImage, decode, open_image, orientation, same_shape, turned_size
from confmesh_ns.capture.lenses import distorted_places
from confmesh_ns.capture.masks import load_mask
from confmesh_ns.capture.panorama import FACE_WIDTH, cut_face
from confmesh_ns.scene.camera import Camera
from confmesh_ns.scene.photo import Photo
from confmesh_ns.system.errors import InputError
from confmesh_ns.system.progress import with_progress
from confmesh_ns.system.report import leave_out


def read_each[Item, Result](
    read: Callable[[Item], Result],
    items: Sequence[Item],
    description: str,
    reason: str = "damaged, unreadable, or of a kind that cannot be decoded",
) -> list[Result | None]:
    """What `read` makes of each item, on several threads. An image that cannot be decoded is named, and gives None."""

    def attempt(item: Item) -> Result | UnreadableImage:
        try:
            return read(item)
        except UnreadableImage as error:
            return error

    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 8))
    try:
        results = list(with_progress(pool.map(attempt, items), description, len(items)))
    finally:
        pool.shutdown(cancel_futures=True)
    unreadable = [result.path for result in results if isinstance(result, UnreadableImage)]
    leave_out(unreadable, reason)
    return [None if isinstance(result, UnreadableImage) else result for result in results]


def at_full_size(shot: Shot) -> Camera:
    """The shot's camera with as many pixels as its file has, which may be a resized copy of what was posed."""
    with open_image(shot.path) as image:
        side = max(image.size) * (1 if shot.face is None else FACE_WIDTH)
    return shot.camera.shrunk(max(shot.whole_size) / side)


def turn_of_pose(shot: Shot, image: Image.Image) -> int:
    """The EXIF orientation that takes the stored pixels to those that the pose is for."""
    # A copy that was shrunk after the poses were found is fine, but not one that was cropped. Some tools pose the
    # photo as it is shown, and not as it is stored.
    size = shot.lens.width, shot.lens.height
    size = size if shot.face is None else _panorama_size(size)
    for turn in (orientation(image) if shot.upright else 1, orientation(image)):
        if same_shape(turned_size(image.size, turn), size):
            return turn
    raise InputError(f"{shot.path} is {image.width}×{image.height}, but its pose is for {size[0]}×{size[1]}.")


def decode_as_posed(shot: Shot, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """The photo's [H, W, 4] pixels and its mask's [H, W] flags, at this width and height and still distorted."""
    whole = size if shot.face is None else _panorama_size(size)
    with open_image(shot.path) as image:
        turn, applied = orientation(image), turn_of_pose(shot, image)
        rgba = decode(image, whole, applied)
    kept = load_mask(shot.mask, whole, turn, upright=applied == turn) if shot.mask else np.ones(whole[::-1], bool)
    if shot.face is not None:
        rgba = cut_face(rgba, shot.face, size, cv2.INTER_CUBIC)
        kept = cut_face(kept.view(np.uint8), shot.face, size, cv2.INTER_NEAREST) > 0
    if edge := math.ceil(shot.margin * size[0] / shot.lens.width):
        kept = np.pad(kept[edge:-edge, edge:-edge], edge)
    return rgba, kept


def _panorama_size(face_size: tuple[int, int]) -> tuple[int, int]:
    height = round(face_size[0] / FACE_WIDTH / 2)
    return 2 * height, height


def load_photo(shot: Shot) -> Photo:
    """The photo as `shot.camera` would have taken it, at that camera's size."""
    (rgba, kept), lens = decode_as_posed(shot, shot.whole_size), shot.lens
    if shot.window or not lens.is_undistorted() or lens.is_perspective_fisheye():
        rgba, kept = _undistort(rgba, kept, distorted_places(lens, shot.camera, kept.shape[::-1]))
    opaque = rgba[..., 3] > 127
    valid, empty = (torch.from_numpy(flags[..., None]) for flags in (kept & opaque, kept & ~opaque))
    pixels = torch.from_numpy(rgba[..., :3] * opaque[..., None])
    depth = load_depth(shot) if shot.depth else None
    return Photo(shot.camera, pixels, None if valid.all() else valid, empty if empty.any() else None, depth)


def _undistort(rgba: np.ndarray, kept: np.ndarray, source: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rgba = rgba.copy()
    rgba[rgba[..., 3] == 0] = 0
    warped = cv2.remap(rgba, source, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)  # type: ignore
    return warped, cv2.remap(kept.view(np.uint8), source, None, cv2.INTER_NEAREST) > 0  # type: ignore
