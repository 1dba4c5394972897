"""Lenses as other tools describe them, and where a lens puts a pinhole's pixels."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pycolmap
import torch

from confmesh_ns.scene.camera import Camera

_STRIP = 128
"""Rows that are worked on at a time. All the rays of a large photo would take gigabytes."""


def brown_lens(
    size: Sequence[int],
    pinhole: Sequence[float],
    radial: Sequence[float] = (0, 0, 0, 0),
    tangential: Sequence[float] = (0, 0),
) -> pycolmap.Camera:
    """Takes fx, fy, cx and cy in pixels, the factors on r² to r⁸, and p1 and p2 in OpenCV's order."""
    k1, k2, k3, k4 = radial
    above, below = [k1, k2, k3], [0.0, 0, 0]
    if k4:  # OpenCV has no r⁸, but its ratio of two cubics in r² can follow it across the photo.
        squares = np.linspace(0, math.hypot(*size) / 2 / pinhole[0], 50)[:, None] ** np.array([2, 4, 6, 8])
        factors = 1 + squares @ radial
        terms = np.hstack([squares[:, :3], -factors[:, None] * squares[:, :3]])
        above, below = np.linalg.lstsq(terms, factors - 1, rcond=1e-9)[0].reshape(2, 3).tolist()
    params = [*pinhole, *above[:2], *tangential, above[2], *below]
    return pycolmap.Camera(model="FULL_OPENCV", width=size[0], height=size[1], params=params)


def fisheye_lens(size: Sequence[int], pinhole: Sequence[float], radial: Sequence[float]) -> pycolmap.Camera:
    """As `brown_lens`, but the factors are on powers of the angle."""
    return pycolmap.Camera(model="OPENCV_FISHEYE", width=size[0], height=size[1], params=[*pinhole, *radial])


def distorted_places(lens: pycolmap.Camera, camera: Camera, size: Sequence[int]) -> np.ndarray:
    """[H, W, 2] for `cv2.remap`: where each pixel of `camera` lies in the lens's image at this width and height."""
    places, scale = np.empty((camera.height, camera.width, 2), np.float32), np.divide(size, (lens.width, lens.height))
    for top in range(0, camera.height, _STRIP):
        strip = replace(camera, cy=camera.cy - top, height=min(_STRIP, camera.height - top))
        found = lens.img_from_cam(strip.rays(dtype=torch.float64).flatten(1).T.numpy()) * scale
        places[top : top + _STRIP] = np.nan_to_num(found, nan=-1).reshape(strip.height, -1, 2) - 0.5
    return places
