"""A photo ready for training: undistorted pixels and the pinhole camera that goes with them."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from confmesh_ns.camera import Camera

PLAIN = 0.012
"""The colour distance between neighbouring pixels below which there is no texture."""


@dataclass(frozen=True)
class Photo:
    camera: Camera
    pixels: Tensor
    """[H, W, 3], uint8."""
    valid: Tensor | None = None
    """[H, W, 1], bool: false where the photo says nothing. None if it is valid everywhere."""
    empty: Tensor | None = None
    """[H, W, 1], bool: the invalid pixels that are transparent, and so say that nothing is there."""

    def to(self, device: torch.device | str) -> "Photo":
        valid, empty = (None if flags is None else flags.to(device) for flags in (self.valid, self.empty))
        return Photo(self.camera, self.pixels.to(device), valid, empty)

    def image(self, camera: Camera, device: torch.device) -> tuple[Tensor, Tensor]:
        """[3, h, w] colours in 0..1 and [h, w] validity, 0 or 1, on the pixel grid of a resized `camera`."""
        colours = _resize(self.pixels.to(device, non_blocking=True), camera).div_(255)
        if self.valid is None:
            return colours, torch.ones_like(colours[0])
        return colours, (_resize(self.valid.to(device, non_blocking=True), camera)[0] > 0.999).float()

    def emptiness(self, camera: Camera, device: torch.device) -> Tensor | None:
        """[h, w], 0 or 1."""
        return None if self.empty is None else (_resize(self.empty.to(device), camera)[0] > 0.999).float()

    def is_plain(self, camera: Camera, device: torch.device) -> Tensor:
        """[h, w]: the pixels of a shrunk `camera` in which the photo has no texture."""
        steps = self.image(self.camera, device)[0].diff(dim=2).square().sum(dim=0, keepdim=True).sqrt()
        return F.adaptive_avg_pool2d(steps, (camera.height, camera.width))[0] < PLAIN


def _resize(values: Tensor, camera: Camera) -> Tensor:
    planes = values.permute(2, 0, 1).to(torch.float32, memory_format=torch.contiguous_format)
    size = camera.height, camera.width
    if planes.shape[1:] == size:
        return planes
    if planes.shape[1:] == (2 * size[0], 2 * size[1]):
        return F.avg_pool2d(planes, 2)
    return F.interpolate(planes[None], size, mode="bilinear", antialias=True)[0].contiguous()
