"""The one place that imports numba-cuda. Its kernels run on torch's device, stream and memory."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba.cuda
import torch
from cuda.core import LaunchConfig, Stream, launch
from torch import Tensor

from confmesh_ns.kernels.jit import SIMULATED_GPU, name_for_cache

cuda: Any = numba.cuda


def device_function[Function: Callable[..., Any]](function: Function) -> Function:
    """As `maths`, for a function that uses `cuda` itself."""
    return cuda.jit(device=True, fastmath=True)(function)


class CudaKernel:
    """Numba compiles it and we launch it, as Numba's own launch wraps and types each tensor anew."""

    def __init__(self, function: Callable[..., None], source: Callable[..., Any] | None = None) -> None:
        name_for_cache(function, source or function)
        self.function = function
        self.compiled = cuda.jit(fastmath=True, cache=True)(function)
        self._loaded: dict[Any, Any] = {}

    def __call__(self, device: torch.device, blocks: int, threads: int, *arguments: Any) -> None:
        if not blocks:
            return
        if SIMULATED_GPU:
            self.compiled[blocks, threads](*_as_numpy(arguments))
            return
        words: list[Any] = []
        key = device, flatten(arguments, words)
        with torch.cuda.device(device):
            if (kernel := self._loaded.get(key)) is None:
                _require_on(device, arguments)
                with cuda.gpus[device.index]:
                    compiled = self.compiled.compile(tuple(map(numba_type, arguments)))
                    kernel = self._loaded[key] = compiled.library.get_cufunc().kernel
            stream = _stream(torch.cuda.current_stream(device).cuda_stream)
            launch(stream, LaunchConfig(grid=blocks, block=threads), kernel, *words)


def flatten(values: tuple[Any, ...], words: list[Any]) -> tuple[Any, ...]:
    """Adds the values to `words` as Numba's kernels take them, and returns a key that stands for their types."""
    kinds: list[Any] = []
    for value in values:
        if isinstance(value, Tensor):
            size = value.element_size()
            # Two pointers that only the host uses come first.
            words += 0, 0, value.numel(), size, value.data_ptr(), *value.shape, *[size * n for n in value.stride()]
            kinds.append((value.dtype, value.ndim, value.is_contiguous(), value.is_cuda))
        elif isinstance(value, tuple):
            kinds.append(flatten(value, words))
        else:
            words.append(value)
            kinds.append(type(value))
    return tuple(kinds)


def numba_type(value: Any) -> Any:
    if isinstance(value, tuple):
        return numba.types.Tuple(list(map(numba_type, value)))
    if not isinstance(value, Tensor):
        return numba.typeof(value)
    element = numba.from_dtype(torch.empty(0, dtype=value.dtype).numpy().dtype)
    return numba.types.Array(element, value.ndim, "C" if value.is_contiguous() else "A")


def _require_on(device: torch.device, value: Any) -> None:
    """A kernel that was given the host's memory would bring the whole process down."""
    if isinstance(value, Tensor) and value.device != device:
        raise RuntimeError(f"a kernel on {device} was given a tensor on {value.device}.")
    for item in value if isinstance(value, tuple) else ():
        _require_on(device, item)


_stream = cache(lambda handle: Stream.from_handle(handle))


def _as_numpy(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_as_numpy, value))
    return value.detach().numpy() if isinstance(value, Tensor) else value
