"""How each face should move along its normal for its views to agree: the terms of one Gauss-Newton step.

Each view is sampled at the same points of the face, whose coordinates are (u, v). If the face rises, what a view shows
slides across it, by more the more slanted the view is. The views' mean stands for the true pattern, and so each view's
difference from that mean, along the mean's gradient, says how far the face is from the surface.
"""

from torch import Tensor

from confmesh_ns.kernels.algebra import Vector, add_scaled, apply, dot, length, scale, write_row
from confmesh_ns.kernels.elementwise import Elementwise
from confmesh_ns.kernels.jit import HALF, ONE, TWO, ZERO, Array, f32, i32, maths, stack_floats
from confmesh_ns.kernels.view import View, read_view, to_camera, to_pixel
from confmesh_ns.refinement.tiles import UNIT, Tiles, sample
from confmesh_ns.refinement.views import VIEWS
from confmesh_ns.remeshing.fans import normal_of, read_triangle

_SAMPLES = 16
"""On each face, which fills a vector register."""
_MISMATCH = f32(0.2 * _SAMPLES * UNIT**2)
"""A view counts a quarter as much at this squared difference from the mean, as where it is blocked or sees a
reflection. Less holds back on shiny parts, and also on those that start far from the surface."""

# A view's row of scratch space: its samples' values and their slopes along u and v, and then three numbers.
_VALUE, _SLOPE_U, _SLOPE_V, _WEIGHT = range(0, 4 * _SAMPLES, _SAMPLES)
_SLIDE_U, _SLIDE_V, _ROW = _WEIGHT + 1, _WEIGHT + 2, 4 * _SAMPLES
_ROWS_FLOATS = VIEWS * _ROW
# The sums over the views have three such runs too, and then the values times the slides.
_SHIFT_U, _SHIFT_V, _SUMS_FLOATS = range(3 * _SAMPLES, 6 * _SAMPLES, _SAMPLES)


def agreement_terms(vertices: Tensor, faces: Tensor, footprints: Tensor, chosen: Tensor, tiles: Tiles) -> Tensor:
    """[F, 2, 3]: for each corner, the mismatch's gradient and then its curvature, per footprint that it moves."""
    terms = vertices.new_zeros(len(faces), 6)
    _compare(len(faces), vertices, faces, footprints, chosen, *tiles, terms)
    return terms.view(-1, 2, 3)


@Elementwise
def _compare(
    i: int,
    vertices: Array,
    faces: Array,
    footprints: Array,
    chosen: Array,
    views: Array,
    starts: Array,
    places: Array,
    quads: Array,
    terms: Array,
) -> None:
    a, b, c = read_triangle(vertices, faces, i)
    normal = normal_of(a, b, c)
    rise = scale(normal, footprints[faces[i, 0]] / (length(normal) + f32(1e-18)))
    rows, sums, end = stack_floats(_ROWS_FLOATS), stack_floats(_SUMS_FLOATS), 0
    for slot in range(VIEWS):
        k = chosen[i, slot]
        if k >= 0 and _read_face(places, quads, read_view(views, k), starts[k], a, b, c, rise, rows, end):
            end += _ROW
    if end > _ROW:
        _doubt_outliers(rows, end, sums)
        write_row(terms, i, _gauss_newton(rows, end, sums))


@maths
def _lattice(index: int) -> Vector:
    """(1, u, v) at the centre of one of the 16 equal triangles in a face."""
    u = (f32(i32(i32(index) & i32(3))) + f32(1 / 3)) * f32(0.25)
    v = (f32(i32(i32(index) >> i32(2))) + f32(1 / 3)) * f32(0.25)
    return (ONE, u, v) if u + v < ONE else (ONE, ONE - u, ONE - v)


