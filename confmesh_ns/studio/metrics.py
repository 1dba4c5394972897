"""Image scores for ns-eval."""

from functools import cache
from typing import Any

import torch
from nerfstudio.model_components.lib_bilagrid import color_correct
from pytorch_msssim import ssim
from torch import Tensor

from confmesh_ns.scene.photo import Photo
from confmesh_ns.system.progress import say


def image_metrics(rgb: Tensor, photo: Photo, *, colour_corrected: bool) -> dict[str, float]:
    """PSNR, SSIM and LPIPS of an [H, W, 3] render in 0..1, over the photo's valid pixels."""
    target = photo.pixels / 255
    valid = torch.ones_like(target[..., :1], dtype=torch.bool) if photo.valid is None else photo.valid
    rgb = rgb.where(valid, target)
    metrics = _scores(rgb, target, valid)
    if colour_corrected:
        metrics |= {f"cc_{name}": value for name, value in _scores(color_correct(rgb, target), target, valid).items()}
    return metrics


def _scores(rgb: Tensor, target: Tensor, valid: Tensor) -> dict[str, float]:
    pair = [image.permute(2, 0, 1)[None] for image in (rgb, target)]
    scores = {"psnr": -10 * (rgb - target)[valid[..., 0]].square().mean().log10(), "ssim": ssim(*pair, data_range=1)}
    if (lpips := _lpips(rgb.device)) is not None:
        scores["lpips"] = lpips(*pair)
    return {name: float(score) for name, score in scores.items()}


@cache
def _lpips(device: torch.device) -> Any:
    """Its weights are a download, so it is loaded only when asked for, and done without when offline."""
    from torchmetrics.image.lpip import LearnedPerceptualImagePatchSimilarity

    try:
        return LearnedPerceptualImagePatchSimilarity(normalize=True).to(device)
    except OSError as error:
        say(f"Leaving out LPIPS, whose weights could not be downloaded: {error}")
        return None
