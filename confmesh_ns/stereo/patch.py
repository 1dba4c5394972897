"""A patch of one photo, warped through a plane into another: how well they correlate, and how to do better."""

import math
from typing import NamedTuple

from confmesh_ns.kernels.algebra import Matrix, Vector, add, add_scaled, apply, dot, falloff, scale, subtract
from confmesh_ns.kernels.jit import HALF, ONE, TWO, ZERO, Array, f32, i32, maths, u64
from confmesh_ns.kernels.quads import blend_quad

SIDE = 8
"""Samples each way. A larger patch matches more surely, and blurs depth edges."""
SAMPLES = SIDE * SIDE
PATCH_FLOATS = 2 * SAMPLES
"""A patch's row holds its samples' weights, which sum to 1, then those times the standardised grey values."""
NO_MATCH = f32(-1)

_MIDDLE = f32((SIDE - 1) / 2)
_EDGE_CONTRAST = f32(20)
"""Samples that differ from the centre by more grey levels than this probably show another surface, and count less."""
_MIN_VARIANCE = f32(0.5)
"""A patch whose grey levels vary less has no texture. More ignores more noise, and more faint texture."""


class Warp(NamedTuple):
    """How rays of one photo land in another. `Greys.warps` defines it."""

    matrix: Matrix
    shift: Vector
    width: float
    height: float
    start: int


class Site(NamedTuple):
    """Where a patch is: its centre's ray, and the step in u and v between its samples."""

    u: float
    v: float
    du: float
    dv: float


class Fit(NamedTuple):
    """Derivatives are for the inverse depth at the patch's centre and its two slopes per sample."""

    correlation: float
    gradient: Vector
    curvature: Vector
    """The diagonal of Gauss-Newton's matrix."""
    coupling: Vector
    """Its entries (0, 1), (0, 2) and (1, 2)."""


@maths
def read_warp(t: Array, starts: Array, k: int) -> Warp:
    matrix = (t[k, 0], t[k, 1], t[k, 2]), (t[k, 3], t[k, 4], t[k, 5]), (t[k, 6], t[k, 7], t[k, 8])
    return Warp(matrix, (t[k, 9], t[k, 10], t[k, 11]), t[k, 12], t[k, 13], starts[k])


@maths
def cut_patch(quads: Array, own: Warp, site: Site, patches: Array, row: int) -> bool:
    """Fills a row of `patches` from the patch's own photo. False if there is nothing in it to match."""
    centre, right, down = _place(own, site, (ZERO, ZERO, ZERO))
    middle, _, _ = _sample(quads, own, centre[0], centre[1])
    total = mean = square = ZERO
    for s in range(SAMPLES):
        dx, dy = _offset(s)
        x, y = centre[0] + dx * right[0], centre[1] + dy * down[1]
        grey = _sample(quads, own, x, y)[0] - middle
        weight = falloff(grey * grey / (_EDGE_CONTRAST * _EDGE_CONTRAST) + (dx * dx + dy * dy) * f32(1 / 16))
        weight = weight if _inside(own, x, y) else ZERO
        patches[row, s], patches[row, SAMPLES + s] = weight, grey
        total, mean, square = total + weight, mean + weight * grey, square + weight * grey * grey
    total = max(total, f32(1e-6))
    mean /= total
    variance = square / total - mean * mean
    contrast = math.sqrt(max(variance, _MIN_VARIANCE))
    for s in range(SAMPLES):
        weight = patches[row, s] / total
        patches[row, s], patches[row, SAMPLES + s] = weight, weight * (patches[row, SAMPLES + s] - mean) / contrast
    return variance > _MIN_VARIANCE


@maths
def correlate(quads: Array, warp: Warp, site: Site, plane: Vector, patches: Array, row: int) -> float:
    """The normalised cross-correlation, or NO_MATCH."""
    centre, right, down = _place(warp, site, plane)
    if not _visible(warp, centre, right, down):
        return NO_MATCH
    mean = square = product = ZERO
    for s in range(SAMPLES):
        x, y, _ = _land(centre, right, down, s)
        grey = _sample(quads, warp, x, y)[0] - f32(128)
        mean, square = mean + patches[row, s] * grey, square + patches[row, s] * grey * grey
        product += patches[row, SAMPLES + s] * grey
    return product / math.sqrt(max(square - mean * mean, _MIN_VARIANCE))


