"""The one place that imports numba-cuda. Its kernels run on torch's device, stream and memory."""

from collections.abc import Callable
from typing import Any

import numba.cuda
import torch

from confmesh_ns.kernels.jit import SIMULATED_GPU, Function, name_for_cache

cuda: Any = numba.cuda


def device_function(function: Function) -> Function:
    """As `maths`, for a function that uses `cuda` itself."""
    return cuda.jit(device=True, fastmath=True)(function)


class CudaKernel:
    def __init__(self, function: Callable[..., None], source: Callable[..., Any] | None = None) -> None:
        name_for_cache(function, source or function)
        self.function = function
        self.compiled = cuda.jit(fastmath=True, cache=True)(function)

    def __call__(self, device: torch.device, blocks: int, threads: int, *arguments: Any) -> None:
        if not blocks:
            return
        if SIMULATED_GPU:
            self.compiled[blocks, threads](*_borrow(arguments))
            return
        with cuda.gpus[device.index]:
            stream = cuda.external_stream(torch.cuda.current_stream(device).cuda_stream)
            self.compiled[blocks, threads, stream](*_borrow(arguments))


def _borrow(value: Any) -> Any:
    """Tensors as Numba's arrays over the same memory. Being on one stream with torch, they need no waiting for."""
    if isinstance(value, tuple):
        return tuple(_borrow(item) for item in value)
    if not isinstance(value, torch.Tensor):
        return value
    if not value.numel():  # numba-cuda cannot launch with a null pointer, and no kernel reads an empty array.
        value = value.new_zeros([max(size, 1) for size in value.shape])
    return value.detach().numpy() if SIMULATED_GPU else cuda.as_cuda_array(value.detach(), sync=False)
