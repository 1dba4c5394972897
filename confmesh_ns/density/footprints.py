"""The pixel footprint: how wide a pixel of the sharpest photo is at a point in the scene."""

from collections.abc import Sequence

from torch import Tensor

from confmesh_ns.kernels.algebra import read_vector
from confmesh_ns.kernels.elementwise import Elementwise
from confmesh_ns.kernels.jit import HALF, ZERO, Array, f32
from confmesh_ns.kernels.view import NEAR_PLANE, read_view, to_camera, to_pixel, view_table
from confmesh_ns.scene.camera import Camera


def pixel_footprints(points: Tensor, cameras: Sequence[Camera]) -> Tensor:
    """[N, 1] footprints of [N, 3] points, in the points' own unit.

    Each is the least depth over focal length among the cameras that see the point. Unseen points get the largest.
    """
    footprints = points.new_empty(len(points), 1)
    _least_footprint(len(points), points.detach().contiguous(), view_table(cameras, points.device), footprints)
    return footprints.where(footprints > 0, footprints.max().clamp(min=1e-6))


@Elementwise
def _least_footprint(i: int, points: Array, views: Array, footprints: Array) -> None:
    least = ZERO
    for k in range(len(views)):
        view = read_view(views, k)
        point = to_camera(view, read_vector(points, i))
        x, y = to_pixel(view, point)
        reach = f32(0.65)  # Half the image and a margin of 15%.
        if point[2] > NEAR_PLANE and abs(x / view.width - HALF) < reach and abs(y / view.height - HALF) < reach:
            footprint = point[2] / max(view.fx, view.fy)
            least = footprint if least == ZERO else min(least, footprint)
    footprints[i, 0] = least
