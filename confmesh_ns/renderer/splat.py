"""A Gaussian as one camera sees it, in sixteen floats, and the gradient of those.

Shear and scale the camera frame so that the Gaussian's centre is at (0, 0, 1). Its covariance there is LLᵀ, with

    L = [[x0, 0, 0], [y0, y1, 0], [tilt0, tilt1, √thickness]]

A ray (u, v, 1) is whitened to e0 = (u − u₀)/x0 and e1 = (v − v₀ − y0·e0)/y1. Everything about the meeting of ray
and Gaussian is then a sum of squares, exact in 3D and stable in float32 however flat the Gaussian is.
"""

from typing import NamedTuple

from confmesh_ns.kernels.jit import ZERO, Array, maths

SPLAT_FLOATS = 16
GRADIENT_FLOATS = 18


class Splat(NamedTuple):
    """One Gaussian in one view. The module's docstring defines the fields."""

    u: float
    v: float
    depth: float
    l0: float
    """e0 = l0·du"""
    l1: float
    """e1 = l1·dv + l2·du"""
    l2: float
    tilt0: float
    tilt1: float
    thickness: float
    opacity: float
    red: float
    green: float
    blue: float
    confidence: float
    reach: float
    """The squared Mahalanobis distance at which α falls to the least that is drawn."""
    precision: float
    """1/(thickness·depth²): the inverse variance along the centre ray."""


class SplatGradient(NamedTuple):
    u: float
    v: float
    log_depth: float
    l0: float
    l1: float
    l2: float
    tilt0: float
    tilt1: float
    log_thickness: float
    log_opacity: float
    red: float
    green: float
    blue: float
    confidence: float
    slide_u: float
    """The part of the gradient for u that passes through α alone, which steers densification."""
    slide_v: float
    abs_slide_u: float
    abs_slide_v: float


@maths
def read_splat(t: Array, i: int) -> Splat:
    return Splat(
        t[i, 0], t[i, 1], t[i, 2], t[i, 3], t[i, 4], t[i, 5], t[i, 6], t[i, 7],
        t[i, 8], t[i, 9], t[i, 10], t[i, 11], t[i, 12], t[i, 13], t[i, 14], t[i, 15],
    )  # fmt: skip


@maths
def read_gradient(t: Array, i: int) -> SplatGradient:
    return SplatGradient(
        t[i, 0], t[i, 1], t[i, 2], t[i, 3], t[i, 4], t[i, 5], t[i, 6], t[i, 7], t[i, 8],
        t[i, 9], t[i, 10], t[i, 11], t[i, 12], t[i, 13], t[i, 14], t[i, 15], t[i, 16], t[i, 17],
    )  # fmt: skip


@maths
def no_gradient() -> SplatGradient:
    o = ZERO
    return SplatGradient(o, o, o, o, o, o, o, o, o, o, o, o, o, o, o, o, o, o)


@maths
def add_gradients(a: SplatGradient, b: SplatGradient) -> SplatGradient:
    return SplatGradient(
        a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3], a[4] + b[4], a[5] + b[5],
        a[6] + b[6], a[7] + b[7], a[8] + b[8], a[9] + b[9], a[10] + b[10], a[11] + b[11],
        a[12] + b[12], a[13] + b[13], a[14] + b[14], a[15] + b[15], a[16] + b[16], a[17] + b[17],
    )  # fmt: skip
