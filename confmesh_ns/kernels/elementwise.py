"""Kernels whose elements are independent: one body, with the loop around it supplied here."""

from collections.abc import Callable
from types import FunctionType
from typing import Any

from numba import prange

from confmesh_ns.kernels.jit import CpuKernel, maths

body: Any = None  # Each kernel's copy of the loop sees its own.


def _cpu_loop(count: int, *arguments: Any) -> None:
    for index in prange(count):
        body(index + 0, *arguments)


class Elementwise:
    """Decorates `function(index, *arguments)`. Calling the result with `(count, *arguments)` runs every index."""

    def __init__(self, function: Callable[..., None]) -> None:
        self.body = maths(function)
        # A global rather than a closure: Numba never finds a closure over a compiled function in its cache.
        self.cpu = CpuKernel(FunctionType(_cpu_loop.__code__, {**globals(), "body": self.body}), source=function)

    def __call__(self, count: int, *arguments: Any) -> None:
        self.cpu(count, *arguments)