@maths
def fit(quads: Array, warp: Warp, site: Site, plane: Vector, patches: Array, row: int) -> Fit:
    """As `correlate`, with derivatives."""
    none = ZERO, ZERO, ZERO
    centre, right, down = _place(warp, site, plane)
    if not _visible(warp, centre, right, down):
        return Fit(NO_MATCH, none, none, none)
    mean = square = product = ZERO
    plain = with_grey = with_patch = curvature = coupling = none
    for s in range(SAMPLES):
        x, y, inverse_z = _land(centre, right, down, s)
        grey, across, below = _sample(quads, warp, x, y)
        grey -= f32(128)
        weight, patch = patches[row, s], patches[row, SAMPLES + s]
        mean, square, product = mean + weight * grey, square + weight * grey * grey, product + patch * grey
        change = (
            across * (warp.shift[0] - x * warp.shift[2]) + below * (warp.shift[1] - y * warp.shift[2])
        ) * inverse_z
        dx, dy = _offset(s)
        j = change, change * dx, change * dy
        plain, with_grey = add_scaled(plain, j, weight), add_scaled(with_grey, j, weight * grey)
        with_patch = add_scaled(with_patch, j, patch)
        curvature = add_scaled(curvature, _squares(j), weight)
        coupling = add_scaled(coupling, _products(j), weight)
    inverse = ONE / math.sqrt(max(square - mean * mean, _MIN_VARIANCE))
    correlation = product * inverse
    # A change of the warped patch's mean or contrast does not move the correlation, so those parts come out.
    contrast = scale(add_scaled(with_grey, plain, -mean), inverse)
    return Fit(
        correlation,
        scale(add_scaled(with_patch, contrast, -correlation), inverse),
        scale(subtract(curvature, add(_squares(plain), _squares(contrast))), inverse * inverse),
        scale(subtract(coupling, add(_products(plain), _products(contrast))), inverse * inverse),
    )


@maths
def _squares(a: Vector) -> Vector:
    return a[0] * a[0], a[1] * a[1], a[2] * a[2]


@maths
def _products(a: Vector) -> Vector:
    return a[0] * a[1], a[0] * a[2], a[1] * a[2]


@maths
def _offset(sample: int) -> tuple[float, float]:
    return f32(i32(i32(sample) & i32(SIDE - 1))) - _MIDDLE, f32(i32(i32(sample) >> i32(3))) - _MIDDLE


@maths
def _place(warp: Warp, site: Site, plane: Vector) -> Matrix:
    """The patch's centre in the other photo, and the steps between its samples there, all homogeneous."""
    ray, right, down = (site.u, site.v, ONE), (site.du, ZERO, ZERO), (ZERO, site.dv, ZERO)
    return (
        add_scaled(apply(warp.matrix, ray), warp.shift, dot(plane, ray)),
        add_scaled(apply(warp.matrix, right), warp.shift, dot(plane, right)),
        add_scaled(apply(warp.matrix, down), warp.shift, dot(plane, down)),
    )


@maths
def _visible(warp: Warp, centre: Vector, right: Vector, down: Vector) -> bool:
    """The patch is ahead of the other camera and in its photo, and not seen from behind or nearly edge on."""
    if not centre[2] > TWO * _MIDDLE * (abs(right[2]) + abs(down[2])):
        return False
    x, y = centre[0] / centre[2], centre[1] / centre[2]
    area = (right[0] - x * right[2]) * (down[1] - y * down[2]) - (right[1] - y * right[2]) * (down[0] - x * down[2])
    return _inside(warp, x, y) and f32(0.15) < area / (centre[2] * centre[2]) < f32(40)


@maths
def _land(centre: Vector, right: Vector, down: Vector, sample: int) -> Vector:
    dx, dy = _offset(sample)
    point = add_scaled(add_scaled(centre, right, dx), down, dy)
    inverse_z = ONE / point[2]
    return point[0] * inverse_z, point[1] * inverse_z, inverse_z


@maths
def _inside(warp: Warp, x: float, y: float) -> bool:
    return (x >= -HALF) & (x <= warp.width - HALF) & (y >= -HALF) & (y <= warp.height - HALF)


@maths
def _sample(quads: Array, warp: Warp, x: float, y: float) -> Vector:
    """The bilinear grey value and its derivatives in x and y. Outside the photo, the nearest edge's."""
    x = min(x, warp.width - ONE) if x > ZERO else ZERO
    y = min(y, warp.height - ONE) if y > ZERO else ZERO
    left, top = i32(x), i32(y)
    quad = quads[u64(warp.start + i32(top * i32(warp.width) + left))]
    return blend_quad(quad, x - f32(left), y - f32(top))
