"""One ray meets one Splat: blending, forward and backward. Branch-free, so that a loop over pixels vectorises."""

import math
from typing import NamedTuple

from confmesh_ns.kernels.algebra import Vector, add_scaled, dot, falloff, length, scale
from confmesh_ns.kernels.jit import HALF, ONE, TWO, ZERO, Array, f32, maths
from confmesh_ns.kernels.view import NEAR_PLANE
from confmesh_ns.renderer.splat import Splat, SplatGradient
from confmesh_ns.scene.camera import NEAR

MAX_ALPHA = f32(0.99)
OPAQUE = f32(1e-4)
"""A ray ends once its transmittance is below this."""
EXTENT_FLOOR = f32((0.005 * NEAR) ** 2)
"""Keeps the square root in the extent differentiable at a Splat's outline."""

COLOUR_CHANNELS = 5
GEOMETRY_CHANNELS = 14


class Pixel(NamedTuple):
    """A pixel's running sums, or their gradients. w is a Gaussian's blending weight."""

    transmittance: float
    red: float
    """Σ w c"""
    green: float
    blue: float
    confidence: float
    """Σ w κ. Its gradient reaches κ alone."""
    colour_square: float
    """Σ w |c|²"""
    normal_x: float
    """Σ w n, in the camera frame, facing the camera."""
    normal_y: float
    normal_z: float
    inverse_depth: float
    """Σ w m, where m is the near plane's depth over the Gaussian's depth on this ray."""
    inverse_depth_square: float
    """Σ w m²"""
    extent: float
    """The Gaussians' thickness along the ray, in units of m."""
    depth: float
    """The z at which transmittance falls to ½, or 0 if it never does."""
    softness: float
    """How far the depth moves per unit of log transmittance, which the backward pass needs."""


class Hit(NamedTuple):
    """With a = b² + thickness·|e|², the Gaussian peaks on the ray at depth·b/a, at a squared distance |e|²/a."""

    e0: float
    e1: float
    b: float
    a: float
    inverse_a: float
    power: float
    alpha: float
    """0 if the ray skips this Splat."""
    depth: float
    precision: float
    """The Gaussian's inverse variance along the ray."""


@maths
def empty_pixel() -> Pixel:
    o = ZERO
    return Pixel(ONE, o, o, o, o, o, o, o, o, o, o, o, o, o)


@maths
def read_pixel(image: Array, i: int, geometry: bool) -> Pixel:
    """From [channels, pixels]."""
    t, r, g, b, confidence, o = image[0, i], image[1, i], image[2, i], image[3, i], image[4, i], ZERO
    if not geometry:
        return Pixel(t, r, g, b, confidence, o, o, o, o, o, o, o, o, o)
    return Pixel(
        t, r, g, b, confidence, image[5, i], image[6, i], image[7, i], image[8, i], image[9, i], image[10, i],
        image[11, i], image[12, i], image[13, i],
    )  # fmt: skip


@maths
def _whiten(splat: Splat, u: float, v: float) -> tuple[float, float, float, float, float]:
    du, dv = u - splat.u, v - splat.v
    e0, e1 = splat.l0 * du, splat.l1 * dv + splat.l2 * du
    b = ONE - splat.tilt0 * e0 - splat.tilt1 * e1
    square = e0 * e0 + e1 * e1
    return e0, e1, square, b, b * b + splat.thickness * square


@maths
def meets(splat: Splat, u: float, v: float, transmittance: float) -> bool:
    _, _, square, b, a = _whiten(splat, u, v)
    return (square < splat.reach * a) & (splat.depth * b >= NEAR_PLANE * a) & (transmittance >= OPAQUE)


@maths
def meet(splat: Splat, u: float, v: float, transmittance: float) -> Hit:
    """Where and how strongly the ray (u, v, 1) meets a Splat."""
    e0, e1, square, b, a = _whiten(splat, u, v)
    met = meets(splat, u, v, transmittance)
    # A miss is moved to the centre, where every later term is finite, and given no α.
    e0, e1, square = e0 if met else ZERO, e1 if met else ZERO, square if met else ZERO
    b, a = b if met else ONE, a if met else ONE
    inverse_a = ONE / a
    power = square * inverse_a
    alpha = min(splat.opacity * falloff(power), MAX_ALPHA) if met else ZERO
    return Hit(e0, e1, b, a, inverse_a, power, alpha, splat.depth * b * inverse_a, splat.precision * a)


