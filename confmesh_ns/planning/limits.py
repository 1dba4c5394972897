"""How large a job may be, and how much memory it will take."""

from collections.abc import Sequence
from pathlib import Path

import psutil
import torch

from confmesh_ns.scene.camera import Camera
from confmesh_ns.system.errors import InputError

MAX_PIXELS = 250_000_000
MAX_PHOTOS = 50_000
MAX_GAUSSIANS = 50_000_000

# In bytes, from the arrays that each stage holds at its peak.
PER_GAUSSIAN = 3000
"""Parameters, gradients and Adam's moments, twice over while growing."""
PER_RENDERED_PIXEL = 1000
PER_STORED_PIXEL = 12
_PER_MESHED_GAUSSIAN, _PER_MESH = 5500, 100_000_000
"""As measured, with decimation."""
_PER_DEPTH_PIXEL = 4
PER_TEXEL = 40

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def require_at_most(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"{what} is {count:,}, and the limit is {limit:,}.")


def training_bytes(cameras: Sequence[Camera], gaussians: int) -> int:
    """An estimate of the memory that training takes, at the size of `cameras`."""
    pixels = [camera.width * camera.height for camera in cameras]
    return PER_STORED_PIXEL * sum(pixels) + PER_RENDERED_PIXEL * max(pixels) + PER_GAUSSIAN * gaussians


def meshing_bytes(cameras: Sequence[Camera], gaussians: int) -> int:
    """An estimate of the memory that meshing takes, at the size of `cameras`."""
    pixels = sum(camera.width * camera.height for camera in cameras)
    return _PER_MESH + _PER_DEPTH_PIXEL * pixels + _PER_MESHED_GAUSSIAN * gaussians


def _free_memory() -> int:
    free = psutil.virtual_memory().available
    if _CONTAINER_LIMIT.is_file() and (limit := _CONTAINER_LIMIT.read_text().strip()).isdigit():
        return min(free, int(limit) - psutil.Process().memory_info().rss)
    return free


def require_memory(needed: float, job: str, way_out: str, device: torch.device | None = None) -> None:
    """Raises an InputError that names the `job` and the `way_out`, unless `needed` bytes are free on the device."""
    if needed > (free := torch.cuda.mem_get_info(device)[0] if device and device.type == "cuda" else _free_memory()):
        raise InputError(
            f"{job} needs about {needed / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB is free. {way_out}"
        )
