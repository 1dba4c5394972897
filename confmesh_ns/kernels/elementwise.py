"""Kernels whose elements are independent: one body, and a loop around it for each device."""

from collections.abc import Callable
from functools import cached_property
from types import FunctionType
from typing import Any

import torch
from numba import prange

from confmesh_ns.kernels.jit import CpuKernel, maths, on_gpu

_THREADS = 128

# Each kernel's copy of a loop sees its own. Globals, because Numba never finds a closure over code in its cache.
body: Any = None
cuda: Any = None


def _cpu_loop(count: int, *arguments: Any) -> None:
    for index in prange(count):
        body(index + 0, *arguments)  # prange counts unsigned, and sums with signed numbers would turn to float64.


def _cuda_loop(count: int, arguments: tuple[Any, ...]) -> None:
    index = cuda.grid(1)
    if index < count:
        body(index, *arguments)


class Elementwise:
    """Decorates `function(index, *arguments)`. Calling the result with `(count, *arguments)` runs every index."""

    def __init__(self, function: Callable[..., None]) -> None:
        self.function, self.body = function, maths(function)
        self.cpu = CpuKernel(self._copy_of(_cpu_loop), source=function)

    @cached_property
    def gpu(self) -> Any:
        from confmesh_ns.kernels import gpu

        return gpu.CudaKernel(self._copy_of(_cuda_loop, cuda=gpu.cuda), source=self.function)

    def __call__(self, count: int, *arguments: Any) -> None:
        first = next(argument for argument in arguments if isinstance(argument, torch.Tensor))
        if on_gpu(first):
            self.gpu(first.device, -(-count // _THREADS), _THREADS, count, arguments)
        else:
            self.cpu(count, *arguments)

    def _copy_of(self, loop: Callable[..., None], **names: Any) -> Callable[..., None]:
        return FunctionType(loop.__code__, {**globals(), "body": self.body, **names})
