"""Colour and confidence for vertices, from the views that see them."""

from collections.abc import Sequence

import torch
from torch import Tensor

from confmesh_ns.camera import Camera
from confmesh_ns.gaussians import Gaussians
from confmesh_ns.kernels.algebra import read_vector
from confmesh_ns.kernels.elementwise import Elementwise
from confmesh_ns.kernels.jit import ONE, Array, f32
from confmesh_ns.kernels.view import read_view, to_camera
from confmesh_ns.meshing.field import UNSEEN, DepthField, signed_distance
from confmesh_ns.progress import with_progress
from confmesh_ns.render import render


def paint(
    vertices: Tensor, gaussians: Gaussians, cameras: Sequence[Camera], field: DepthField
) -> tuple[Tensor, Tensor]:
    """[V, 3] colours in 0..1 at the photos' average exposure, and [V] confidences."""
    sums = vertices.new_zeros(len(vertices), 5)
    for k, camera in enumerate(with_progress(cameras, "Colouring")):
        rendering = render(gaussians, camera, geometry=False)
        colour = (rendering.colour / (1 - rendering.transmittance).clamp(min=1e-3)).clamp(0, 1)
        image = torch.cat([colour, rendering.mean_confidence()])
        _gather(len(vertices), vertices, field.views, k, field.depths, field.starts, image, sums)
    means = sums[:, :4] / sums[:, 4:].clamp(min=1e-30)
    return means[:, :3], means[:, 3]


@Elementwise
def _gather(
    i: int, points: Array, views: Array, k: int, depths: Array, starts: Array, image: Array, sums: Array
) -> None:
    view, point = read_view(views, k), read_vector(points, i)
    distance, x, y = signed_distance(view, depths, starts[k], point)
    if distance > UNSEEN:
        # Close views count most, and one whose depth is elsewhere counts only where no other sees the point.
        closeness = ONE / (to_camera(view, point)[2] * (f32(0.1) + min(distance * distance, f32(1e4))))
        weight = closeness * closeness
        for channel in range(4):
            sums[i, channel] += weight * image[channel, int(y), int(x)]
        sums[i, 4] += weight
