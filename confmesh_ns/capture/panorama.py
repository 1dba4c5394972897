"""Equirectangular photos: telling them from others, and cutting them into the faces of a cube."""

from functools import lru_cache

import cv2
import numpy as np
import pycolmap
from scipy.spatial.transform import Rotation

from confmesh_ns.scene.camera import Camera

FACES = Rotation.from_rotvec([(0, 0, 0), (0, 90, 0), (0, 180, 0), (0, 270, 0), (-90, 0, 0)], degrees=True).as_matrix()
"""The rotations from a panorama's frame to each face's: four around and one above. The tripod or photographer is in
the one below, and other photos see the ground there."""
FACE_WIDTH = 0.3
"""As a share of the panorama's. The middle of a face then has about the panorama's own resolution."""


def spherical_lens(width: int, height: int) -> pycolmap.Camera:
    return pycolmap.Camera(model="EQUIRECTANGULAR", width=width, height=height, params=[width, height])


def face_lens(panorama_width: int) -> pycolmap.Camera:
    side = round(FACE_WIDTH * panorama_width)
    return pycolmap.Camera(model="PINHOLE", width=side, height=side, params=[side / 2] * 4)


def has_panoramic_shape(width: int, height: int) -> bool:
    return abs(width - 2 * height) <= 2


def wraps_around(pixels: np.ndarray) -> bool:
    """Whether the [H, W, C] image's left edge goes on from its right. Tags would miss videos and edited photos."""
    columns = cv2.resize(pixels, (512, 256), interpolation=cv2.INTER_AREA).astype(float)
    seam = abs(columns[:, 0] - columns[:, -1]).mean()
    return bool(seam < np.median(abs(columns - np.roll(columns, 16, axis=1)).mean(axis=(0, 2))) / 2)


def cut_face(panorama: np.ndarray, face: int, size: tuple[int, int], interpolation: int) -> np.ndarray:
    """One face of an [H, W, ...] image, at this width and height."""
    source = _sources(panorama.shape[1], len(panorama), face, *size)
    return cv2.remap(panorama, source, None, interpolation, borderMode=cv2.BORDER_WRAP)  # type: ignore


@lru_cache(len(FACES))
def _sources(panorama_width: int, panorama_height: int, face: int, width: int, height: int) -> np.ndarray:
    camera = Camera(np.eye(3), np.zeros(3), width / 2, height / 2, width / 2, height / 2, width, height)
    rays = camera.rays().flatten(1).T.numpy() @ FACES[face]
    pixels = spherical_lens(panorama_width, panorama_height).img_from_cam(rays) - 0.5
    pixels[:, 1] = pixels[:, 1].clip(1, panorama_height - 2)  # Only left and right join up.
    return pixels.reshape(height, width, 2).astype(np.float32)