@maths
def blend(pixel: Pixel, splat: Splat, hit: Hit, u: float, v: float, geometry: bool) -> Pixel:
    """The pixel after one more Splat."""
    weight = hit.alpha * pixel.transmittance
    colour = splat.red, splat.green, splat.blue
    red, green, blue = add_scaled((pixel.red, pixel.green, pixel.blue), colour, weight)
    colour_square, extent = pixel.colour_square, pixel.extent
    normal = pixel.normal_x, pixel.normal_y, pixel.normal_z
    inverse_depth, inverse_depth_square = pixel.inverse_depth, pixel.inverse_depth_square
    if geometry:
        inward = _inward(splat, hit, u, v)
        m = NEAR_PLANE / hit.depth
        colour_square += weight * dot(colour, colour)
        normal = add_scaled(normal, inward, -weight / length(inward))
        inverse_depth += weight * m
        inverse_depth_square += weight * m * m
        extent += _extent_weight(pixel.transmittance, hit, m) * math.sqrt(_half_chord_square(splat, hit) + EXTENT_FLOOR)
    return Pixel(
        pixel.transmittance - weight, red, green, blue, pixel.confidence + weight * splat.confidence, colour_square,
        normal[0], normal[1], normal[2], inverse_depth, inverse_depth_square, extent, pixel.depth, pixel.softness,
    )  # fmt: skip


@maths
def blended_loss(pixel: Pixel, d: Pixel) -> float:
    """The finished pixel's sums times their gradients, for those sums whose gradient reaches α."""
    return (
        d.transmittance * pixel.transmittance
        + dot((d.red, d.green, d.blue), (pixel.red, pixel.green, pixel.blue))
        + d.colour_square * pixel.colour_square
        + dot((d.normal_x, d.normal_y, d.normal_z), (pixel.normal_x, pixel.normal_y, pixel.normal_z))
        + d.inverse_depth * pixel.inverse_depth
        + d.inverse_depth_square * pixel.inverse_depth_square
    )


class Replay(NamedTuple):
    """A ray's state in the backward pass, which also runs front to back."""

    transmittance: float
    behind: float
    """The share of `blended_loss` that is still to come."""
    depth: float
    d_log_transmittance: float
    """The loss's gradient for the log transmittance at `depth`: this is how the depth's gradient arrives."""


@maths
def start_replay(pixel: Pixel, d: Pixel) -> Replay:
    """A ray's state at the start of the backward pass, from its finished sums and their gradients."""
    return Replay(ONE, blended_loss(pixel, d), pixel.depth, d.depth * pixel.softness)


