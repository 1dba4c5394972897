"""How far a render is from its photo, by L1 and SSIM, weighed by confidence.

SSIM is decoupled: its luminance term sees the render times the gain, and its structure term sees the raw render, so
that the gain cannot hide bad geometry.
"""

import math

import torch
from torch import Tensor

from confmesh_ns.kernels.algebra import (
    Vector,
    add,
    add_scaled,
    add_to_planes,
    dot,
    logarithm,
    multiply,
    read_planes,
    scale,
    subtract,
    write_planes,
)
from confmesh_ns.kernels.elementwise import Pixelwise
from confmesh_ns.kernels.jit import ONE, TWO, ZERO, Array, f32, maths
from confmesh_ns.losses.blur import blur_in_place, guttered_index, guttered_planes
from confmesh_ns.losses.worksheet import Worksheet
from confmesh_ns.renderer.rendering import COLOUR, CONFIDENCE, MAX_CONFIDENCE, MIN_CONFIDENCE, MIN_COVER, TRANSMITTANCE

_C1, _C2, _THIRD = f32(0.01**2), f32(0.03**2), f32(1 / 3)

# The first of three planes for each windowed mean. The photo's needs no gradient, and comes last.
_RAW, _SQUARES, _PRODUCT, _CORRECTED, _PHOTO = range(0, 15, 3)


def photometric_loss(sheet: Worksheet, ssim_weight: float, beta: float) -> dict[str, Tensor]:
    """The term Ĉ·error − β·ln Ĉ, where Ĉ is the confidence. It is least where Ĉ is β/error. A β of 0 leaves Ĉ out."""
    inputs = sheet.width, sheet.image, sheet.gain, sheet.background, sheet.photo, sheet.weights
    means, d_means = (guttered_planes(n, sheet.pixels, sheet.width, sheet.image.device) for n in (_PHOTO + 3, _PHOTO))
    losses, d_errors = torch.empty_like(sheet.weights), torch.empty_like(sheet.weights)
    _spread(sheet.pixels, *inputs, means)
    blur_in_place(means, sheet.width)
    _compare(sheet.pixels, *inputs, f32(ssim_weight), f32(beta), means, losses, d_errors, d_means, sheet.d_image)
    blur_in_place(d_means, sheet.width)
    _collect(
        sheet.pixels, *inputs, f32(ssim_weight), d_errors, d_means, sheet.d_image, sheet.d_gain, sheet.d_background
    )
    return {"photometric": losses.sum()}


@torch.no_grad()
def trusted_weights(sheet: Worksheet) -> Tensor:
    """The sheet's [pixels] weights, made smaller where the confidence is below the image's usual.

    That is where reflections are, and they would draw the surface inward, to where they seem to be.
    """
    return sheet.weights * (sheet.image[CONFIDENCE] / usual_confidence(sheet)).clamp_(max=1) ** 3


def usual_confidence(sheet: Worksheet) -> Tensor:
    """The mean over what the Gaussians cover."""
    cover = (1 - sheet.image[TRANSMITTANCE]).sum().clamp(min=MIN_COVER)
    return (sheet.image[CONFIDENCE].sum() / cover).clamp(min=MIN_CONFIDENCE)


@maths
def _colours(
    i: int, image: Array, gain: Array, background: Array, photo: Array, weights: Array
) -> tuple[Vector, Vector, Vector]:
    """The raw render, the corrected one and the photo. Invalid pixels are black in all three, as beyond the edge."""
    valid = ONE if weights[i] > ZERO else ZERO
    raw = scale(
        add_scaled(read_planes(image, COLOUR, i), read_planes(background, 0, i), image[TRANSMITTANCE, i]), valid
    )
    return raw, multiply(read_planes(gain, 0, i), raw), scale(read_planes(photo, 0, i), valid)


@Pixelwise
def _spread(
    i: int,
    column: int,
    row: int,
    width: int,
    image: Array,
    gain: Array,
    background: Array,
    photo: Array,
    weights: Array,
    means: Array,
) -> None:
    j = guttered_index(column, row, width)
    raw, corrected, target = _colours(i, image, gain, background, photo, weights)
    write_planes(means, _RAW, j, raw)
    write_planes(means, _SQUARES, j, add(multiply(raw, raw), multiply(target, target)))
    write_planes(means, _PRODUCT, j, multiply(raw, target))
    write_planes(means, _CORRECTED, j, corrected)
    write_planes(means, _PHOTO, j, target)


