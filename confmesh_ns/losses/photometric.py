"""How far a render is from its photo, and how confidence weighs that. Results are [1, H, W]."""

import torch
import torch.nn.functional as F
from torch import Tensor

_WINDOW, _SIGMA = 11, 1.5
_C1, _C2 = 0.01**2, 0.03**2


def photometric_error(raw: Tensor, corrected: Tensor, photo: Tensor, ssim_weight: float) -> Tensor:
    """L1 and SSIM. SSIM's structure term sees the raw render, so that the gain cannot hide bad geometry."""
    mean, square, product, corrected_mean = _blur(torch.cat([raw, raw * raw, raw * photo, corrected])).split(3)
    photo_mean, photo_square = _blur(torch.cat([photo, photo * photo])).split(3)
    luminance = (2 * corrected_mean * photo_mean + _C1) / (corrected_mean**2 + photo_mean**2 + _C1)
    structure = (2 * (product - mean * photo_mean) + _C2) / (square - mean**2 + photo_square - photo_mean**2 + _C2)
    error = (1 - ssim_weight) * (corrected - photo).abs() + ssim_weight * (1 - luminance * structure)
    return error.mean(dim=0, keepdim=True)


def weigh_by_confidence(error: Tensor, confidence: Tensor, beta: float) -> Tensor:
    """Least where the confidence is β over the error."""
    return confidence * error - beta * confidence.log()


def _blur(planes: Tensor) -> Tensor:
    taps = torch.exp(-((torch.arange(_WINDOW, device=planes.device) - _WINDOW // 2) ** 2) / (2 * _SIGMA**2))
    taps = (taps / taps.sum()).to(planes.dtype).expand(len(planes), 1, 1, _WINDOW)
    across = F.conv2d(planes[None], taps, padding=(0, _WINDOW // 2), groups=len(planes))
    return F.conv2d(across, taps.mT, padding=(_WINDOW // 2, 0), groups=len(planes))[0]
