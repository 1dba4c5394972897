"""Averaging images over the views that see each point: for vertices' colours, and for a texture's."""

import torch
from torch import Tensor

from confmesh_ns.kernels.algebra import Vector, add_scaled, apply, dot, length, read_vector
from confmesh_ns.kernels.depths import MASKED, between_pixels, signed_distance
from confmesh_ns.kernels.elementwise import Elementwise
from confmesh_ns.kernels.jit import HALF, ONE, TWO, ZERO, Array, f32, maths, u64
from confmesh_ns.kernels.view import read_view, to_camera
from confmesh_ns.kernels.visibility import Visibility, place_in
from confmesh_ns.meshing.field import DepthField

_NEGLIGIBLE = f32(0.03)
"""A view is passed over where its weight is less than this share of what a point already has. More is faster, and
averages fewer views."""


class Painter:
    """Weighted sums of what the views show at [n, 3] points of the surface."""

    def __init__(self, field: DepthField, points: Tensor, normals: Tensor, channels: int) -> None:
        self.field, self.index = field, Visibility(points, field.views)
        # In the index's order, so that each view goes straight through memory.
        self.points, self.normals = points[self.index.order], normals[self.index.order]
        self.sums = points.new_zeros(len(points), channels + 1)

    def add(self, view: int, image: Tensor, weights: Tensor, photo: Tensor | None = None) -> None:
        """Adds one view's [channels, H, W] image, at the field's size, under [1, H, W] `weights`.

        With an [h, w, 3] uint8 `photo` of any size, that is painted instead, and the image is a factor on it.
        """
        field, weighted = self.field, torch.cat([image * weights, weights]).permute(1, 2, 0).contiguous()
        photo = weighted.new_ones(1, 1, 3, dtype=torch.uint8) if photo is None else photo.contiguous()
        depths = field.views, view, field.depths, field.starts
        count, clusters = self.index.clusters_in(view)
        _gather(count, clusters, self.points, self.normals, *depths, weighted, photo, self.sums)

    def means(self) -> Tensor:
        """The [n, channels] weighted means. It overwrites the sums, so call it last."""
        del self.points, self.normals
        means = self.sums[:, :-1].div_(self.sums[:, -1:].clamp_(min=1e-35))
        return means.new_empty(means.shape).index_copy_(0, self.index.order.long(), means)


@Elementwise
def _gather(
    n: int,
    clusters: Array,
    points: Array,
    normals: Array,
    views: Array,
    k: int,
    depths: Array,
    starts: Array,
    image: Array,
    photo: Array,
    sums: Array,
) -> None:
    i = place_in(clusters, n)
    view, point = read_view(views, k), read_vector(points, i)
    local, least = to_camera(view, point), _NEGLIGIBLE * sums[i, image.shape[2] - 1]
    # The closest views count by far the most, and equally close ones share, which averages out their noise.
    facing = max(-dot(apply(view.rotation, read_vector(normals, i)), local) / length(local), f32(0.1))
    sharpness = min(view.fx / (f32(500) * local[2]), f32(1e3))
    weight = facing * (sharpness * sharpness) * (sharpness * sharpness)
    if weight < least:
        return
    distance, x, y = signed_distance(view, depths, starts[k], point)
    # A view whose depth is elsewhere sees something else, and counts only where no other sees the point.
    hidden = ONE + f32(3) * min(distance * distance, f32(1e3))
    weight /= hidden * hidden
    if weight < least or not distance > MASKED:
        return
    red = green = blue = ONE
    if len(photo) > 1:
        red, green, blue = _bicubic(photo, x / view.width * f32(photo.shape[1]), y / view.height * f32(len(photo)))
    left, top, s, t = between_pixels(view, x, y)
    for c in range(image.shape[2]):
        upper = image[top, left, c] + s * (image[top, left + 1, c] - image[top, left, c])
        lower = image[top + 1, left, c] + s * (image[top + 1, left + 1, c] - image[top + 1, left, c])
        factor = red if c == 0 else green if c == 1 else blue if c == 2 else ONE
        sums[i, c] += weight * factor * (upper + t * (lower - upper))


@maths
def _bicubic(photo: Array, x: float, y: float) -> Vector:
    """The colour at these image coordinates. Bilinear sampling would blur what the viewer's then blurs again."""
    left, top, colour = int(x + HALF) - 2, int(y + HALF) - 2, (ZERO, ZERO, ZERO)
    for down in range(4):
        row, line = u64(min(max(top + down, 0), photo.shape[0] - 1)), (ZERO, ZERO, ZERO)
        for across in range(4):
            column = u64(min(max(left + across, 0), photo.shape[1] - 1))
            pixel = f32(photo[row, column, 0]), f32(photo[row, column, 1]), f32(photo[row, column, 2])
            line = add_scaled(line, pixel, _cubic(abs(f32(left + across) + HALF - x)))
        colour = add_scaled(colour, line, _cubic(abs(f32(top + down) + HALF - y)))
    return colour


@maths
def _cubic(distance: float) -> float:
    """Keys's kernel, with a = −0.75."""
    if distance < ONE:
        return (f32(1.25) * distance - f32(2.25)) * distance * distance + ONE
    return f32(-0.75) * (distance - ONE) * (distance - TWO) * (distance - TWO)
