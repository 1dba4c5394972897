"""Which points are empty, as the training views' depth maps have it."""

import itertools
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from confmesh_ns.camera import Camera
from confmesh_ns.kernels.algebra import Vector, read_vector
from confmesh_ns.kernels.elementwise import Elementwise
from confmesh_ns.kernels.jit import HALF, ONE, ZERO, Array, f32, maths
from confmesh_ns.kernels.view import NEAR_PLANE, View, read_view, to_camera, to_pixel, view_table

BAND = f32(6)
"""Signed distances are truncated at this many pixel footprints."""
UNSEEN, MASKED = f32(-1e9), f32(-1e8)
_OUTSIDE = 4
"""A point that no view sees is solid, unless it is masked in one view for every this many that it is hidden in."""
_STEEPEST = f32(30)
"""A step of more pixel footprints than this between neighbours is an edge, and not a slope."""


class DepthField:
    def __init__(
        self, cameras: Sequence[Camera], depths: Iterable[Tensor], device: torch.device, *, vote: bool
    ) -> None:
        """With `vote` the views are averaged. Without, any one of them can empty a point, as in the paper."""
        starts = [0, *itertools.accumulate(camera.width * camera.height for camera in cameras)]
        self.views, self.starts = view_table(cameras, device), torch.tensor(starts, device=device)
        self.depths = torch.empty(starts[-1], device=device)
        for k, depth in enumerate(depths):
            self.depths[starts[k] : starts[k + 1]] = depth.flatten()
        self.cameras, self.vote = cameras, vote

    def depth_map(self, k: int) -> Tensor:
        """[H, W]: 0 where the view sees nothing, and −1 where it is masked."""
        return self.depths[self.starts[k] : self.starts[k + 1]].view(self.cameras[k].height, -1)

    def __call__(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """Each point's value, which is positive where it is empty, and how many views see a surface close to it.

        The count is −1 for a point outside every view.
        """
        values, support = points.new_empty(len(points)), points.new_empty(len(points), dtype=torch.int32)
        _look_up(len(points), points.contiguous(), self.views, self.depths, self.starts, self.vote, values, support)
        return values, support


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
def _depth_at(view: View, depths: Array, start: int, x: float, y: float) -> float:
    """Bilinear on a surface, and the nearest pixel's across an edge."""
    width = int(view.width)
    x, y = min(max(x - HALF, ZERO), view.width - f32(1.001)), min(max(y - HALF, ZERO), view.height - f32(1.001))
    left, top = int(x), int(y)
    s, t = x - f32(left), y - f32(top)
    corner = start + top * width + left
    a, b, c, d = depths[corner], depths[corner + 1], depths[corner + width], depths[corner + width + 1]
    nearest = min(min(a, b), min(c, d))
    if (max(max(a, b), max(c, d)) - nearest) * view.fx < _STEEPEST * nearest:
        return (a + s * (b - a)) * (ONE - t) + (c + s * (d - c)) * t
    return (a if s < HALF else b) if t < HALF else (c if s < HALF else d)


@Elementwise
def _look_up(
    i: int, points: Array, views: Array, depths: Array, starts: Array, vote: bool, values: Array, support: Array
) -> None:
    point = read_vector(points, i)
    total, voters, most, close, hiding = ZERO, ZERO, UNSEEN, 0, 0
    for k in range(len(views)):
        distance, _, _ = signed_distance(read_view(views, k), depths, starts[k], point)
        most = max(most, distance)
        if distance > -ONE:
            total += min(distance, ONE)
            voters += ONE
            close += distance < ONE
        elif distance > UNSEEN:
            hiding += -_OUTSIDE if distance == MASKED else 1
    if voters > ZERO:
        values[i] = total / voters if vote else min(most, ONE)
    else:
        values[i] = ONE if hiding < 0 else -ONE
    support[i] = close if most > UNSEEN else -1
