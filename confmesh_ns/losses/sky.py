"""A background at infinity, so that no Gaussian has to paint the sky."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from confmesh_ns.kernels.algebra import dot, falloff, multiply, read_planes, subtract
from confmesh_ns.kernels.elementwise import Pixelwise
from confmesh_ns.kernels.jit import ONE, Array, f32
from confmesh_ns.losses.appearance import enlarge
from confmesh_ns.losses.sky_evidence import ALIKE, BARE, CELLS, direction_terms, find_sky
from confmesh_ns.losses.worksheet import Worksheet
from confmesh_ns.renderer import Rendering
from confmesh_ns.renderer.rendering import TRANSMITTANCE
from confmesh_ns.scene.camera import Camera
from confmesh_ns.scene.gaussians import Gaussians
from confmesh_ns.scene.photo import Photo

_GRID = 12
"""Each way across a photo: the nodes at which the sky's colour is worked out."""
_CLOSING = f32(0.1)
"""Gaps cost less than cover does, or seeds that are only guesses would all turn opaque."""


class Sky(nn.Module):
    """Colour as a quadratic in direction: enough for a clear sky, and too smooth to stand in for a textured wall."""

    regions: Tensor
    """Where each photo may show sky. Elsewhere even a plain wall of the sky's colour is left alone."""

    def __init__(self, photos: int) -> None:
        super().__init__()
        self.register_buffer("regions", torch.zeros(photos, CELLS, CELLS, dtype=torch.bool))
        self.coefficients = nn.Parameter(torch.zeros(3, 12))

    def forward(self, camera: Camera) -> Tensor:
        """The sky's [3, H, W] colours in 0..1, as `camera` sees them."""
        u = (torch.linspace(0.5, camera.width - 0.5, _GRID) - camera.cx) / camera.fx
        v = (torch.linspace(0.5, camera.height - 0.5, _GRID) - camera.cy) / camera.fy
        terms = direction_terms(camera, F.pad(torch.cartesian_prod(v, u).flip(1), (0, 1), value=1).T)
        colours = (self.coefficients @ terms.to(self.coefficients.device, non_blocking=True)).sigmoid()
        return enlarge(colours.view(3, _GRID, _GRID), camera.height, camera.width)

    @torch.no_grad()
    def fit(self, photos: Sequence[Photo], gaussians: Gaussians) -> None:
        """Fits the sky to the plain pixels that the seeds leave bare.

        Were it wrong at first, they would grow over it.
        """
        matched = gaussians.select(gaussians.opacities[:, 0] > 0)  # Fainter seeds are only guesses.
        coefficients, regions = find_sky(photos, matched)
        self.coefficients.copy_(coefficients)
        self.regions.copy_(regions)


def learn_only_where_bare(background: Tensor, rendering: Rendering) -> None:
    """Keeps every loss's gradient from the [3, H, W] sky at partly covered pixels, whose gaps it would fill."""
    if background.requires_grad:
        bare = rendering.transmittance > BARE
        background.register_hook(lambda gradient: gradient * bare)


@torch.no_grad()
def open_sky_loss(sheet: Worksheet, region: Tensor, plainness: Tensor, weight: float) -> dict[str, Tensor]:
    """Penalises cover on plain pixels of the sky's colour, and gaps elsewhere. The photometric loss accepts both.

    `region` is the photo's grid of cells that may show sky, and `plainness` its [1, h, w] map.
    """
    losses, width = torch.empty_like(sheet.weights), sheet.width
    plainness, size = plainness.to(region.device, torch.float32)[None], (sheet.pixels // width, width)
    if width > plainness.shape[3]:  # The larger pixels on an outline are partly sky, and only the colour can say where.
        plainness = F.max_pool2d(plainness, 3, 1, 1)
    chances = F.interpolate(plainness, size, mode="bilinear") * F.interpolate(region[None, None].float(), size)
    inputs = sheet.image, sheet.gain, sheet.background, sheet.photo, sheet.weights, chances.flatten(), f32(weight)
    _uncover(sheet.pixels, width, *inputs, losses, sheet.d_image)
    return {"open_sky": losses.sum()}


@torch.no_grad()
def cover_loss(sheet: Worksheet, empty: Tensor) -> dict[str, Tensor]:
    """Penalises cover where the [H, W] map `empty` is 1, because the photo is transparent there."""
    shares = empty.flatten() / sheet.pixels
    sheet.d_image[TRANSMITTANCE] -= shares
    return {"cover": shares @ (1 - sheet.image[TRANSMITTANCE])}


@Pixelwise
def _uncover(
    i: int,
    column: int,
    row: int,
    width: int,
    image: Array,
    gain: Array,
    background: Array,
    photo: Array,
    weights: Array,
    chances: Array,
    weight: float,
    losses: Array,
    d_image: Array,
) -> None:
    miss = subtract(multiply(read_planes(background, 0, i), read_planes(gain, 0, i)), read_planes(photo, 0, i))
    is_sky = falloff(dot(miss, miss) / f32(ALIKE * ALIKE)) * chances[i]
    share, clear = weight * weights[i], image[TRANSMITTANCE, i]
    losses[i] = share * (is_sky * (ONE - clear) + _CLOSING * (ONE - is_sky) * clear)
    d_image[TRANSMITTANCE, i] += share * (_CLOSING * (ONE - is_sky) - is_sky)
