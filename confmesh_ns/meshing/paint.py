"""Averaging images over the views that see each point: for vertices' colours, and for a texture's."""

import torch
from torch import Tensor

from confmesh_ns.kernels.algebra import apply, dot, length, read_vector
from confmesh_ns.kernels.depths import MASKED, between_pixels, signed_distance
from confmesh_ns.kernels.elementwise import Elementwise
from confmesh_ns.kernels.jit import ONE, Array, f32
from confmesh_ns.kernels.view import read_view, to_camera
from confmesh_ns.meshing.field import DepthField


class Painter:
    def __init__(self, field: DepthField, points: Tensor, normals: Tensor, channels: int) -> None:
        self.field, self.points, self.normals = field, points.contiguous(), normals.contiguous()
        self.sums = points.new_zeros(len(points), channels + 1)

    def add(self, view: int, image: Tensor, weights: Tensor) -> None:
        """A [channels, H, W] image, and how much each of its [1, H, W] pixels counts."""
        field, weighted = self.field, torch.cat([image * weights, weights]).permute(1, 2, 0).contiguous()
        _gather(
            len(self.points),
            self.points,
            self.normals,
            field.views,
            view,
            field.depths,
            field.starts,
            weighted,
            self.sums,
        )

    def means(self) -> Tensor:
        return self.sums[:, :-1] / self.sums[:, -1:].clamp(min=1e-35)


@Elementwise
def _gather(
    i: int, points: Array, normals: Array, views: Array, k: int, depths: Array, starts: Array, image: Array, sums: Array
) -> None:
    view, point = read_view(views, k), read_vector(points, i)
    distance, x, y = signed_distance(view, depths, starts[k], point)
    if not distance > MASKED:
        return
    # The sharpest views count most, and weights change smoothly, so no seams form. One whose depth is elsewhere, and
    # which so sees something else, counts only where no other sees the point.
    local = to_camera(view, point)
    facing = max(-dot(apply(view.rotation, read_vector(normals, i)), local) / length(local), f32(0.1))
    sharpness = facing * view.fx / (f32(500) * local[2])
    weight = sharpness * sharpness / (ONE + f32(10) * min(distance * distance, f32(1e3)))
    weight *= weight
    left, top, s, t = between_pixels(view, x, y)
    for c in range(image.shape[2]):
        upper = image[top, left, c] + s * (image[top, left + 1, c] - image[top, left, c])
        lower = image[top + 1, left, c] + s * (image[top + 1, left + 1, c] - image[top + 1, left, c])
        sums[i, c] += weight * (upper + t * (lower - upper))
