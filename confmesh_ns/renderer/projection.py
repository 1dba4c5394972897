"""From a Gaussian's parameters to its Splat, and back for gradients. Activations and the 3D filter are fused in."""

import math
from typing import NamedTuple

from confmesh_ns.kernels.algebra import (
    Matrix,
    Vector,
    add,
    add_scaled,
    apply,
    apply_transposed,
    cross,
    dot,
    length,
    multiply,
    read_vector,
    scale,
    sigmoid,
    subtract,
    write_row,
)
from confmesh_ns.kernels.elementwise import Elementwise
from confmesh_ns.kernels.jit import HALF, ONE, TWO, ZERO, Array, f32, maths
from confmesh_ns.kernels.view import NEAR_PLANE, View, read_view, to_camera
from confmesh_ns.renderer.coverage import tile_rows
from confmesh_ns.renderer.harmonics import BRIGHTEST, shade, shade_backward
from confmesh_ns.renderer.splat import Splat, SplatGradient, add_gradients, no_gradient, read_gradient, read_splat

Quaternion = tuple[float, float, float, float]

# Relative to its depth. A Gaussian outside this range is far below a pixel or far beyond the scene, and would overflow.
_SMALLEST, _LARGEST = f32(1e-7), f32(1e5)


class _Shape(NamedTuple):
    rotation: Matrix
    """World to the Gaussian's own axes."""
    sizes: Vector
    """Standard deviations after the filter."""
    kept: Vector
    """Each unfiltered standard deviation over the filtered one."""


@maths
def _shape(i: int, scales: Array, quats: Array, filter_sizes: Array) -> _Shape:
    raw = _size(scales[i, 0]), _size(scales[i, 1]), _size(scales[i, 2])
    blur = filter_sizes[i, 0] * filter_sizes[i, 0]
    variances = add(multiply(raw, raw), (blur, blur, blur))
    sizes = math.sqrt(variances[0]), math.sqrt(variances[1]), math.sqrt(variances[2])
    (w, x, y, z), _ = _unit_quaternion(quats, i)
    rotation = (
        (ONE - TWO * (y * y + z * z), TWO * (x * y + w * z), TWO * (x * z - w * y)),
        (TWO * (x * y - w * z), ONE - TWO * (x * x + z * z), TWO * (y * z + w * x)),
        (TWO * (x * z + w * y), TWO * (y * z - w * x), ONE - TWO * (x * x + y * y)),
    )
    return _Shape(rotation, sizes, (raw[0] / sizes[0], raw[1] / sizes[1], raw[2] / sizes[2]))


@maths
def _size(log_size: float) -> float:
    """A standard deviation from its logarithm, kept large enough that its square does not underflow."""
    return math.exp(max(log_size, f32(-40)))


@maths
def _unit_quaternion(quats: Array, i: int) -> tuple[Quaternion, float]:
    w, x, y, z = quats[i, 0], quats[i, 1], quats[i, 2], quats[i, 3]
    inverse = ONE / max(math.sqrt(w * w + x * x + y * y + z * z), f32(1e-12))
    return (w * inverse, x * inverse, y * inverse, z * inverse), inverse


@maths
def _sheared_axes(view: View, shape: _Shape, u: float, v: float, depth: float) -> Matrix:
    """G, with GGᵀ the covariance in the frame that puts the centre at (0, 0, 1)."""
    sizes = scale(shape.sizes, ONE / depth)
    right, down, forward = view.rotation
    return (
        multiply(apply(shape.rotation, add_scaled(right, forward, -u)), sizes),
        multiply(apply(shape.rotation, add_scaled(down, forward, -v)), sizes),
        multiply(apply(shape.rotation, forward), sizes),
    )


@maths
def _factor(axes: Matrix) -> tuple[Matrix, Vector, Vector]:
    """G = LU by Gram-Schmidt: the orthonormal U, then (x0, y0, y1) and the last row of L."""
    x0 = length(axes[0])
    first = scale(axes[0], ONE / x0)
    y0 = dot(axes[1], first)
    across = cross(first, axes[1])
    y1 = length(across)
    third = scale(across, ONE / y1)
    basis = first, cross(third, first), third
    return basis, (x0, y0, y1), apply(basis, axes[2])


