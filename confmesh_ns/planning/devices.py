"""Chooses the device, and makes sure that a GPU gives right answers before anything is trained on it."""

import os
import shutil
import subprocess
from functools import cache

import torch

from confmesh_ns.renderer.comparison import mismatches, random_gaussians, tilted_camera
from confmesh_ns.system.errors import InputError
from confmesh_ns.system.progress import say

_WAY_OUT = "To use the CPU instead, set the environment variable CUDA_VISIBLE_DEVICES to -1."


def choose_device(wanted: str = "auto") -> torch.device:
    """The device to work on: for "auto", the GPU if there is one.

    A GPU that cannot be used is an InputError, as the CPU is far slower.
    """
    if wanted == "cpu":
        return torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", torch.cuda.current_device())
        require_right_answers(device)
        return device
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if wanted == "auto" and (hidden or not _has_nvidia_gpu()):
        return torch.device("cpu")
    if torch.version.cuda is None:
        raise InputError(f"the GPU cannot be used: this build of torch has no CUDA. {_WAY_OUT}")
    raise InputError(
        f"the GPU cannot be used: torch finds no device and driver that run CUDA {torch.version.cuda}. "
        f"Check nvidia-smi, and update the driver or install a torch for its CUDA. {_WAY_OUT}"
    )


@cache
def require_right_answers(device: torch.device) -> None:
    """Compares a tiny render and its gradients with the reference."""
    say("Checking the GPU's kernels. The first time, this also compiles them.")
    camera = tilted_camera(21, 13)
    gaussians = random_gaussians(camera, 60).to(device)
    try:
        with torch.enable_grad():
            wrong = mismatches(gaussians, camera, geometry=False) | mismatches(gaussians, camera, geometry=True)
    except Exception as error:  # The driver, the compiler and the linker each have their own kinds.
        cause = " ".join(f"{type(error).__name__}: {error}".split())[:300]
        raise InputError(f"the GPU cannot run our kernels ({cause}). {_WAY_OUT}") from error
    if wrong:
        name, size = next(iter(wrong.items()))
        raise InputError(f"the GPU's results differ from the reference ({name}, by {size:.1%}). {_WAY_OUT}")


def _has_nvidia_gpu() -> bool:
    """Whether nvidia-smi lists a GPU. A driver that is installed but broken also counts."""
    if (program := shutil.which("nvidia-smi")) is None:
        return False
    listing = subprocess.run([program, "-L"], capture_output=True, text=True, check=False)
    return listing.stdout.startswith("GPU") or "mismatch" in listing.stdout + listing.stderr
