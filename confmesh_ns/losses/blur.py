"""SSIM's window: a Gaussian of 11 taps and σ 1.5, with zeros beyond the image."""

import numpy as np
import torch
from torch import Tensor

from confmesh_ns.kernels.elementwise import Elementwise
from confmesh_ns.kernels.jit import ZERO, Array, maths, u64

_RADIUS = 5
_BELL = np.exp(-(np.arange(-_RADIUS, _RADIUS + 1) ** 2) / (2 * 1.5**2))
_TAPS = tuple((_BELL / _BELL.sum()).astype(np.float32))


def guttered_planes(count: int, pixels: int, width: int, device: torch.device) -> Tensor:
    """Flat planes of zeros with a gutter around each, so that blurring has no edges to test for."""
    return torch.zeros(count, (pixels // width + 2 * _RADIUS) * (width + _RADIUS), device=device)


@maths
def guttered_index(pixel: int, width: int) -> int:
    return pixel + (pixel // width) * _RADIUS + _RADIUS * (width + _RADIUS)


def blur_in_place(planes: Tensor, width: int) -> None:
    """The gutters are left holding rubbish."""
    flat, across = planes.view(-1), torch.empty_like(planes).view(-1)
    across[:_RADIUS], across[-_RADIUS:] = 0, 0
    for source, target, stride in ((flat, across, 1), (across, flat, width + _RADIUS)):
        _convolve(len(flat) - 2 * _RADIUS * stride, source, stride, target[_RADIUS * stride :])


@Elementwise
def _convolve(i: int, source: Array, stride: int, target: Array) -> None:
    total = ZERO
    for k in range(len(_TAPS)):
        total += _TAPS[k] * source[u64(i + k * stride)]
    target[u64(i)] = total
