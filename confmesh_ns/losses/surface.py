"""Losses between neighbouring pixels: normals should agree with the depth map, and change only at the photo's edges."""

import math

from torch import Tensor

from confmesh_ns.camera import Camera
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
)
from confmesh_ns.kernels.elementwise import Elementwise
from confmesh_ns.kernels.jit import ONE, TWO, ZERO, Array, f32, maths
from confmesh_ns.kernels.view import View, pixel_ray, read_view, view_table
from confmesh_ns.losses.worksheet import Worksheet
from confmesh_ns.render.rendering import DEPTH, NORMAL
from confmesh_ns.settings import LossSettings

# The first of three planes for each gradient that a pixel works out for its own differences.
_POINT_ACROSS, _POINT_DOWN, _NORMAL_ACROSS, _NORMAL_DOWN, _OWN_NORMAL = range(0, 15, 3)


def surface_losses(sheet: Worksheet, camera: Camera, settings: LossSettings) -> dict[str, Tensor]:
    views = view_table([camera], sheet.image.device)
    losses = sheet.image.new_zeros(2, sheet.pixels)
    # A spare row above and below lets border pixels read their missing neighbours' as zero.
    pulls = sheet.image.new_zeros(_OWN_NORMAL + 3, sheet.pixels + 2 * sheet.width)
    factors = f32(settings.depth_normal), f32(settings.smoothness)
    _difference(sheet.pixels, sheet.image, sheet.photo, sheet.weights, views, *factors, losses, pulls)
    _collect(sheet.pixels, sheet.image, views, pulls, sheet.d_image)
    return dict(zip(("depth_normal", "smoothness"), losses.sum(dim=1)))


@maths
def unit(vector: Vector) -> tuple[Vector, float]:
    """Also the factor that it took."""
    factor = ONE / math.sqrt(dot(vector, vector) + f32(1e-12))
    return scale(vector, factor), factor


@maths
def unit_backward(direction: Vector, factor: float, d_direction: Vector) -> Vector:
    return scale(add_scaled(d_direction, direction, -dot(d_direction, direction)), factor)


@Elementwise
def _difference(
    i: int,
    image: Array,
    photo: Array,
    weights: Array,
    views: Array,
    on_depth_normal: float,
    on_smoothness: float,
    losses: Array,
    pulls: Array,
) -> None:
    view = read_view(views, 0)
    width = int(view.width)
    column, row, own = i % width, i // width, i + width
    if not (0 < column < width - 1 and 0 < row < int(view.height) - 1):
        return

    depths = image[DEPTH, i - 1], image[DEPTH, i + 1], image[DEPTH, i - width], image[DEPTH, i + width]
    if min(min(depths[0], depths[1]), min(depths[2], depths[3]), image[DEPTH, i]) > ZERO:
        # In pixel footprints, so that the guard in `unit` means the same near and far.
        zoom, share = view.fx / image[DEPTH, i], weights[i] * on_depth_normal
        across = scale(_span(view, column, row, 1, 0, depths[0], depths[1]), zoom)
        down = scale(_span(view, column, row, 0, 1, depths[2], depths[3]), zoom)
        from_depth, factor = unit(cross(down, across))
        normal, _ = unit(read_planes(image, NORMAL, i))
        losses[0, i] = share * (ONE - dot(from_depth, normal))
        d_cross = unit_backward(from_depth, factor, scale(normal, -share * zoom))
        add_to_planes(pulls, _POINT_ACROSS, own, cross(d_cross, down))
        add_to_planes(pulls, _POINT_DOWN, own, cross(across, d_cross))
        add_to_planes(pulls, _OWN_NORMAL, own, scale(from_depth, -share))

    edge = _size(_change(photo, i, 1)) + _size(_change(photo, i, width))
    share = weights[i] * on_smoothness * falloff(TWO * edge)
    across, down = _turn(image, i, 1), _turn(image, i, width)
    losses[1, i] = share * (_size(across) + _size(down))
    add_to_planes(pulls, _NORMAL_ACROSS, own, scale(across, share / _size(across)))
    add_to_planes(pulls, _NORMAL_DOWN, own, scale(down, share / _size(down)))


@Elementwise
def _collect(i: int, image: Array, views: Array, pulls: Array, d_image: Array) -> None:
    view = read_view(views, 0)
    width = int(view.width)
    own = i + width
    u, v = pixel_ray(view, i % width, i // width)
    d_image[DEPTH, i] += dot(_from_neighbours(pulls, _POINT_ACROSS, _POINT_DOWN, own, width), (u, v, ONE))
    d_normal = add(
        _from_neighbours(pulls, _NORMAL_ACROSS, _NORMAL_DOWN, own, width), read_planes(pulls, _OWN_NORMAL, own)
    )
    normal, factor = unit(read_planes(image, NORMAL, i))
    add_to_planes(d_image, NORMAL, i, unit_backward(normal, factor, d_normal))


@maths
def _span(view: View, column: int, row: int, across: int, down: int, before: float, after: float) -> Vector:
    """From the point seen one step before a pixel to the one seen a step after."""
    u0, v0 = pixel_ray(view, column - across, row - down)
    u1, v1 = pixel_ray(view, column + across, row + down)
    return u1 * after - u0 * before, v1 * after - v0 * before, after - before


@maths
def _change(planes: Array, i: int, step: int) -> Vector:
    return subtract(read_planes(planes, 0, i + step), read_planes(planes, 0, i - step))


@maths
def _turn(image: Array, i: int, step: int) -> Vector:
    return subtract(unit(read_planes(image, NORMAL, i + step))[0], unit(read_planes(image, NORMAL, i - step))[0])


@maths
def _size(vector: Vector) -> float:
    return math.sqrt(dot(vector, vector) + f32(1e-8))


@maths
def _from_neighbours(pulls: Array, across: int, down: int, own: int, width: int) -> Vector:
    sideways = subtract(read_planes(pulls, across, own - 1), read_planes(pulls, across, own + 1))
    return add(sideways, subtract(read_planes(pulls, down, own - width), read_planes(pulls, down, own + width)))