@maths
def blend_backward(
    ray: Replay, d: Pixel, splat: Splat, hit: Hit, u: float, v: float, geometry: bool
) -> tuple[Replay, SplatGradient]:
    """This ray's share of the Splat's gradient, and the ray after the Splat."""
    weight = hit.alpha * ray.transmittance
    colour, d_colour = (splat.red, splat.green, splat.blue), (d.red, d.green, d.blue)
    d_weight = dot(colour, d_colour)
    d_alpha = d_power = d_log_t = d_log_precision = d_a = d_b = d_thickness = ZERO
    d_e0 = d_e1 = d_l0 = d_l1 = d_l2 = d_tilt0 = d_tilt1 = ZERO

    if geometry:
        m = NEAR_PLANE / hit.depth
        inward = _inward(splat, hit, u, v)
        inverse_length = ONE / length(inward)
        d_normal = d.normal_x, d.normal_y, d.normal_z
        along = dot(d_normal, inward) * inverse_length
        d_weight += d.colour_square * dot(colour, colour) - along + m * (d.inverse_depth + m * d.inverse_depth_square)
        d_colour = add_scaled(d_colour, colour, TWO * d.colour_square)
        d_log_t = -weight * m * (d.inverse_depth + TWO * m * d.inverse_depth_square)

        d_inward = scale(add_scaled(d_normal, inward, -along * inverse_length), -weight * inverse_length)
        d_a = d_inward[2]
        d_x, d_y = d_inward[0] - u * d_a, d_inward[1] - v * d_a
        h0, h1 = _half_gradient_of_a(splat, hit)
        d_h0, d_h1 = d_x * splat.l0, d_x * splat.l2 + d_y * splat.l1
        d_l0, d_l1, d_l2 = d_x * h0, d_y * h1, d_x * h1
        d_e0, d_e1 = d_h0 * splat.thickness, d_h1 * splat.thickness
        d_tilt0, d_tilt1 = -d_h0 * hit.b, -d_h1 * hit.b
        d_thickness = d_h0 * hit.e0 + d_h1 * hit.e1
        d_b = -(d_h0 * splat.tilt0 + d_h1 * splat.tilt1)

        chord_square = _half_chord_square(splat, hit)
        d_chord_square = HALF * d.extent * _extent_weight(ray.transmittance, hit, m)
        d_chord_square /= math.sqrt(chord_square + EXTENT_FLOOR)
        d_log_t -= f32(4) * d_chord_square * (chord_square + EXTENT_FLOOR)
        d_power = -d_chord_square * hit.inverse_a / splat.precision
        d_log_precision = -d_chord_square * chord_square

        ahead = max(hit.depth - ray.depth, ZERO)
        fade = falloff(hit.precision * ahead * ahead)
        d_alpha = -ray.d_log_transmittance * fade / (ONE - hit.alpha * fade)
        d_ahead = -d_alpha * hit.alpha * hit.precision * ahead
        d_log_t += d_ahead * hit.depth
        d_log_precision += HALF * d_ahead * ahead

        d_a += (d_log_precision - d_log_t) * hit.inverse_a
        d_b += d_log_t * m * hit.inverse_a * (splat.depth / NEAR_PLANE)

    behind = ray.behind - weight * d_weight
    d_alpha += ray.transmittance * d_weight - behind / (ONE - hit.alpha)
    d_log_opacity = d_alpha * hit.alpha if hit.alpha < MAX_ALPHA else ZERO
    d_power -= HALF * d_log_opacity

    d_a -= d_power * hit.power * hit.inverse_a
    d_b += TWO * hit.b * d_a
    d_square = d_power * hit.inverse_a + d_a * splat.thickness
    d_thickness += d_a * hit.power * hit.a
    d_e0 += TWO * d_square * hit.e0 - d_b * splat.tilt0
    d_e1 += TWO * d_square * hit.e1 - d_b * splat.tilt1
    du, dv = u - splat.u, v - splat.v
    slide = d_log_opacity * hit.inverse_a
    slide_u, slide_v = slide * (hit.e0 * splat.l0 + hit.e1 * splat.l2), slide * hit.e1 * splat.l1
    gradient = SplatGradient(
        -(d_e0 * splat.l0 + d_e1 * splat.l2), -d_e1 * splat.l1, d_log_t - TWO * d_log_precision,
        d_l0 + d_e0 * du, d_l1 + d_e1 * dv, d_l2 + d_e1 * du, d_tilt0 - d_b * hit.e0, d_tilt1 - d_b * hit.e1,
        d_thickness * splat.thickness - d_log_precision, d_log_opacity,
        weight * d_colour[0], weight * d_colour[1], weight * d_colour[2], weight * d.confidence,
        slide_u, slide_v, abs(slide_u), abs(slide_v),
    )  # fmt: skip
    return Replay(ray.transmittance - weight, behind, ray.depth, ray.d_log_transmittance), gradient


@maths
def _half_gradient_of_a(splat: Splat, hit: Hit) -> tuple[float, float]:
    return splat.thickness * hit.e0 - splat.tilt0 * hit.b, splat.thickness * hit.e1 - splat.tilt1 * hit.b


@maths
def _inward(splat: Splat, hit: Hit, u: float, v: float) -> Vector:
    """Σ⁻¹r up to a positive factor: the normal, reversed. Its product with the ray is a."""
    h0, h1 = _half_gradient_of_a(splat, hit)
    x, y = splat.l0 * h0 + splat.l2 * h1, splat.l1 * h1
    return x, y, hit.a - u * x - v * y


@maths
def _half_chord_square(splat: Splat, hit: Hit) -> float:
    """The square of half the range of z over which the ray is within the Splat's reach."""
    return max(splat.reach - hit.power, ZERO) * hit.inverse_a / splat.precision


@maths
def _extent_weight(transmittance: float, hit: Hit, m: float) -> float:
    return transmittance * m * m / NEAR_PLANE if hit.alpha > ZERO else ZERO
