"""Kernels whose elements are independent: one body, and a loop around it for each device."""

from collections.abc import Callable
from functools import cached_property
from types import FunctionType
from typing import Any

import numba
import torch
from numba import prange

from confmesh_ns.kernels.jit import CpuKernel, maths, on_gpu

_THREADS = 128
_TURNS = 16
"""CPU threads take turns through the elements this many times, so that each gets its share of the costly ones."""

# Each kernel's copy of a loop sees its own. Globals, because Numba never finds a closure over code in its cache.
body: Any = None
cuda: Any = None

# In the CPU's loops, `max` shows LLVM that no index is negative. Without that proof it would not vectorise them.


def _cpu_elements(threads: int, count: int, *arguments: Any) -> None:
    run = count // (threads * _TURNS) + 1
    for thread in prange(threads):
        for first in range(numba.int64(thread) * run, count, threads * run):
            for index in range(max(first, 0), min(first + run, count)):
                body(index, *arguments)


def _cpu_pixels(threads: int, count: int, width: int, *arguments: Any) -> None:
    for row in prange(count // width):
        first = max(int(numba.int64(row)) * width, 0)
        for column in range(width):
            body(first + column, column, numba.int64(row), width, *arguments)


def _cuda_elements(count: int, arguments: tuple[Any, ...]) -> None:
    index = cuda.grid(1)
    if index < count:
        body(index, *arguments)


def _cuda_pixels(count: int, arguments: tuple[Any, ...]) -> None:
    index, width = cuda.grid(1), arguments[0]
    if index < count:
        body(index, index % width, index // width, *arguments)


class Elementwise:
    """Decorates `function(index, *arguments)`. Calling the result with `(count, *arguments)` runs every index."""

    loops: tuple[Callable[..., None], ...] = _cpu_elements, _cuda_elements

    def __init__(self, function: Callable[..., None]) -> None:
        self.function, self.body = function, maths(function)
        self.cpu = CpuKernel(self._copy_of(self.loops[0]), source=function)

    @cached_property
    def gpu(self) -> Any:
        from confmesh_ns.kernels import gpu

        return gpu.CudaKernel(self._copy_of(self.loops[1], cuda=gpu.cuda), source=self.function)

    def __call__(self, count: int, *arguments: Any) -> None:
        first = next(argument for argument in arguments if isinstance(argument, torch.Tensor))
        if on_gpu(first):
            self.gpu(first.device, -(-count // _THREADS), _THREADS, count, arguments)
        else:
            self.cpu(numba.get_num_threads(), count, *arguments)

    def _copy_of(self, loop: Callable[..., None], **names: Any) -> Callable[..., None]:
        return FunctionType(loop.__code__, {**globals(), "body": self.body, **names})


class Pixelwise(Elementwise):
    """Decorates `function(index, column, row, width, *arguments)`, and is called with `(count, width, *arguments)`."""

    loops = _cpu_pixels, _cuda_pixels
