"""How much the Gaussians on one ray disagree: in colour, in normal and in depth."""

import torch
from torch import Tensor

from confmesh_ns.kernels.algebra import Vector, add_scaled, add_to_planes, dot, read_planes, scale, subtract
from confmesh_ns.kernels.elementwise import Elementwise, Pixelwise
from confmesh_ns.kernels.jit import ONE, TWO, Array, f32, maths
from confmesh_ns.losses.worksheet import Worksheet
from confmesh_ns.renderer import Rendering
from confmesh_ns.renderer.rendering import (
    COLOUR,
    COLOUR_SQUARE,
    DEPTH,
    EXTENT,
    INVERSE_DEPTH,
    INVERSE_DEPTH_SQUARE,
    NORMAL,
    TRANSMITTANCE,
)
from confmesh_ns.settings import LossSettings

_TERMS = "colour_variance", "normal_variance", "distortion", "extent"


def variance_losses(sheet: Worksheet, settings: LossSettings) -> dict[str, Tensor]:
    """The weighted terms `colour_variance`, `normal_variance`, `distortion` and `extent`."""
    losses = sheet.image.new_empty(len(_TERMS), sheet.pixels)
    inputs = sheet.image, sheet.gain, sheet.background, sheet.photo, sheet.weights
    factors = (f32(getattr(settings, term)) for term in _TERMS)
    _penalise(sheet.pixels, sheet.width, *inputs, *factors, losses, sheet.d_image, sheet.d_background)
    return dict(zip(_TERMS, losses.sum(dim=1)))


@torch.no_grad()
def thickness_loss(sheet: Worksheet, weights: Tensor, weight: float) -> dict[str, Tensor]:
    """The extent loss times depth², under these [pixels] weights.

    The extent is in inverse depth, so it fades with distance, which is where parallax says least.
    """
    shares = weight * weights * sheet.image[DEPTH] ** 2
    sheet.d_image[EXTENT] += shares
    return {"thickness": shares @ sheet.image[EXTENT]}


def variance_images(rendering: Rendering, background: Tensor, target: Tensor) -> Tensor:
    """[2, H, W]: the colour variance about `target`, and the normal variance."""
    images = torch.empty_like(target[:2])
    _measure(target[0].numel(), *(x.flatten(1) for x in (rendering.image, background, target, images)))
    return images


@maths
def _colour_variance(image: Array, i: int, background: Vector, target: Vector) -> float:
    """Σ w ‖c − target‖², with the background as the last c. Each Gaussian must match, and not just their blend."""
    clear, miss = image[TRANSMITTANCE, i], subtract(background, target)
    blended = (ONE - clear) * dot(target, target) - TWO * dot(target, read_planes(image, COLOUR, i))
    return image[COLOUR_SQUARE, i] + blended + clear * dot(miss, miss)


@maths
def _normal_variance(image: Array, i: int) -> float:
    """Σ w ‖n − N‖²"""
    clear, normal = image[TRANSMITTANCE, i], read_planes(image, NORMAL, i)
    return (ONE - clear) - dot(normal, normal) * (ONE + clear)


@Elementwise
def _measure(i: int, image: Array, background: Array, target: Array, variances: Array) -> None:
    variances[0, i] = _colour_variance(image, i, read_planes(background, 0, i), read_planes(target, 0, i))
    variances[1, i] = _normal_variance(image, i)


@Pixelwise
def _penalise(
    i: int,
    column: int,
    row: int,
    width: int,
    image: Array,
    gain: Array,
    background: Array,
    photo: Array,
    weights: Array,
    on_colour: float,
    on_normal: float,
    on_distortion: float,
    on_extent: float,
    losses: Array,
    d_image: Array,
    d_background: Array,
) -> None:
    weight, clear, behind = weights[i], image[TRANSMITTANCE, i], read_planes(background, 0, i)
    target = photo[0, i] / gain[0, i], photo[1, i] / gain[1, i], photo[2, i] / gain[2, i]
    share = weight * on_colour
    losses[0, i] = share * _colour_variance(image, i, behind, target)
    d_image[COLOUR_SQUARE, i] += share
    add_to_planes(d_image, COLOUR, i, scale(target, -TWO * share))
    add_to_planes(d_background, 0, i, scale(subtract(behind, target), TWO * share * clear))
    d_clear = share * dot(behind, add_scaled(behind, target, -TWO))

    share, normal = weight * on_normal, read_planes(image, NORMAL, i)
    losses[1, i] = share * _normal_variance(image, i)
    add_to_planes(d_image, NORMAL, i, scale(normal, -TWO * share * (ONE + clear)))
    d_clear -= share * (ONE + dot(normal, normal))

    # Distortion: Σᵢ<ⱼ wᵢ wⱼ (mᵢ − mⱼ)².
    share, inverse_depth, inverse_depth_square = (
        weight * on_distortion,
        image[INVERSE_DEPTH, i],
        image[INVERSE_DEPTH_SQUARE, i],
    )
    losses[2, i] = share * ((ONE - clear) * inverse_depth_square - inverse_depth * inverse_depth)
    d_image[INVERSE_DEPTH, i] -= TWO * share * inverse_depth
    d_image[INVERSE_DEPTH_SQUARE, i] += share * (ONE - clear)
    d_image[TRANSMITTANCE, i] += d_clear - share * inverse_depth_square

    losses[3, i] = weight * on_extent * image[EXTENT, i]
    d_image[EXTENT, i] += weight * on_extent