@maths
def _read_face(
    places: Array,
    quads: Array,
    view: View,
    start: int,
    a: Vector,
    b: Vector,
    c: Vector,
    rise: Vector,
    rows: Array,
    row: int,
) -> bool:
    """Fills one view's row, unless the view has the face edge on or from behind."""
    local, turned = to_camera(view, a), apply(view.rotation, rise)
    (xa, ya), (xb, yb) = to_pixel(view, local), to_pixel(view, to_camera(view, b))
    xc, yc = to_pixel(view, to_camera(view, c))
    x, y = (xa, xb - xa, xc - xa), (ya, yb - ya, yc - ya)
    twice_area = x[2] * y[1] - x[1] * y[2]
    facing = -dot(turned, local) / (length(turned) * length(local))
    if not (f32(1e-3) < twice_area < f32(1e6) and facing > f32(0.1)):
        return False
    across = (view.fx * turned[0] - (xa - view.cx) * turned[2]) / local[2]
    down = (view.fy * turned[1] - (ya - view.cy) * turned[2]) / local[2]
    rows[row + _SLIDE_U] = (x[2] * down - y[2] * across) / twice_area
    rows[row + _SLIDE_V] = (y[1] * across - x[1] * down) / twice_area
    # Samples that share a pixel say no more than one would.
    rows[row + _WEIGHT] = min(HALF * twice_area / f32(_SAMPLES), ONE) * facing
    for s in range(_SAMPLES):
        where = _lattice(s)
        value, dx, dy = sample(places, quads, view, start, dot(x, where), dot(y, where))
        rows[row + _VALUE + s] = value
        rows[row + _SLOPE_U + s], rows[row + _SLOPE_V + s] = dx * x[1] + dy * y[1], dx * x[2] + dy * y[2]
    return True


@maths
def _doubt_outliers(rows: Array, end: int, mean: Array) -> None:
    """Lowers the weights of the views that differ from the mean."""
    total = ZERO
    for s in range(_SAMPLES):
        mean[s] = ZERO
    for row in range(0, end, _ROW):
        total += rows[row + _WEIGHT]
        for s in range(_SAMPLES):
            mean[s] += rows[row + _WEIGHT] * rows[row + _VALUE + s]
    for row in range(0, end, _ROW):
        mismatch = ZERO
        for s in range(_SAMPLES):
            difference = rows[row + _VALUE + s] - mean[s] / total
            mismatch += difference * difference
        doubt = ONE + mismatch / _MISMATCH
        rows[row + _WEIGHT] /= doubt * doubt


@maths
def _gauss_newton(rows: Array, end: int, sums: Array) -> tuple[float, ...]:
    totals = ZERO, ZERO, ZERO
    for row in range(0, end, _ROW):
        totals = add_scaled(totals, (ONE, rows[row + _SLIDE_U], rows[row + _SLIDE_V]), rows[row + _WEIGHT])
    for s in range(_SUMS_FLOATS):
        sums[s] = ZERO
    spread = ZERO, ZERO, ZERO
    for row in range(0, end, _ROW):
        # A slide that all the views share changes no difference between them.
        u, v = rows[row + _SLIDE_U] - totals[1] / totals[0], rows[row + _SLIDE_V] - totals[2] / totals[0]
        weight = rows[row + _WEIGHT]
        share, spread = weight / totals[0], add_scaled(spread, (u * u, TWO * u * v, v * v), weight)
        for s in range(_SAMPLES):
            sums[_SLOPE_U + s] += share * rows[row + _SLOPE_U + s]
            sums[_SLOPE_V + s] += share * rows[row + _SLOPE_V + s]
            sums[_SHIFT_U + s] += weight * u * rows[row + _VALUE + s]
            sums[_SHIFT_V + s] += weight * v * rows[row + _VALUE + s]
    gradient = curvature = ZERO, ZERO, ZERO
    for s in range(_SAMPLES):
        u, v, where = sums[_SLOPE_U + s], sums[_SLOPE_V + s], scale(_lattice(s), f32(1 / (_SAMPLES * UNIT**2)))
        gradient = add_scaled(gradient, where, u * sums[_SHIFT_U + s] + v * sums[_SHIFT_V + s])
        curvature = add_scaled(curvature, where, dot(spread, (u * u, u * v, v * v)))
    return (*_by_corner(gradient), *_by_corner(curvature))


@maths
def _by_corner(sums: Vector) -> Vector:
    """From sums weighted by (1, u, v) to sums weighted by each corner's share."""
    return sums[0] - sums[1] - sums[2], sums[1], sums[2]
