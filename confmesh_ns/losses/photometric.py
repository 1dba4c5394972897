"""How far a render is from its photo, by L1 and SSIM, weighed by confidence.

SSIM is decoupled: its luminance term sees the render times the gain, and its structure term sees the raw render, so
that the gain cannot hide bad geometry.
"""

import math

import torch
from torch import Tensor

from confmesh_ns.kernels.elementwise import Elementwise
from confmesh_ns.kernels.jit import ONE, TWO, ZERO, Array, f32, maths
from confmesh_ns.losses.blur import blur_in_place, guttered_index, guttered_planes
from confmesh_ns.losses.worksheet import Worksheet
from confmesh_ns.render.rendering import COLOUR, CONFIDENCE, MAX_CONFIDENCE, MIN_CONFIDENCE, MIN_COVER, TRANSMITTANCE

_C1, _C2, _THIRD = f32(0.01**2), f32(0.03**2), f32(1 / 3)

# The first of three planes for each windowed mean. The photo's needs no gradient, and comes last.
_RAW, _SQUARES, _PRODUCT, _CORRECTED, _PHOTO = range(0, 15, 3)


def photometric_loss(sheet: Worksheet, ssim_weight: float, beta: float) -> dict[str, Tensor]:
    """With confidence Ĉ the loss is Ĉ·error − β·ln Ĉ, which is least where Ĉ is β/error. A β of 0 leaves Ĉ out."""
    inputs = sheet.image, sheet.gain, sheet.background, sheet.photo, sheet.weights, sheet.width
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


def trusted_weights(sheet: Worksheet) -> Tensor:
    """The pixels' weights, less where the confidence is below the image's usual.

    That is where reflections are, and they would draw the surface inward, to where they seem to be.
    """
    confidence = sheet.image[CONFIDENCE]
    usual = confidence.sum() / (1 - sheet.image[TRANSMITTANCE]).sum().clamp(min=MIN_COVER)
    return sheet.weights * (confidence / usual.clamp(min=MIN_CONFIDENCE)).clamp_(max=1) ** 3


@maths
def _colours(
    i: int, channel: int, image: Array, gain: Array, background: Array, photo: Array, weights: Array
) -> tuple[float, float, float]:
    """The raw render, the corrected one and the photo. Invalid pixels are black in all three, as beyond the edge."""
    valid = ONE if weights[i] > ZERO else ZERO
    raw = valid * (image[COLOUR + channel, i] + image[TRANSMITTANCE, i] * background[channel, i])
    return raw, gain[channel, i] * raw, valid * photo[channel, i]


@Elementwise
def _spread(
    i: int, image: Array, gain: Array, background: Array, photo: Array, weights: Array, width: int, means: Array
) -> None:
    j = guttered_index(i, width)
    for c in range(3):
        raw, corrected, target = _colours(i, c, image, gain, background, photo, weights)
        means[_RAW + c, j], means[_CORRECTED + c, j], means[_PHOTO + c, j] = raw, corrected, target
        means[_SQUARES + c, j], means[_PRODUCT + c, j] = raw * raw + target * target, raw * target


@Elementwise
def _compare(
    i: int,
    image: Array,
    gain: Array,
    background: Array,
    photo: Array,
    weights: Array,
    width: int,
    ssim_weight: float,
    beta: float,
    means: Array,
    losses: Array,
    d_errors: Array,
    d_means: Array,
    d_image: Array,
) -> None:
    j = guttered_index(i, width)
    cover = max(ONE - image[TRANSMITTANCE, i], f32(MIN_COVER))
    unclamped = image[CONFIDENCE, i] / cover
    confidence = min(max(unclamped, f32(MIN_CONFIDENCE)), f32(MAX_CONFIDENCE)) if beta > ZERO else ONE
    d_error, error = weights[i] * confidence * _THIRD, ZERO
    for c in range(3):
        raw, corrected, target = means[_RAW + c, j], means[_CORRECTED + c, j], means[_PHOTO + c, j]
        over_brightness = ONE / (corrected * corrected + target * target + _C1)
        over_variance = ONE / (means[_SQUARES + c, j] - raw * raw - target * target + _C2)
        luminance = (TWO * corrected * target + _C1) * over_brightness
        structure = (TWO * (means[_PRODUCT + c, j] - raw * target) + _C2) * over_variance
        d_luminance = -d_error * ssim_weight * structure * over_brightness
        d_structure = -d_error * ssim_weight * luminance * over_variance
        d_means[_CORRECTED + c, j] = TWO * d_luminance * (target - luminance * corrected)
        d_means[_RAW + c, j] = TWO * d_structure * (structure * raw - target)
        d_means[_SQUARES + c, j], d_means[_PRODUCT + c, j] = -d_structure * structure, TWO * d_structure
        _, corrected, target = _colours(i, c, image, gain, background, photo, weights)
        error += _THIRD * ((ONE - ssim_weight) * abs(corrected - target) + ssim_weight * (ONE - luminance * structure))
    losses[i], d_errors[i] = weights[i] * (confidence * error - beta * math.log(confidence)), d_error
    if beta > ZERO and confidence == unclamped:
        d_image[CONFIDENCE, i] += weights[i] * (error - beta / confidence) / cover


@Elementwise
def _collect(
    i: int,
    image: Array,
    gain: Array,
    background: Array,
    photo: Array,
    weights: Array,
    width: int,
    ssim_weight: float,
    d_errors: Array,
    d_means: Array,
    d_image: Array,
    d_gain: Array,
    d_background: Array,
) -> None:
    j, d_transmittance = guttered_index(i, width), ZERO
    valid = ONE if weights[i] > ZERO else ZERO
    for c in range(3):
        raw, corrected, target = _colours(i, c, image, gain, background, photo, weights)
        d_corrected = d_means[_CORRECTED + c, j] + math.copysign(d_errors[i] * (ONE - ssim_weight), corrected - target)
        d_raw = d_means[_RAW + c, j] + TWO * raw * d_means[_SQUARES + c, j] + target * d_means[_PRODUCT + c, j]
        d_raw = valid * (d_raw + d_corrected * gain[c, i])
        d_gain[c, i] += d_corrected * raw
        d_image[COLOUR + c, i] += d_raw
        d_background[c, i] += d_raw * image[TRANSMITTANCE, i]
        d_transmittance += d_raw * background[c, i]
    d_image[TRANSMITTANCE, i] += d_transmittance
