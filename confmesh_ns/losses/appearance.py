"""Each photo's exposure, white balance and vignette, as a gain on the render."""

from collections.abc import Sequence
from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from confmesh_ns.renderer import Rendering

_CODE_SIZE = 64
"""The numbers that describe each photo to the network, as in the paper."""
_SHRINK = 32
"""The paper's network works on a thumbnail that is this many times smaller each way."""
_COARSE_GRID = 12
"""Nodes each way. More follow finer changes of light, and can hide more of the geometry's faults."""


class Appearance(nn.Module):
    """The log gain is a colour per photo plus a network's pattern across it.

    The colours average to zero over the photos and the pattern to zero over the image, so the raw render keeps the
    photos' average exposure. The paper's network also sees a thumbnail of the render, and ends at full resolution.
    The coarse one sees only the photo's code and the position.
    """

    exposure_of: Tensor
    """For each photo, its row of `exposures`."""

    def __init__(self, exposure_of: Sequence[int], *, full_resolution: bool) -> None:
        super().__init__()
        self.register_buffer("exposure_of", torch.tensor(exposure_of), persistent=False)
        self.exposures = nn.Parameter(torch.zeros(max(exposure_of) + 1, 3))
        self.codes = nn.Parameter(1e-4 * torch.randn(len(exposure_of), _CODE_SIZE))
        inputs = _CODE_SIZE + 3
        layers = _decoder(inputs + 3) if full_resolution else [nn.Conv2d(inputs, 32, 1), nn.ReLU(), nn.Conv2d(32, 3, 1)]
        for values in layers[-1].parameters():
            nn.init.zeros_(values)
        self.network = nn.Sequential(*layers)
        self.full_resolution = full_resolution

    def log_exposures(self) -> Tensor:
        """[photos, 3]"""
        return (self.exposures - self.exposures.mean(dim=0)).index_select(0, self.exposure_of)

    def forward(self, rendering: Rendering, background: Tensor, photo: int) -> Tensor:
        """The [3, H, W] gain."""
        height, width = background.shape[1:]
        # Through the mean, every photo would get a gradient in every step.
        own = self.exposures.index_select(0, self.exposure_of[photo : photo + 1])
        exposure = (own - self.exposures.detach().mean(dim=0)).view(3, 1, 1)
        if self.full_resolution:
            # Reflection cannot add more than the image has.
            mode = "reflect" if min(height, width) >= _SHRINK else "replicate"
            padded = F.pad(rendering.over(background).detach(), (0, -width % _SHRINK, 0, -height % _SHRINK), mode=mode)
            pattern = self._pattern(F.avg_pool2d(padded, _SHRINK), photo)[:, :height, :width]
            return (exposure + pattern - pattern.mean(dim=(1, 2), keepdim=True)).exp()
        pattern = self._pattern(background.new_empty(0, _COARSE_GRID, _COARSE_GRID), photo)
        return enlarge((exposure + pattern - pattern.mean(dim=(1, 2), keepdim=True)).exp(), height, width)

    def _pattern(self, small: Tensor, photo: int) -> Tensor:
        code = self.codes[photo, :, None, None].expand(-1, *small.shape[1:])
        return self.network(torch.cat([small, code, _positions(*small.shape[1:], small.device)])[None])[0]


def enlarge(grid: Tensor, height: int, width: int) -> Tensor:
    """A [C, h, w] grid as [C, height, width], bilinearly and corner to corner.

    As two matrix products, its backward pass is many times faster than `interpolate`'s.
    """
    return _blending(grid.shape[1], height, grid.device).T @ (grid @ _blending(grid.shape[2], width, grid.device))


@lru_cache(64)
def _blending(nodes: int, size: int, device: torch.device) -> Tensor:
    positions = torch.linspace(0, nodes - 1, size, device=device)
    return (1 - (positions - torch.arange(nodes, device=device)[:, None]).abs()).clamp(min=0)


@lru_cache(64)
def _positions(height: int, width: int, device: torch.device) -> Tensor:
    y, x = torch.meshgrid(*(torch.linspace(-1, 1, n, device=device) for n in (height, width)), indexing="ij")
    return torch.stack([x, y, torch.hypot(x, y)])


def _decoder(inputs: int) -> list[nn.Module]:
    """The paper's network, which enlarges its input 32 times."""
    layers: list[nn.Module] = [nn.Conv2d(inputs, 256, 3, padding=1), nn.ReLU()]
    for channels in (128, 64, 32, 16):
        layers += [nn.PixelShuffle(2), nn.Conv2d(channels // 2, channels, 3, padding=1), nn.ReLU()]
    layers += [nn.Upsample(scale_factor=2, mode="bilinear"), nn.Conv2d(16, 16, 3, padding=1), nn.ReLU()]
    return [*layers, nn.Conv2d(16, 3, 3, padding=1)]
