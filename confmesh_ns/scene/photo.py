"""A photo ready for training: undistorted pixels and the pinhole camera that goes with them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from confmesh_ns.scene.camera import Camera

_PLAIN, _PLAIN_SIZE = 0.012, 480
"""There is no texture if neighbouring pixels' colours are closer than this, once the photo is shrunk to that size. More
clears noisier skies, and takes more faint walls for sky."""
_STEEPEST_SHRINK = 64
"""On a GPU, torch's antialiased resize fails past a factor of about 94."""
_NOISIEST = 0.03
"""A larger step between pixels is texture, even in the plainest part of a photo."""


@dataclass(frozen=True)
class Photo:
    """Undistorted pixels and their camera."""

    camera: Camera
    pixels: Tensor
    """[H, W, 3], uint8."""
    valid: Tensor | None = None
    """[H, W, 1], bool: false where the photo says nothing. None if it is valid everywhere."""
    empty: Tensor | None = None
    """[H, W, 1], bool: the invalid pixels that are transparent, and so say that nothing is there."""
    depth: Tensor | None = None
    """[2, h, w] at a sensor's own size: the depth that it measured, and its confidence. Both are 0 where unknown."""

    def to(self, device: torch.device | str) -> "Photo":
        return self.moved(lambda values: values.to(device))

    def moved(self, move: Callable[[Tensor], Tensor]) -> "Photo":
        """A copy with its tensors wherever `move` puts them."""
        maps = (None if values is None else move(values) for values in (self.valid, self.empty, self.depth))
        return Photo(self.camera, move(self.pixels), *maps)

    @property
    def nbytes(self) -> int:
        return sum(values.nbytes for values in (self.pixels, self.valid, self.empty, self.depth) if values is not None)

    def image(self, camera: Camera, device: torch.device) -> tuple[Tensor, Tensor]:
        """[3, h, w] colours in 0..1 and [h, w] validity, 0 or 1, on the pixel grid of a resized `camera`."""
        colours = _resize(self.pixels.to(device, non_blocking=True), camera).div_(255)
        if self.valid is None:
            return colours, torch.ones_like(colours[0])
        return colours, (_resize(self.valid.to(device, non_blocking=True), camera)[0] > 0.999).float()

    def emptiness(self, camera: Camera, device: torch.device) -> Tensor | None:
        """[h, w], 0 or 1."""
        return None if self.empty is None else (_resize(self.empty.to(device), camera)[0] > 0.999).float()

    @cached_property
    def plainness(self) -> Tensor:
        """[1, h, w] at a fixed size: 1 where the photo has no texture beyond its own noise, falling to 0."""
        colours = _resize(self.pixels, self.camera.within(_PLAIN_SIZE)) / 255
        # A difference across and then down takes out shading, and doubles the noise that one step has.
        speckle = colours.diff(dim=1).diff(dim=2).square().sum(dim=0, keepdim=True) / 2
        noise = F.avg_pool2d(speckle, 8, ceil_mode=True).quantile(0.05).clamp(max=_NOISIEST**2)
        roughness = torch.zeros_like(colours[:1])
        for axis, padding in ((1, (0, 0, 1, 1)), (2, (1, 1))):
            steps = F.pad(colours.diff(dim=axis).square().sum(dim=0, keepdim=True), padding, value=torch.inf)
            # Plain on either side will do, so that the sky reaches right up to a roof.
            roughness += steps.unfold(axis, 2, 1).amin(dim=3)
        return (-0.5 * roughness / (_PLAIN**2 + 2 * noise)).exp().half()


def _resize(values: Tensor, camera: Camera) -> Tensor:
    planes = values.permute(2, 0, 1).to(torch.float32, memory_format=torch.contiguous_format)
    size = camera.height, camera.width
    if planes.shape[1:] == size:
        return planes
    if planes.shape[1:] == (2 * size[0], 2 * size[1]):
        return F.avg_pool2d(planes, 2)
    if max(planes.shape[1] / size[0], planes.shape[2] / size[1]) > _STEEPEST_SHRINK:
        planes = F.adaptive_avg_pool2d(planes, (8 * size[0], 8 * size[1]))
    return F.interpolate(planes[None], size, mode="bilinear", antialias=True)[0].contiguous()
