"""Solving for a ray's depth: the z at which T(z) = ∏(1 − α·exp(−½·precision·max(t − z, 0)²)) is ½."""

import math
from typing import NamedTuple

from confmesh_ns.kernels.algebra import falloff
from confmesh_ns.kernels.jit import HALF, ONE, TWO, ZERO, f32, maths
from confmesh_ns.renderer.ray import Hit

MAX_ITERATIONS = 32
_TOLERANCE = f32(2e-5)
"""The search ends once the transmittance is this close to ½. Less takes more iterations."""
_RESOLUTION = f32(3e-7)
"""The smallest relative change of depth that float32 can hold."""
_UNBOUNDED = f32(1e9)


class Crossing(NamedTuple):
    """The Splat that takes a ray's transmittance below ½."""

    depth: float
    precision: float
    share: float
    """How much of its α that takes."""


class Search(NamedTuple):
    """Newton's method, kept within a stride until the root is bracketed, and within the bracket after."""

    depth: float
    low: float
    high: float
    stride: float
    """0 once the search is over."""
    softness: float


@maths
def note_crossing(crossing: Crossing, transmittance: float, hit: Hit) -> Crossing:
    """Keeps the latest Splat to be met while the transmittance was above ½."""
    if (transmittance > HALF) & (hit.alpha > ZERO):
        return Crossing(hit.depth, hit.precision, (transmittance - HALF) / (transmittance * hit.alpha))
    return crossing


@maths
def start_search(crossing: Crossing, transmittance: float) -> Search:
    """Starts where the depth would be if no other Splat overlapped the crossing one."""
    width = ONE / math.sqrt(crossing.precision)
    # √(−2 ln share), from the logarithm's Padé form: close enough for a start, and it vectorises.
    root = math.sqrt(crossing.share)
    offset = math.sqrt(max(f32(8) * (ONE - root) / (ONE + root), ZERO))
    if transmittance > HALF:
        return Search(ZERO, ZERO, ZERO, ZERO, ZERO)
    return Search(max(crossing.depth - width * offset, HALF * crossing.depth), ZERO, _UNBOUNDED, TWO * width, ZERO)


@maths
def attenuate(
    transmittance: float, slope: float, z: float, alpha: float, depth: float, precision: float
) -> tuple[float, float]:
    """T(z) and −dT/dz after one more Splat."""
    ahead = max(depth - z, ZERO)
    blocked = alpha * falloff(precision * ahead * ahead)
    return transmittance * (ONE - blocked), slope * (ONE - blocked) + transmittance * blocked * precision * ahead


@maths
def refine(search: Search, transmittance: float, slope: float) -> Search:
    """One step, given T and −dT/dz at `search.depth`."""
    z, excess = search.depth, transmittance - HALF
    low, high = z if excess > ZERO else search.low, search.high if excess > ZERO else z
    step = excess / max(slope, f32(1e-9))
    target = z + min(max(step, -search.stride), search.stride)
    found = (abs(excess) < _TOLERANCE) | (abs(step) < _RESOLUTION * z)
    # Across a step in T, Newton would hop to and fro and hardly narrow the bracket.
    inside = abs(target - z) <= HALF * (high - low)
    target = target if inside else z if found else HALF * (low + high)
    stride = f32(3) * search.stride if abs(step) > search.stride else search.stride
    # On a ray whose transmittance lingers near ½ the depth is ill-defined, and its gradient is capped.
    softness = min(transmittance / max(slope, f32(1e-9)), f32(0.1) * target)
    if search.stride > ZERO:
        return Search(target, low, high, ZERO if found else stride, softness)
    return search
