"""Holding plain surfaces to a depth from elsewhere: a sensor's, or a plane's."""

import torch
import torch.nn.functional as F
from torch import Tensor

from confmesh_ns.losses.worksheet import Worksheet
from confmesh_ns.renderer.rendering import DEPTH, TRANSMITTANCE
from confmesh_ns.scene.photo import Photo

_NOISE, _ELSEWHERE = 0.01, 0.1
"""As shares of the depth. The pull grows up to the first, and fades past the second: a sensor looks past thin parts."""
_CLOSING = 0.05
"""The weight of a gap where there should be a surface."""


@torch.no_grad()
def plain_pixels(sheet: Worksheet, photo: Photo) -> Tensor:
    """[pixels], from 1 where the photo is plain to 0 where it has detail."""
    plain = F.avg_pool2d(photo.plainness.to(sheet.image.device, torch.float32), 3, 1, 1, count_include_pad=False)
    return F.interpolate(plain[None], (sheet.pixels // sheet.width, sheet.width), mode="bilinear").flatten()


@torch.no_grad()
def sensed_depth(sheet: Worksheet, depth: Tensor, plain: Tensor) -> tuple[Tensor, Tensor]:
    """For each pixel: a photo's own `depth`, and its say in 0..1."""
    size = sheet.pixels // sheet.width, sheet.width
    sensed, sure = F.interpolate(depth.to(plain.device)[None], size, mode="nearest-exact")[0].flatten(1)
    return sensed.clamp(min=1e-6), sure * plain


@torch.no_grad()
def depth_loss(sheet: Worksheet, wanted: Tensor, say: Tensor, weight: float) -> Tensor:
    """The weighted term, for each pixel's `wanted` depth and its `say`."""
    depth, shares = sheet.image[DEPTH], weight * sheet.weights * say
    errors = (depth / wanted - 1).where(depth > 0, 0)
    sizes = (errors**2 + _NOISE**2).sqrt()
    sheet.d_image[DEPTH] += shares * errors / sizes / (1 + (sizes / _ELSEWHERE) ** 2) / wanted
    sheet.d_image[TRANSMITTANCE] += _CLOSING * shares
    return shares @ (_ELSEWHERE * (sizes / _ELSEWHERE).atan() + _CLOSING * sheet.image[TRANSMITTANCE])
