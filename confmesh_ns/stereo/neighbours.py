"""Which other photos to match a photo against."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

from confmesh_ns.kernels.algebra import dot, length, read_vector, subtract
from confmesh_ns.kernels.jit import Array, serial_kernel
from confmesh_ns.kernels.view import read_view, to_camera, to_pixel, view_table
from confmesh_ns.kernels.visibility import views_of_boxes
from confmesh_ns.scene.camera import Camera

_PROBES = 100
"""About this many points stand for what a photo sees. More choose better, and take longer."""
_CANDIDATES = 200
"""At most this many photos are weighed for each: all the nearest, and ever fewer of those further off."""


def choose_neighbours(
    cameras: Sequence[Camera], depths: Iterable[Tensor], count: int, best_angle: float, widest: float = np.inf
) -> list[list[int]]:
    """For each photo, others that between them see all that it does, from a like distance and about `best_angle`°.

    `depths` are the photos' [h, w] depth maps at any size, with zeros where they are unknown. Photos that are more
    than about `widest` degrees off are a last resort.
    """
    probes = np.array([_probe_points(c, depth.numpy(force=True)) for c, depth in zip(cameras, depths)], np.float32)
    low, high, views = probes.min(axis=1), probes.max(axis=1), view_table(cameras, torch.device("cpu"))
    starts, seeing = views_of_boxes(torch.from_numpy(np.hstack([high + low, high - low]) / 2), views)
    centres, neighbours = np.array([camera.centre for camera in cameras], np.float32), []
    for index, others in enumerate(np.split(seeing.numpy(), starts[1:-1].numpy())):
        others = others[others != index]
        others = others[np.argsort(np.linalg.norm(centres[others] - centres[index], axis=1), kind="stable")]
        if len(others) > _CANDIDATES:
            others = others[np.unique(np.geomspace(10, len(others) + 9, _CANDIDATES).round().astype(int)) - 10]
        worth = _worth(views.numpy(), centres, index, others, probes[index], float(best_angle), float(widest))
        neighbours.append(others[_covering(worth, count)].tolist())
    return neighbours


@serial_kernel
def _worth(views: Array, centres: Array, index: int, others: Array, points: Array, best: float, widest: float) -> Array:
    """[others, points]: how well each of the others would match each point of photo `index`."""
    worth = np.zeros((len(others), len(points)))
    for row in range(len(others)):
        view = read_view(views, others[row])
        for column in range(len(points)):
            point = read_vector(points, column)
            local = to_camera(view, point)
            x, y = to_pixel(view, local)
            if local[2] > 0 and 0 <= x < view.width and 0 <= y < view.height:
                own, theirs = (
                    subtract(point, read_vector(centres, index)),
                    subtract(point, read_vector(centres, others[row])),
                )
                angle = np.degrees(np.arccos(min(max(dot(own, theirs) / (length(own) * length(theirs)), -1), 1)))
                parallax = 2 * angle * best / (angle**2 + best**2) * np.exp(-((angle / widest) ** 4))
                zoom = length(own) / read_view(views, index).fx * view.fx / length(theirs)
                worth[row, column] = parallax * min(zoom, 1 / zoom)
    return worth


def _covering(worth: np.ndarray, count: int) -> list[int]:
    """The rows that between them are worth most."""
    chosen, covered = [], np.zeros(worth.shape[1])
    for _ in range(min(count, len(worth))):
        # The square root makes a first view of a point worth more than a fourth.
        best = int(np.sqrt(covered + worth).sum(axis=1).argmax())
        if not worth[best].any():
            break
        chosen.append(best)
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
