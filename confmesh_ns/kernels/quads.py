"""Grey pixels packed four to a word, so that a bilinear sample takes one load."""

from confmesh_ns.kernels.algebra import Vector
from confmesh_ns.kernels.jit import f32, i32, maths


@maths
def blend_quad(quad: int, s: float, t: float) -> Vector:
    """The value at shares s and t of the way to the right and lower pixels, and its derivatives in x and y."""
    a, b, c, d = _byte(quad, 0), _byte(quad, 8), _byte(quad, 16), _byte(quad, 24)
    upper, lower = a + s * (b - a), c + s * (d - c)
    return upper + t * (lower - upper), b - a + t * (d - c - b + a), lower - upper


@maths
def _byte(quad: int, shift: int) -> float:
    return f32(i32((quad >> shift) & 255))
