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
_PER_RENDERED_PIXEL, _PER_PHOTO = 1000, 600_000
_PER_PHOTO_PIXEL, _PER_GREY_PIXEL = 4, 4
_PER_STEREO_PIXEL, _PER_SEED = 2.2, 1000
_PER_MESHED_GAUSSIAN, _PER_MESH = 5500, 100_000_000
"""As measured, with decimation."""
_PER_DEPTH_PIXEL = 4
_PER_FINISHED_PIXEL, _MOST_FINISHED = 60, 50_000_000
"""Refinement and colouring on a GPU, which work on a bounded number of pixels."""
PER_TEXEL = 60
_CACHE_SHARE = 0.1
"""Of a device's memory, for the photos, and again for their grey copies."""

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
_HOST = torch.device("cpu")

type Memory = dict[torch.device, float]
"""The bytes that a job needs on each device."""


def require_at_most(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"{what} is {count:,}, and the limit is {limit:,}.")


def cache_bytes(device: torch.device) -> int:
    """How much one cache of photos may hold on a device."""
    return round(_CACHE_SHARE * _memory(device)[1])


def training_memory(device: torch.device, cameras: Sequence[Camera], gaussians: int) -> Memory:
    """An estimate, for photos at the size of `cameras`. Stereo is over before training begins."""
    sizes = [camera.width * camera.height for camera in cameras]
    pixels, cache = sum(sizes), cache_bytes(device)
    seeding = _PER_STEREO_PIXEL * pixels + _PER_SEED * gaussians
    training = _PER_RENDERED_PIXEL * max(sizes) + PER_GAUSSIAN * gaussians
    work = max(seeding, training) + min(_PER_GREY_PIXEL * pixels, cache)
    host = min(_PER_PHOTO_PIXEL * pixels, cache_bytes(_HOST)) + _PER_PHOTO * len(cameras)
    if device == _HOST:
        return {_HOST: host + work}
    # The host also holds a checkpoint, twice over while it is being saved.
    return {device: work + min(_PER_PHOTO_PIXEL * pixels, cache), _HOST: host + PER_GAUSSIAN / 3 * gaussians}


def meshing_memory(device: torch.device, cameras: Sequence[Camera], gaussians: int) -> Memory:
    """An estimate, for views at the size of `cameras`."""
    pixels, host = sum(camera.width * camera.height for camera in cameras), _PER_MESH + _PER_MESHED_GAUSSIAN * gaussians
    if device == _HOST:
        return {_HOST: host + _PER_DEPTH_PIXEL * pixels}
    work = max(_PER_FINISHED_PIXEL * min(pixels, _MOST_FINISHED), _PER_SEED * gaussians)
    return {device: _PER_DEPTH_PIXEL * pixels + work, _HOST: host}


def free_bytes(device: torch.device) -> int:
    return _memory(device)[0]


def _memory(device: torch.device) -> tuple[int, int]:
    """The bytes that are free, and all that there are."""
    if device.type == "cuda":  # What torch has set aside and does not use is free to us.
        free, total = torch.cuda.mem_get_info(device)
        return free + torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device), total
    host = psutil.virtual_memory()
    if _CONTAINER_LIMIT.is_file() and (limit := _CONTAINER_LIMIT.read_text().strip()).isdigit():
        return min(host.available, int(limit) - psutil.Process().memory_info().rss), min(host.total, int(limit))
    return host.available, host.total


def require_memory(needs: Memory | float, job: str, way_out: str) -> None:
    """Raises an InputError that names the `job` and the `way_out`, unless it fits. A number is for the host."""
    for device, needed in (needs if isinstance(needs, dict) else {_HOST: needs}).items():
        if needed > (free := free_bytes(device)):
            kind = "memory" if device == _HOST else "the GPU's memory"
            raise InputError(
                f"{job} needs about {needed / 1e9:.1f} GB of {kind}, and {free / 1e9:.1f} GB is free. {way_out}"
            )