@maths
def _similarity(means: Array, c: int, j: int, d_similarity: float, d_means: Array) -> float:
    """One channel's SSIM. Also writes the gradients of its windowed means."""
    raw, corrected, target = means[_RAW + c, j], means[_CORRECTED + c, j], means[_PHOTO + c, j]
    over_brightness = ONE / (corrected * corrected + target * target + _C1)
    over_variance = ONE / (means[_SQUARES + c, j] - raw * raw - target * target + _C2)
    luminance = (TWO * corrected * target + _C1) * over_brightness
    structure = (TWO * (means[_PRODUCT + c, j] - raw * target) + _C2) * over_variance
    d_luminance, d_structure = d_similarity * structure * over_brightness, d_similarity * luminance * over_variance
    d_means[_CORRECTED + c, j] = TWO * d_luminance * (target - luminance * corrected)
    d_means[_RAW + c, j] = TWO * d_structure * (structure * raw - target)
    d_means[_SQUARES + c, j], d_means[_PRODUCT + c, j] = -d_structure * structure, TWO * d_structure
    return luminance * structure


@Pixelwise
def _compare(
    i: int,
    column: int,
    row: int,
    width: int,
    image: Array,
    gain: Array,
    background: Array,
    photo: Array,
    weights: Array,
    ssim_weight: float,
    beta: float,
    means: Array,
    losses: Array,
    d_errors: Array,
    d_means: Array,
    d_image: Array,
) -> None:
    j = guttered_index(column, row, width)
    cover = max(ONE - image[TRANSMITTANCE, i], f32(MIN_COVER))
    unclamped = image[CONFIDENCE, i] / cover
    confidence = min(max(unclamped, f32(MIN_CONFIDENCE)), f32(MAX_CONFIDENCE)) if beta > ZERO else ONE
    d_error = weights[i] * confidence * _THIRD
    d = -d_error * ssim_weight
    similarity = _similarity(means, 0, j, d, d_means) + _similarity(means, 1, j, d, d_means)
    similarity += _similarity(means, 2, j, d, d_means)
    _, corrected, target = _colours(i, image, gain, background, photo, weights)
    r, g, b = subtract(corrected, target)
    error = (ONE - ssim_weight) * _THIRD * (abs(r) + abs(g) + abs(b)) + ssim_weight * (ONE - _THIRD * similarity)
    losses[i], d_errors[i] = weights[i] * (confidence * error - beta * logarithm(confidence)), d_error
    free = (beta > ZERO) & (confidence == unclamped)
    d_image[CONFIDENCE, i] += weights[i] * (error - beta / confidence) / cover if free else ZERO


@Pixelwise
def _collect(
    i: int,
    column: int,
    row: int,
    width: int,
    image: Array,
    gain: Array,
    background: Array,
    photo: Array,
    weights: Array,
    ssim_weight: float,
    d_errors: Array,
    d_means: Array,
    d_image: Array,
    d_gain: Array,
    d_background: Array,
) -> None:
    j = guttered_index(column, row, width)
    raw, corrected, target = _colours(i, image, gain, background, photo, weights)
    (r, g, b), pull = subtract(corrected, target), d_errors[i] * (ONE - ssim_weight)
    d_l1 = math.copysign(pull, r), math.copysign(pull, g), math.copysign(pull, b)
    d_corrected = add(read_planes(d_means, _CORRECTED, j), d_l1)
    d_raw = add_scaled(read_planes(d_means, _RAW, j), multiply(raw, read_planes(d_means, _SQUARES, j)), TWO)
    d_raw = add(d_raw, multiply(target, read_planes(d_means, _PRODUCT, j)))
    d_raw = scale(add(d_raw, multiply(d_corrected, read_planes(gain, 0, i))), ONE if weights[i] > ZERO else ZERO)
    add_to_planes(d_gain, 0, i, multiply(d_corrected, raw))
    add_to_planes(d_image, COLOUR, i, d_raw)
    add_to_planes(d_background, 0, i, scale(d_raw, image[TRANSMITTANCE, i]))
    d_image[TRANSMITTANCE, i] += dot(d_raw, read_planes(background, 0, i))
