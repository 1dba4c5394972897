"""The tiles that a Splat reaches.

Its outline is a conic: an ellipse, or one branch of a hyperbola once the Gaussian reaches the camera plane.
"""

import math

from confmesh_ns.kernels.jit import HALF, ONE, ZERO, f32, maths
from confmesh_ns.kernels.view import View, pixel_ray
from confmesh_ns.renderer.splat import Splat

TILE = 8
"""Pixels along a tile's side."""

_ENDLESS = f32(1e9)
_MARGIN = f32(0.01)
"""In pixels, for rounding."""


def tile_count(pixels: int) -> int:
    return (pixels + TILE - 1) // TILE


@maths
def tile_rows(splat: Splat, view: View) -> tuple[int, int]:
    """The first row of tiles that the outline may touch, and how many it may."""
    x0, y1 = ONE / splat.l0, ONE / splat.l1
    y0 = -splat.l2 * x0 * y1
    left, right = _tangents(splat, x0, ZERO)
    top, bottom = _tangents(splat, y0, y1)
    _, columns = _tiles(splat.u + left, splat.u + right, view.fx, view.cx, view.width)
    first, rows = _tiles(splat.v + top, splat.v + bottom, view.fy, view.cy, view.height)
    return first, rows if columns > 0 else 0


@maths
def tile_columns(splat: Splat, view: View, tile_row: int) -> tuple[int, int]:
    """The first tile of this row that the outline touches, and how many it does."""
    left, right = _ENDLESS, -_ENDLESS
    for row in range(TILE):
        low, high = _chord(splat, pixel_ray(view, 0, tile_row * TILE + row)[1] - splat.v)
        left, right = min(left, low), max(right, high)
    return _tiles(splat.u + left, splat.u + right, view.fx, view.cx, view.width)


@maths
def _tangents(splat: Splat, along0: float, along1: float) -> tuple[float, float]:
    """The outline's bounds, from its centre, on the image axis whose row of L is (along0, along1, 0)."""
    clearance = ONE / splat.reach - (splat.tilt0 * splat.tilt0 + splat.tilt1 * splat.tilt1 + splat.thickness)
    if clearance < f32(1e-4):
        return -_ENDLESS, _ENDLESS
    lean = along0 * splat.tilt0 + along1 * splat.tilt1
    root = math.sqrt(lean * lean + clearance * (along0 * along0 + along1 * along1))
    return (-lean - root) / clearance, (-lean + root) / clearance


@maths
def _chord(splat: Splat, dv: float) -> tuple[float, float]:
    """The range of du inside the outline on one line of pixels: c·|e|² ≤ b², with b = b0 + slope·du > 0."""
    c = ONE / splat.reach - splat.thickness
    rise = splat.l1 * dv
    b0, slope = ONE - splat.tilt1 * rise, -(splat.tilt0 * splat.l0 + splat.tilt1 * splat.l2)
    square = c * (splat.l0 * splat.l0 + splat.l2 * splat.l2) - slope * slope
    linear = c * splat.l2 * rise - b0 * slope
    skew = b0 * splat.l2 - slope * rise
    discriminant = c * (splat.l0 * splat.l0 * (b0 * b0 - c * rise * rise) + skew * skew)
    root = math.sqrt(max(discriminant, ZERO))
    low, high = (-linear - root) / square, (-linear + root) / square
    if c <= ZERO or abs(square) <= f32(1e-3) * slope * slope:  # Around the camera, or too near a parabola to tell.
        return -_ENDLESS, _ENDLESS
    if square < ZERO:
        return (low, _ENDLESS) if slope > ZERO else (-_ENDLESS, high)
    if discriminant < ZERO or b0 + slope * HALF * (low + high) < ZERO:
        return _ENDLESS, -_ENDLESS
    return low, high


@maths
def _tiles(low: float, high: float, focal: float, centre: float, size: float) -> tuple[int, int]:
    """The first tile with a pixel centre between two ray coordinates, and the count of them."""
    first = max(low * focal + centre - HALF - _MARGIN, ZERO)
    last = min(high * focal + centre - HALF + _MARGIN, size - ONE)
    if not (ZERO <= first <= last < size):
        return 0, 0
    start = int(math.ceil(first)) // TILE
    return start, int(last) // TILE + 1 - start
