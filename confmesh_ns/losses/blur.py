"""SSIM's window: a Gaussian of 11 taps and σ 1.5, with zeros beyond the image."""

import numpy as np
import torch
from torch import Tensor

from confmesh_ns.kernels.elementwise import Elementwise
from confmesh_ns.kernels.jit import Array, maths, u64

_RADIUS = 5
_BELL = np.exp(-(np.arange(-_RADIUS, _RADIUS + 1) ** 2) / (2 * 1.5**2))
_TAPS = tuple((_BELL / _BELL.sum()).astype(np.float32))


def guttered_planes(count: int, pixels: int, width: int, device: torch.device) -> Tensor:
    """Flat planes of zeros with a gutter around each, so that blurring has no edges to test for."""
    return torch.zeros(count, (pixels // width + 2 * _RADIUS) * (width + _RADIUS), device=device)


@maths
def guttered_index(column: int, row: int, width: int) -> int:
    return u64((row + _RADIUS) * (width + _RADIUS) + column)


def blur_in_place(planes: Tensor, width: int) -> None:
    """Blurs planes from `guttered_planes`, of an image of this width. The gutters must not be read afterwards."""
    # A CPU takes one plane at a time, which then stays in its cache.
    parts = planes.view(1, -1) if planes.is_cuda else planes
    across = torch.zeros_like(parts[0])
    for flat in parts:
        for source, target, stride in ((flat, across, 1), (across, flat, width + _RADIUS)):
            _convolve(len(flat) - 2 * _RADIUS * stride, source, stride, target[_RADIUS * stride :])


@Elementwise
def _convolve(i: int, source: Array, stride: int, target: Array) -> None:
    # Written out, because LLVM would vectorise a loop over the taps in place of the one over the pixels.
    s, t = stride, _TAPS
    outer = (
        t[0] * _pair(source, i, 10 * s) + t[1] * _pair(source, i + s, 8 * s) + t[2] * _pair(source, i + 2 * s, 6 * s)
    )
    inner = t[3] * _pair(source, i + 3 * s, 4 * s) + t[4] * _pair(source, i + 4 * s, 2 * s)
    target[i] = outer + inner + t[5] * source[u64(i + 5 * s)]


@maths
def _pair(source: Array, i: int, gap: int) -> float:
    return source[u64(i)] + source[u64(i + gap)]