@maths
def _widest(i: int, scales: Array, filter_sizes: Array) -> float:
    """A bound on a Gaussian's radius, for α down to 1/255."""
    return f32(3.4) * (_size(max(scales[i, 0], scales[i, 1], scales[i, 2])) + filter_sizes[i, 0])


@maths
def _far_outside(view: View, centre: Vector, radius: float) -> bool:
    """A quick test that spares most unseen Gaussians the rest: the ball is beyond one of the view's four sides."""
    x, y, z = centre
    across = abs(x * view.fx + z * (view.cx - HALF * view.width)) - HALF * view.width * z
    down = abs(y * view.fy + z * (view.cy - HALF * view.height)) - HALF * view.height * z
    return (across > radius * (view.fx + view.width + abs(view.cx))) | (
        down > radius * (view.fy + view.height + abs(view.cy))
    )


@Elementwise
def project(
    i: int,
    views: Array,
    means: Array,
    scales: Array,
    quats: Array,
    opacities: Array,
    features_dc: Array,
    features_rest: Array,
    confidences: Array,
    filter_sizes: Array,
    terms: int,
    least_alpha: float,
    splats: Array,
    rows: Array,
) -> None:
    """Writes Gaussian i's Splat, and its first row of tiles and their count, which is 0 if it is out of view."""
    rows[i, 0], rows[i, 1] = 0, 0
    view = read_view(views, 0)
    centre = to_camera(view, read_vector(means, i))
    depth = centre[2]
    if not depth > NEAR_PLANE or _far_outside(view, centre, _widest(i, scales, filter_sizes)):
        return
    shape = _shape(i, scales, quats, filter_sizes)
    opacity = sigmoid(opacities[i, 0]) * shape.kept[0] * shape.kept[1] * shape.kept[2]
    u, v = centre[0] / depth, centre[1] / depth
    _, (x0, y0, y1), tilt = _factor(_sheared_axes(view, shape, u, v, depth))
    if not (opacity > least_alpha and x0 > _SMALLEST and y1 > _SMALLEST and x0 + y1 + length(tilt) < _LARGEST):
        return
    thickness = max(tilt[2] * tilt[2], _SMALLEST * _SMALLEST)
    direction = apply_transposed(view.rotation, scale(centre, ONE / length(centre)))
    red, green, blue = shade(i, features_dc, features_rest, terms, direction)
    confidence = math.exp(min(confidences[i, 0], f32(20)))
    splat = Splat(
        u, v, depth, ONE / x0, ONE / y1, -y0 / (x0 * y1), tilt[0], tilt[1], thickness, opacity, red, green, blue,
        confidence, TWO * math.log(opacity / least_alpha), ONE / (thickness * depth * depth),
    )  # fmt: skip
    write_row(splats, i, splat)
    rows[i, 0], rows[i, 1] = tile_rows(splat, view)


