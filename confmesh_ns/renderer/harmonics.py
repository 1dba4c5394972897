"""View-dependent colour: real spherical harmonics up to degree 3, in the order that splat files use."""

from confmesh_ns.kernels.algebra import Vector, add_scaled, dot, read_vector, scale, write_row
from confmesh_ns.kernels.jit import HALF, ONE, TWO, ZERO, Array, f32, maths
from confmesh_ns.scene.gaussians import SH_CONSTANT

_C0, _C1 = f32(SH_CONSTANT), f32(0.4886025119029199)
_C2A, _C2B, _C2C = f32(1.0925484305920792), f32(0.31539156525252005), f32(0.5462742152960396)
_C3A, _C3B, _C3C = f32(0.5900435899266435), f32(2.890611442640554), f32(0.4570457994644658)
_C3D, _C3E = f32(0.3731763325901154), f32(1.445305721320277)
_THREE, _FIVE = f32(3), f32(5)
BRIGHTEST = f32(1e3)


@maths
def _basis(direction: Vector) -> tuple[tuple[float, Vector], ...]:
    """Each harmonic past the constant one, at a unit vector, with its gradient."""
    x, y, z = direction
    ring, band = x * x - y * y, _FIVE * z * z - ONE
    return (
        _term(-_C1, y, (ZERO, ONE, ZERO)),
        _term(_C1, z, (ZERO, ZERO, ONE)),
        _term(-_C1, x, (ONE, ZERO, ZERO)),
        _term(_C2A, x * y, (y, x, ZERO)),
        _term(-_C2A, y * z, (ZERO, z, y)),
        _term(_C2B, _THREE * z * z - ONE, (ZERO, ZERO, f32(6) * z)),
        _term(-_C2A, x * z, (z, ZERO, x)),
        _term(_C2C, ring, (TWO * x, -TWO * y, ZERO)),
        _term(-_C3A, y * (_THREE * x * x - y * y), (f32(6) * x * y, _THREE * ring, ZERO)),
        _term(_C3B, x * y * z, (y * z, x * z, x * y)),
        _term(-_C3C, y * band, (ZERO, band, f32(10) * y * z)),
        _term(_C3D, z * (band - TWO), (ZERO, ZERO, _THREE * band)),
        _term(-_C3C, x * band, (band, ZERO, f32(10) * x * z)),
        _term(_C3E, z * ring, (TWO * x * z, -TWO * y * z, ring)),
        _term(-_C3A, x * (x * x - _THREE * y * y), (_THREE * ring, f32(-6) * x * y, ZERO)),
    )


@maths
def _term(constant: float, value: float, gradient: Vector) -> tuple[float, Vector]:
    return constant * value, scale(gradient, constant)


@maths
def shade(i: int, features_dc: Array, features_rest: Array, terms: int, direction: Vector) -> Vector:
    """Gaussian i's colour along a unit direction. `features_rest` is flat, and its first `terms` triples count."""
    colour = add_scaled((HALF, HALF, HALF), read_vector(features_dc, i), _C0)
    basis = _basis(direction)
    for j in range(len(basis)):  # A fixed count, so that the loop unrolls and the basis stays in registers.
        if j < terms:
            colour = add_scaled(colour, _triple(features_rest, i, j), basis[j][0])
    return _clamped(colour[0]), _clamped(colour[1]), _clamped(colour[2])


@maths
def _clamped(value: float) -> float:
    """Also takes an overflow to a number."""
    return min(value, BRIGHTEST) if value > ZERO else ZERO


@maths
def shade_backward(
    i: int, features_rest: Array, terms: int, direction: Vector, d_colour: Vector, d_dc: Array, d_rest: Array
) -> Vector:
    """Writes the coefficients' gradients, and returns the direction's, tangent to the sphere."""
    write_row(d_dc, i, scale(d_colour, _C0))
    d_direction = (ZERO, ZERO, ZERO)
    basis = _basis(direction)
    for j in range(len(basis)):
        if j < terms:
            value, gradient = basis[j]
            d_rest[i, 3 * j], d_rest[i, 3 * j + 1], d_rest[i, 3 * j + 2] = scale(d_colour, value)
            d_direction = add_scaled(d_direction, gradient, dot(d_colour, _triple(features_rest, i, j)))
    return add_scaled(d_direction, direction, -dot(d_direction, direction))


@maths
def _triple(features_rest: Array, i: int, j: int) -> Vector:
    return features_rest[i, 3 * j], features_rest[i, 3 * j + 1], features_rest[i, 3 * j + 2]
