"""The defaults that follow the device and the capture."""

import math
from collections.abc import Sequence

import torch

from confmesh_ns.camera import Camera
from confmesh_ns.limits import PER_GAUSSIAN, training_bytes


def image_size(device: torch.device) -> int:
    return 1600 if device.type == "cuda" else 640


def step_count(device: torch.device, cameras: Sequence[Camera], passes: int) -> int:
    return passes * max(len(cameras), 60) * (4 if device.type == "cuda" else 1)


def gaussian_budget(device: torch.device, cameras: Sequence[Camera], rule: str) -> int:
    """The rule "budget" spends all of it, so there it follows the photos. For the paper's it is only a ceiling."""
    pixels = [camera.width * camera.height for camera in cameras]
    wanted = 0.35 * sum(pixels) / len(pixels) * math.sqrt(max(len(cameras) / 60, 1)) * (10 if rule == "paper" else 1)
    if device.type == "cuda":
        free = torch.cuda.mem_get_info(device)[0]
        wanted = min(wanted, max(0.8 * free - training_bytes(cameras, 0), 0.1 * free) / PER_GAUSSIAN)
    return round(wanted)