@Elementwise
def project_backward(
    i: int,
    views: Array,
    means: Array,
    scales: Array,
    quats: Array,
    opacities: Array,
    features_rest: Array,
    filter_sizes: Array,
    terms: int,
    splats: Array,
    slots: Array,
    gradients: Array,
    d_means: Array,
    d_scales: Array,
    d_quats: Array,
    d_opacities: Array,
    d_dc: Array,
    d_rest: Array,
    d_confidences: Array,
    probe: Array,
) -> None:
    """Sums Gaussian i's rows of `gradients`, `slots[i]` up to `slots[i + 1]`, into outputs that start at zero."""
    if slots[i] == slots[i + 1]:
        return
    d = no_gradient()
    for slot in range(slots[i], slots[i + 1]):
        d = add_gradients(d, read_gradient(gradients, slot))
    view, splat = read_view(views, 0), read_splat(splats, i)
    slide = HALF * d.slide_u * view.width / view.fx, HALF * d.slide_v * view.height / view.fy, ZERO
    abs_slide = HALF * (d.abs_slide_u * view.width / view.fx + d.abs_slide_v * view.height / view.fy)
    write_row(probe, i, (length(slide), abs_slide, ONE))
    if abs_slide == ZERO and d.confidence == ZERO and d.log_depth == ZERO and d.red == d.green == d.blue == ZERO:
        return  # Hidden behind others.

    shape = _shape(i, scales, quats, filter_sizes)
    axes = _sheared_axes(view, shape, splat.u, splat.v, splat.depth)
    d_axes = _factor_backward(axes, splat, d)
    d_log_sizes = add(add(multiply(d_axes[0], axes[0]), multiply(d_axes[1], axes[1])), multiply(d_axes[2], axes[2]))
    for axis in range(3):
        share = shape.kept[axis] * shape.kept[axis]
        d_scales[i, axis] = d_log_sizes[axis] * share + d.log_opacity * (ONE - share)
    d_opacities[i, 0] = d.log_opacity * sigmoid(-opacities[i, 0])
    d_confidences[i, 0] = d.confidence * splat.confidence
    write_row(d_quats, i, _rotation_backward(i, quats, shape.sizes, axes, d_axes))

    d_u, d_v = d.u - dot(d_axes[0], axes[2]), d.v - dot(d_axes[1], axes[2])
    d_log_depth = d.log_depth - d_log_sizes[0] - d_log_sizes[1] - d_log_sizes[2]
    d_centre = scale((d_u, d_v, d_log_depth - d_u * splat.u - d_v * splat.v), ONE / splat.depth)

    centre = to_camera(view, read_vector(means, i))
    inverse_distance = ONE / length(centre)
    direction = apply_transposed(view.rotation, scale(centre, inverse_distance))
    d_colour = (
        d.red if ZERO < splat.red < BRIGHTEST else ZERO,
        d.green if ZERO < splat.green < BRIGHTEST else ZERO,
        d.blue if ZERO < splat.blue < BRIGHTEST else ZERO,
    )
    d_direction = shade_backward(i, features_rest, terms, direction, d_colour, d_dc, d_rest)
    write_row(d_means, i, add_scaled(apply_transposed(view.rotation, d_centre), d_direction, inverse_distance))


@maths
def _factor_backward(axes: Matrix, splat: Splat, d: SplatGradient) -> Matrix:
    """The gradient of G. Moving its first two rows also turns the basis U, in three planes."""
    basis, (x0, y0, y1), (z0, z1, z2) = _factor(axes)
    d_x0 = -splat.l0 * (d.l0 * splat.l0 + d.l2 * splat.l2)
    d_y1 = -splat.l1 * (d.l1 * splat.l1 + d.l2 * splat.l2)
    d_y0 = -d.l2 * splat.l0 * splat.l1
    d_z2 = TWO * d.log_thickness * z2 / splat.thickness
    turn12 = (d.tilt1 * z2 - d_z2 * z1) / y1
    turn02 = (d.tilt0 * z2 - d_z2 * z0 - turn12 * y0) / x0
    turn01 = (d_y0 * y1 - d_y1 * y0 + d.tilt0 * z1 - d.tilt1 * z0) / x0
    return (
        apply_transposed(basis, (d_x0, turn01, turn02)),
        apply_transposed(basis, (d_y0, d_y1, turn12)),
        apply_transposed(basis, (d.tilt0, d.tilt1, d_z2)),
    )


@maths
def _rotation_backward(i: int, quats: Array, sizes: Vector, axes: Matrix, d_axes: Matrix) -> Quaternion:
    """The quaternion's gradient, from the torque about the Gaussian's own axes."""
    inverse_sizes = ONE / sizes[0], ONE / sizes[1], ONE / sizes[2]
    torque = ZERO, ZERO, ZERO
    for row in range(3):
        torque = subtract(torque, cross(multiply(axes[row], inverse_sizes), multiply(d_axes[row], sizes)))
    (w, x, y, z), inverse_length = _unit_quaternion(quats, i)
    torque = scale(torque, TWO * inverse_length)
    d_x, d_y, d_z = add_scaled(cross((x, y, z), torque), torque, w)
    return -dot((x, y, z), torque), d_x, d_y, d_z
