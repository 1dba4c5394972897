"""The distance from a sensor's depth. It is coarse and noisy, so it holds only what the photos cannot."""

import torch
import torch.nn.functional as F
from torch import Tensor

from confmesh_ns.losses.worksheet import Worksheet
from confmesh_ns.renderer.rendering import DEPTH, TRANSMITTANCE
from confmesh_ns.scene.photo import Photo

_NOISE, _ELSEWHERE = 0.01, 0.1
"""As shares of the depth. The pull grows up to the first, and fades past the second: a sensor looks past thin parts."""
_CLOSING = 0.05
"""The weight of a gap where the sensor found a surface."""


@torch.no_grad()
def sensed_depth(sheet: Worksheet, photo: Photo) -> tuple[Tensor, Tensor]:
    """For each pixel: the depth of a photo that has one, and its say in 0..1, which is less where there is detail."""
    assert photo.depth is not None
    size, device = (sheet.pixels // sheet.width, sheet.width), sheet.image.device
    sensed, sure = F.interpolate(photo.depth.to(device)[None], size, mode="nearest-exact")[0].flatten(1)
    plain = F.avg_pool2d(photo.plainness.to(device, torch.float32), 3, 1, 1, count_include_pad=False)
    return sensed.clamp(min=1e-6), sure * F.interpolate(plain[None], size, mode="bilinear").flatten()


@torch.no_grad()
def sensor_depth_loss(sheet: Worksheet, sensed: Tensor, say: Tensor, weight: float) -> dict[str, Tensor]:
    """The weighted term, for what `sensed_depth` gives."""
    depth, shares = sheet.image[DEPTH], weight * sheet.weights * say
    errors = (depth / sensed - 1).where(depth > 0, 0)
    sizes = (errors**2 + _NOISE**2).sqrt()
    sheet.d_image[DEPTH] += shares * errors / sizes / (1 + (sizes / _ELSEWHERE) ** 2) / sensed
    sheet.d_image[TRANSMITTANCE] += _CLOSING * shares
    return {"sensor_depth": shares @ (_ELSEWHERE * (sizes / _ELSEWHERE).atan() + _CLOSING * sheet.image[TRANSMITTANCE])}
