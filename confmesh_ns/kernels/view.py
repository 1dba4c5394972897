"""A camera as kernels see it: one row of a float32 table."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from confmesh_ns.kernels.algebra import Matrix, Vector, add, apply
from confmesh_ns.kernels.jit import Array, f32, maths
from confmesh_ns.scene.camera import NEAR, Camera

NEAR_PLANE = f32(NEAR)


class View(NamedTuple):
    """A camera's pose and lens in float32."""

    rotation: Matrix
    translation: Vector
    fx: float
    fy: float
    cx: float
    cy: float
    width: float
    height: float


def view_table(cameras: Sequence[Camera], device: torch.device) -> torch.Tensor:
    """The cameras as rows that `read_view` reads."""
    rows = [[*c.rotation.flat, *c.translation, c.fx, c.fy, c.cx, c.cy, c.width, c.height] for c in cameras]
    return torch.from_numpy(np.array(rows, np.float32)).to(device, non_blocking=True)


@maths
def read_view(table: Array, i: int) -> View:
    t = table
    rotation = (t[i, 0], t[i, 1], t[i, 2]), (t[i, 3], t[i, 4], t[i, 5]), (t[i, 6], t[i, 7], t[i, 8])
    return View(rotation, (t[i, 9], t[i, 10], t[i, 11]), t[i, 12], t[i, 13], t[i, 14], t[i, 15], t[i, 16], t[i, 17])


@maths
def to_camera(view: View, point: Vector) -> Vector:
    """A point, from the world to the camera frame."""
    return add(apply(view.rotation, point), view.translation)


@maths
def to_pixel(view: View, point: Vector) -> tuple[float, float]:
    """Image coordinates of a point in the camera frame."""
    return view.fx * point[0] / point[2] + view.cx, view.fy * point[1] / point[2] + view.cy


@maths
def pixel_ray(view: View, column: int, row: int) -> tuple[float, float]:
    """(u, v) of the ray (u, v, 1) through a pixel's centre."""
    return (f32(column) + f32(0.5) - view.cx) / view.fx, (f32(row) + f32(0.5) - view.cy) / view.fy
