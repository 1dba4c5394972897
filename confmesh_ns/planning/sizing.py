"""The defaults that follow the device and the capture. Few photos are trained at a larger size, for fewer steps."""

import math
from collections.abc import Sequence

import numpy as np
import torch

from confmesh_ns.kernels.view import view_table
from confmesh_ns.kernels.visibility import Visibility
from confmesh_ns.planning.limits import free_bytes, training_memory
from confmesh_ns.scene.camera import Camera

_CAPTURE_PIXELS, _PHOTO_PIXELS = 35e6, 1536 * 1024
"""On a CPU, the most pixels that all the photos have together, and that one has. A GPU gets twice as many. More finds
finer shape, and leaves time for fewer steps."""
_PIXELS_PER_PASS, _FEWEST_PHOTOS = 640 * 480, 45
"""The work that a photo gets in each pass, so a larger one gets fewer steps. Fewer photos share the work of 45."""
_FEWEST_STEPS, _FEWEST_VISITS = 80, 3
"""The fewest steps in all, and for each photo, however large the photos are."""
_GAUSSIANS_PER_PIXEL, _SMALLEST_SURFACE = 0.35, 4
"""The budget, in the pixels of one photo, for a surface that would fill up to so many photos."""
_PIXELS_PER_GAUSSIAN = 40
"""The fewest pixels, over all the photos, that a Gaussian gets. Fewer allow more detail, and fix its shape less."""


def image_size(device: torch.device, cameras: Sequence[Camera], detail: float) -> int:
    """The longer side to train at, for photos of the size of `cameras`. `detail` multiplies their pixels."""
    least, factor = (1600, 2) if device.type == "cuda" else (640, 1)
    aspect = sum(max(c.width / c.height, c.height / c.width) for c in cameras) / len(cameras)
    return max(16 * round(math.sqrt(factor * detail * _usual_pixels(cameras) * aspect) / 16), least)


def step_count(device: torch.device, cameras: Sequence[Camera], passes: int) -> int:
    """The number of training steps, for photos at the size of `cameras` that each get `passes` steps' worth of work."""
    count, most = len(cameras), passes * max(len(cameras), 60)
    if device.type == "cuda":
        return 4 * most
    pixels = min(_mean_pixels(cameras), max(_usual_pixels(cameras), _PIXELS_PER_PASS))
    steps = round(passes * max(count, _FEWEST_PHOTOS) * _PIXELS_PER_PASS / pixels)
    return min(max(steps, _FEWEST_STEPS, _FEWEST_VISITS * count), most)


def gaussian_budget(device: torch.device, cameras: Sequence[Camera], points: np.ndarray, rule: str) -> int:
    """The most Gaussians, for photos at the size of `cameras` with these [n, 3] sparse `points`, which may be none.

    The growth rule "budget" spends all of it. For the paper's rule it is only a ceiling, and so is larger.
    """
    share = _GAUSSIANS_PER_PIXEL * max(surface_in_photos(cameras, points) / _SMALLEST_SURFACE, 1)
    wanted = min(share, len(cameras) / _PIXELS_PER_GAUSSIAN) * _mean_pixels(cameras) * (10 if rule == "paper" else 1)
    if device.type == "cuda":
        least, free = wanted / 10, free_bytes(device)
        while wanted > least and training_memory(device, cameras, round(wanted))[device] > 0.9 * free:
            wanted *= 0.95
    return round(wanted)


def surface_in_photos(cameras: Sequence[Camera], points: np.ndarray) -> float:
    """How many photos it would take to show the surface once: each counts by how few others see its points."""
    if len(points) < len(cameras):  # Then the surface is taken to be one scene size away.
        places = np.random.default_rng(0).random((20, 2))
        points = np.concatenate([c.unproject(places * (c.width, c.height), np.ones(20)) for c in cameras])
    points = points[:: len(points) // (50 * len(cameras)) + 1]
    index = Visibility(torch.from_numpy(points).float(), view_table(cameras, torch.device("cpu")))
    near = (index.points_in(k).numpy() for k in range(len(cameras)))
    seen = [rows[camera.project(points[rows])[0]] for camera, rows in zip(cameras, near)]
    views = np.bincount(np.concatenate(seen), minlength=len(points))
    return float(sum((1 / views[rows]).mean() for rows in seen if len(rows)))


def _usual_pixels(cameras: Sequence[Camera]) -> float:
    return min(_CAPTURE_PIXELS / len(cameras), _PHOTO_PIXELS)


def _mean_pixels(cameras: Sequence[Camera]) -> float:
    return sum(camera.width * camera.height for camera in cameras) / len(cameras)
