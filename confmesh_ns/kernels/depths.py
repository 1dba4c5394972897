"""Depth maps as kernels see them, and where a point lies against one."""

import itertools
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from confmesh_ns.kernels.algebra import Vector
from confmesh_ns.kernels.jit import HALF, ONE, ZERO, Array, f32, maths
from confmesh_ns.kernels.view import NEAR_PLANE, View, to_camera, to_pixel, view_table
from confmesh_ns.scene.camera import Camera

BAND = f32(6)
"""The unit of signed distances, in pixel footprints. A wider band averages more views, and merges thinner gaps."""
UNSEEN, MASKED = f32(-1e9), f32(-1e8)
"""The signed distances of a point that is outside a view, and of one in a masked pixel."""
_STEEPEST = f32(30)
"""A step of more pixel footprints than this between neighbours is an edge, and not a slope."""


class DepthTable:
    """The depth maps of all the views in one flat tensor, which kernels can index."""

    def __init__(self, cameras: Sequence[Camera], depths: Iterable[Tensor], device: torch.device) -> None:
        starts = [0, *itertools.accumulate(camera.width * camera.height for camera in cameras)]
        self.views, self.starts = view_table(cameras, device), torch.tensor(starts, device=device)
        self.cameras, self.depths = cameras, torch.empty(starts[-1], device=device)
        for k, depth in enumerate(depths):
            self.depths[starts[k] : starts[k + 1]] = depth.flatten()

    def depth_map(self, k: int) -> Tensor:
        """[H, W]: 0 where the view sees nothing, and −1 where it is masked."""
        return self.depths[self.starts[k] : self.starts[k + 1]].view(self.cameras[k].height, -1)


@maths
def signed_distance(view: View, depths: Array, start: int, point: Vector) -> tuple[float, float, float]:
    """How far a point lies in front of the view's depth, in bands, and its image coordinates."""
    local = to_camera(view, point)
    x, y = to_pixel(view, local)
    if not (local[2] > NEAR_PLANE and ZERO <= x < view.width and ZERO <= y < view.height):
        return UNSEEN, x, y
    depth = _depth_at(view, depths, start, x, y)
    if depth <= ZERO:
        return -UNSEEN if depth == ZERO else MASKED, x, y
    return (depth - local[2]) * view.fx / (BAND * local[2]), x, y


@maths
def between_pixels(view: View, x: float, y: float) -> tuple[int, int, float, float]:
    """The column and row of the first of four pixels to blend, and the shares of the next column and row."""
    x, y = min(max(x - HALF, ZERO), view.width - f32(1.001)), min(max(y - HALF, ZERO), view.height - f32(1.001))
    left, top = int(x), int(y)
    return left, top, x - f32(left), y - f32(top)


@maths
def _depth_at(view: View, depths: Array, start: int, x: float, y: float) -> float:
    """Bilinear on a surface, and the nearest pixel's across an edge."""
    width = int(view.width)
    left, top, s, t = between_pixels(view, x, y)
    corner = start + top * width + left
    a, b, c, d = depths[corner], depths[corner + 1], depths[corner + width], depths[corner + width + 1]
    nearest = min(min(a, b), min(c, d))
    if (max(max(a, b), max(c, d)) - nearest) * view.fx < _STEEPEST * nearest:
        return (a + s * (b - a)) * (ONE - t) + (c + s * (d - c)) * t
    return (a if s < HALF else b) if t < HALF else (c if s < HALF else d)
