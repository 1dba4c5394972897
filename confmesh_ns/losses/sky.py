"""A background at infinity, so that no Gaussian has to paint the sky."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from confmesh_ns.camera import Camera
from confmesh_ns.gaussians import Gaussians
from confmesh_ns.kernels.algebra import dot, falloff, multiply, read_planes, subtract
from confmesh_ns.kernels.elementwise import Elementwise
from confmesh_ns.kernels.jit import ONE, ZERO, Array, f32
from confmesh_ns.losses.appearance import enlarge
from confmesh_ns.losses.worksheet import Worksheet
from confmesh_ns.photo import PLAIN, Photo
from confmesh_ns.render import render
from confmesh_ns.render.rendering import TRANSMITTANCE

_GRID, _CELLS = 12, 56
_FRINGE = 16
"""In pixels."""
_PLAIN, _ALIKE = f32(PLAIN), f32(0.08)
"""Colour distances: across a pixel that has no texture, and between the sky and a pixel that could be it."""
_CLOSING = f32(0.1)
"""Gaps cost less than cover does, or seeds that are only guesses would all turn opaque."""
_BARE = 0.9
"""The sky learns only from pixels with more transmittance than this, or it would learn to fill gaps in surfaces."""


class Sky(nn.Module):
    """Colour as a quadratic in direction: enough for a clear sky, and too smooth to stand in for a textured wall."""

    regions: Tensor
    """Where each photo may show sky. Elsewhere even a plain wall of the sky's colour is left alone."""

    def __init__(self, photos: int) -> None:
        super().__init__()
        self.register_buffer("regions", torch.zeros(photos, _CELLS, _CELLS, dtype=torch.bool))
        self.coefficients = nn.Parameter(torch.zeros(3, 12))

    def forward(self, camera: Camera) -> Tensor:
        """[3, H, W]"""
        u = (torch.linspace(0.5, camera.width - 0.5, _GRID) - camera.cx) / camera.fx
        v = (torch.linspace(0.5, camera.height - 0.5, _GRID) - camera.cy) / camera.fy
        terms = _terms(camera, F.pad(torch.cartesian_prod(v, u).flip(1), (0, 1), value=1).T)
        colours = (self.coefficients @ terms.to(self.coefficients.device, non_blocking=True)).sigmoid()
        return enlarge(colours.view(3, _GRID, _GRID), camera.height, camera.width)

    @torch.no_grad()
    def fit(self, photos: Sequence[Photo], gaussians: Gaussians) -> None:
        """To the plain pixels that the seeds leave bare. Were the sky wrong at first, they would grow over it."""
        terms, logits, device = [], [], gaussians.means.device
        gaussians = gaussians.select(gaussians.opacities[:, 0] > 0)  # Fainter seeds are only guesses.
        for index, photo in enumerate(photos):
            camera = photo.camera.resized(_CELLS, _CELLS)
            colours, valid = photo.image(camera, device)
            bare = render(gaussians, camera, geometry=False).transmittance[0] > _BARE
            bare = (bare & (valid > 0) & photo.is_plain(camera, device)).cpu()
            terms.append(_terms(camera, camera.rays()[:, bare]))
            logits.append(colours.cpu()[:, bare].logit(eps=0.02))
            # Patches of such pixels, widened to take in the fringe that stereo adds to every outline.
            patches = F.avg_pool2d(bare.float()[None], 3, 1, 1) > 0.3
            reach = max(round(_FRINGE * _CELLS / max(photo.camera.width, photo.camera.height)), 2)
            self.regions[index] = F.max_pool2d(patches.float(), 2 * reach + 1, 1, reach)[0].to(device) > 0
        x, y = torch.cat(terms, dim=1).double(), torch.cat(logits, dim=1).double()
        weights = torch.ones_like(x[0])
        for _ in range(10):  # Reweighted, because surfaces that stereo missed are bare too.
            solution = torch.linalg.solve(x * weights @ x.T + torch.eye(len(x)), x * weights @ y.T).T
            weights = 1 / (1 + (solution @ x - y).square().sum(dim=0) / 0.5**2)
        self.coefficients.copy_(solution)


def _terms(camera: Camera, rays: Tensor) -> Tensor:
    directions = F.normalize(torch.from_numpy(camera.rotation.T).float() @ rays, dim=0)
    return torch.cat([directions, (directions[:, None] * directions).flatten(0, 1)])


def open_sky_loss(sheet: Worksheet, region: Tensor, weight: float) -> dict[str, Tensor]:
    """Pixels that are plain and have the sky's colour should be clear, and others covered. Either way looks right.

    Call it after the other losses, as it also limits what the sky learns from them.
    """
    losses = torch.zeros_like(sheet.weights)
    inputs = sheet.image, sheet.gain, sheet.background, sheet.photo, sheet.weights, sheet.width
    _uncover(sheet.pixels, *inputs, region, f32(weight), losses, sheet.d_image)
    sheet.d_background.mul_(sheet.image[TRANSMITTANCE] > _BARE)
    return {"open_sky": losses.sum()}


@Elementwise
def _uncover(
    i: int,
    image: Array,
    gain: Array,
    background: Array,
    photo: Array,
    weights: Array,
    width: int,
    region: Array,
    weight: float,
    losses: Array,
    d_image: Array,
) -> None:
    colour = read_planes(photo, 0, i)
    miss = subtract(multiply(read_planes(background, 0, i), read_planes(gain, 0, i)), colour)
    unlikeness = dot(miss, miss) / (_ALIKE * _ALIKE)
    for step in (1, width):
        # Plain on either side will do, so that the sky reaches right up to a roof.
        before = subtract(read_planes(photo, 0, max(i - step, 0)), colour)
        after = subtract(read_planes(photo, 0, min(i + step, len(weights) - 1)), colour)
        unlikeness += min(dot(before, before), dot(after, after)) / (_PLAIN * _PLAIN)
    is_sky = falloff(unlikeness) if region[i * _CELLS // len(weights), i % width * _CELLS // width] else ZERO
    share, clear = weight * weights[i], image[TRANSMITTANCE, i]
    losses[i] = share * (is_sky * (ONE - clear) + _CLOSING * (ONE - is_sky) * clear)
    d_image[TRANSMITTANCE, i] += share * (_CLOSING * (ONE - is_sky) - is_sky)
