"""The pixel footprint: how wide a pixel of the sharpest photo is at a point in the scene."""

from collections.abc import Sequence

from torch import Tensor

from confmesh_ns.kernels.algebra import read_vector
from confmesh_ns.kernels.elementwise import Elementwise
from confmesh_ns.kernels.jit import HALF, ZERO, Array
from confmesh_ns.kernels.view import NEAR_PLANE, read_view, to_camera, to_pixel, view_table
from confmesh_ns.kernels.visibility import REACH, Visibility, slots
from confmesh_ns.scene.camera import Camera


def pixel_footprints(points: Tensor, cameras: Sequence[Camera]) -> Tensor:
    """[N, 1] footprints of [N, 3] points, in the points' own unit.

    Each is the least depth over focal length among the cameras that see the point. Unseen points get the largest.
    """
    footprints = points.new_empty(len(points), 1)
    points, views = points.detach().contiguous(), view_table(cameras, points.device)
    _least_footprint(len(points), points, views, *Visibility(points, views).tables, footprints)
    return footprints.where(footprints > 0, footprints.max().clamp(min=1e-6))


@Elementwise
def _least_footprint(
    n: int, points: Array, views: Array, order: Array, starts: Array, seen_from: Array, footprints: Array
) -> None:
    i, least = order[n], ZERO
    first, end = slots(starts, n)
    for slot in range(first, end):
        view = read_view(views, seen_from[slot])
        point = to_camera(view, read_vector(points, i))
        x, y = to_pixel(view, point)
        if point[2] > NEAR_PLANE and abs(x / view.width - HALF) < REACH and abs(y / view.height - HALF) < REACH:
            footprint = point[2] / max(view.fx, view.fy)
            least = footprint if least == ZERO else min(least, footprint)
    footprints[i, 0] = least
