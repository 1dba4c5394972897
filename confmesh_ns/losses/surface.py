"""Losses between neighbouring pixels: normals should agree with the depth map, and change only at the photo's edges."""

import math

from torch import Tensor

from confmesh_ns.kernels.algebra import (
    Vector,
    add,
    add_scaled,
    add_to_planes,
    cross,
    dot,
    falloff,
    read_planes,
    scale,
    subtract,
    write_planes,
)
from confmesh_ns.kernels.elementwise import Pixelwise
from confmesh_ns.kernels.jit import ONE, TWO, ZERO, Array, f32, maths
from confmesh_ns.kernels.view import pixel_ray, read_view, view_table
from confmesh_ns.losses.worksheet import Worksheet
from confmesh_ns.renderer.rendering import DEPTH, NORMAL
from confmesh_ns.scene.camera import Camera
from confmesh_ns.settings import LossSettings

# The first of three planes for each value that a pixel works out for its neighbours to read.
_POINT, _NORMAL, _PHOTO = range(0, 9, 3)
_POINT_ACROSS, _POINT_DOWN, _NORMAL_ACROSS, _NORMAL_DOWN, _OWN_NORMAL = range(0, 15, 3)


def surface_losses(sheet: Worksheet, camera: Camera, settings: LossSettings) -> dict[str, Tensor]:
    """The weighted terms `depth_normal` and `smoothness`, for a sheet that was rendered from `camera`."""
    views, width = view_table([camera], sheet.image.device), sheet.width
    losses = sheet.image.new_empty(2, sheet.pixels)
    # A spare row above and below lets border pixels read their missing neighbours' as zero.
    surface, pulls = (sheet.image.new_empty(count, sheet.pixels + 2 * width) for count in (9, 15))
    for planes in (surface, pulls):
        planes[:, :width], planes[:, -width:] = 0, 0
    factors = f32(settings.depth_normal), f32(settings.smoothness)
    _lift(sheet.pixels, width, sheet.image, sheet.photo, views, surface)
    _difference(sheet.pixels, width, surface, sheet.weights, views, *factors, losses, pulls)
    _collect(sheet.pixels, width, sheet.image, views, pulls, sheet.d_image)
    return dict(zip(("depth_normal", "smoothness"), losses.sum(dim=1)))


@maths
def unit(vector: Vector) -> tuple[Vector, float]:
    """The vector at unit length, and the factor that scaled it."""
    factor = ONE / math.sqrt(dot(vector, vector) + f32(1e-12))
    return scale(vector, factor), factor


@maths
def unit_backward(direction: Vector, factor: float, d_direction: Vector) -> Vector:
    return scale(add_scaled(d_direction, direction, -dot(d_direction, direction)), factor)


@Pixelwise
def _lift(i: int, column: int, row: int, width: int, image: Array, photo: Array, views: Array, surface: Array) -> None:
    u, v = pixel_ray(read_view(views, 0), column, row)
    write_planes(surface, _POINT, i + width, scale((u, v, ONE), image[DEPTH, i]))
    write_planes(surface, _NORMAL, i + width, unit(read_planes(image, NORMAL, i))[0])
    write_planes(surface, _PHOTO, i + width, read_planes(photo, 0, i))


@Pixelwise
def _difference(
    i: int,
    column: int,
    row: int,
    width: int,
    surface: Array,
    weights: Array,
    views: Array,
    on_depth_normal: float,
    on_smoothness: float,
    losses: Array,
    pulls: Array,
) -> None:
    view, own = read_view(views, 0), i + width
    weight = weights[i] * (
        ONE if (column > 0) & (column < width - 1) & (row > 0) & (f32(row) < view.height - ONE) else ZERO
    )

    depth = _depth(surface, own)
    nearest = min(_depth(surface, own - 1), _depth(surface, own + 1), _depth(surface, i), _depth(surface, own + width))
    # In pixel footprints, so that the guard in `unit` means the same near and far.
    zoom = view.fx / max(depth, f32(1e-3))
    share = weight * on_depth_normal if min(nearest, depth) > ZERO else ZERO
    across, down = scale(_change(surface, _POINT, own, 1), zoom), scale(_change(surface, _POINT, own, width), zoom)
    from_depth, factor = unit(cross(down, across))
    normal = read_planes(surface, _NORMAL, own)
    losses[0, i] = share * (ONE - dot(from_depth, normal))
    d_cross = unit_backward(from_depth, factor, scale(normal, -share * zoom))
    write_planes(pulls, _POINT_ACROSS, own, cross(d_cross, down))
    write_planes(pulls, _POINT_DOWN, own, cross(across, d_cross))
    write_planes(pulls, _OWN_NORMAL, own, scale(from_depth, -share))

    edge = _size(_change(surface, _PHOTO, own, 1)) + _size(_change(surface, _PHOTO, own, width))
    share = weight * on_smoothness * falloff(TWO * edge)
    across, down = _change(surface, _NORMAL, own, 1), _change(surface, _NORMAL, own, width)
    losses[1, i] = share * (_size(across) + _size(down))
    write_planes(pulls, _NORMAL_ACROSS, own, scale(across, share / _size(across)))
    write_planes(pulls, _NORMAL_DOWN, own, scale(down, share / _size(down)))


@Pixelwise
def _collect(
    i: int, column: int, row: int, width: int, image: Array, views: Array, pulls: Array, d_image: Array
) -> None:
    own = i + width
    u, v = pixel_ray(read_view(views, 0), column, row)
    d_point = add(_change(pulls, _POINT_ACROSS, own, 1), _change(pulls, _POINT_DOWN, own, width))
    d_image[DEPTH, i] -= dot(d_point, (u, v, ONE))
    d_turns = add(_change(pulls, _NORMAL_ACROSS, own, 1), _change(pulls, _NORMAL_DOWN, own, width))
    d_normal = subtract(read_planes(pulls, _OWN_NORMAL, own), d_turns)
    normal, factor = unit(read_planes(image, NORMAL, i))
    add_to_planes(d_image, NORMAL, i, unit_backward(normal, factor, d_normal))


@maths
def _depth(surface: Array, i: int) -> float:
    return read_planes(surface, _POINT, i)[2]


@maths
def _change(planes: Array, first: int, i: int, step: int) -> Vector:
    return subtract(read_planes(planes, first, i + step), read_planes(planes, first, i - step))


@maths
def _size(vector: Vector) -> float:
    return math.sqrt(dot(vector, vector) + f32(1e-8))
