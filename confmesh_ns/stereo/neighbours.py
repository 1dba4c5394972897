"""Which other photos to match a photo against."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from confmesh_ns.scene.camera import Camera

_PROBES = 100
"""About this many points stand for what a photo sees. More choose better, and take longer."""
_CANDIDATES = 200
"""Only this many of the nearest cameras are weighed, so that the work does not grow with the square of the set."""


def choose_neighbours(
    cameras: Sequence[Camera], index: int, depths: Tensor, count: int, best_angle: float, widest: float = np.inf
) -> list[int]:
    """Photos that between them see all that photo `index` does, from a like distance and about `best_angle` degrees.

    `depths` is that photo's [h, w] depth map at any size, with zeros where it is unknown. Photos that are more
    than about `widest` degrees off are a last resort.
    """
    points = _probe_points(cameras[index], depths.numpy(force=True))
    centres = np.array([camera.centre for camera in cameras])
    nearest = np.argsort(np.linalg.norm(centres - centres[index], axis=1), kind="stable")
    candidates = nearest[nearest != index][:_CANDIDATES]
    own = points - centres[index]
    worth = np.zeros((len(candidates), len(points)))
    for row, other in enumerate(candidates):
        seen = cameras[other].project(points)[0]
        theirs = points[seen] - centres[other]
        distances = np.linalg.norm(own[seen], axis=1), np.linalg.norm(theirs, axis=1)
        cosine = (own[seen] * theirs).sum(axis=1) / (distances[0] * distances[1])
        angle = np.degrees(np.arccos(cosine.clip(-1, 1)))
        parallax = 2 * angle * best_angle / (angle**2 + best_angle**2) * np.exp(-((angle / widest) ** 4))
        zoom = distances[0] / cameras[index].fx * cameras[other].fx / distances[1]
        worth[row, seen] = parallax * np.minimum(zoom, 1 / zoom)
    chosen, covered = [], np.zeros(len(points))
    for _ in range(min(count, len(candidates))):
        # The square root makes a first view of a point worth more than a fourth.
        best = np.sqrt(covered + worth).sum(axis=1).argmax()
        if not worth[best].any():
            break
        chosen.append(int(candidates[best]))
        covered, worth[best] = covered + worth[best], 0
    return chosen


def _probe_points(camera: Camera, depths: np.ndarray) -> np.ndarray:
    """Some of the surface that the photo sees or, while that is unknown, points at all likely depths."""
    grid, known = camera.resized(*depths.shape[::-1]), np.argwhere(depths > 0)
    rng = np.random.default_rng(0)
    if len(known) < _PROBES:
        return grid.unproject(rng.random((_PROBES, 2)) * depths.shape[::-1], np.geomspace(0.4, 4, _PROBES))
    rows, columns = rng.choice(known, _PROBES, replace=False).T
    return grid.unproject(np.column_stack([columns, rows]) + 0.5, depths[rows, columns])
