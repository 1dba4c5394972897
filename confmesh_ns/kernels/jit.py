"""The decorators that compile our maths and our CPU kernels."""

import hashlib
import inspect
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
import torch
from numba.core import cgutils
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])
Array: TypeAlias = Any
"""An array inside a kernel: numpy's on the CPU, a device array on a GPU."""

# A bare 0.5 is float64 in Numba, and so is an integer times a float32. Either halves the vector width.
f32 = cast(Callable[[float], float], np.float32)
ZERO, HALF, ONE, TWO = f32(0), f32(0.5), f32(1), f32(2)

# NaN and infinity keep their meaning, so that a broken Gaussian fails a comparison and is culled.
_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "arcp", "nsz", "afn"}, "error_model": "numpy"}

# The viewer renders from other threads, and Numba's fallback thread pool aborts on concurrent calls.
_one_at_a_time = threading.Lock()


def maths(function: Function) -> Function:
    """A small function that is inlined into kernels on any device. It may index arrays but not make them."""
    options = {"forceinline": True, "_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(**options, **_OPTIONS)(function))


def cpu_routine(function: Function) -> Function:
    """A larger piece of a CPU kernel, compiled on its own, that may make arrays."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(function))


class CpuKernel:
    """A function with `prange` loops, compiled on first use, cached on disk, and called with tensors."""

    def __init__(self, function: Callable[..., None], source: Callable[..., Any] | None = None) -> None:
        source = source or function
        # Numba names cache files after the function, and notices edits to that one file but not to what it calls.
        function.__qualname__ = f"{source.__name__}_{_fingerprint(Path(inspect.getfile(source)).parent)}"
        self.compiled = numba.njit(parallel=True, nogil=True, cache=True, **_OPTIONS)(function)

    def __call__(self, *arguments: Any) -> None:
        arrays = [a.detach().numpy() if isinstance(a, torch.Tensor) else a for a in arguments]
        with _one_at_a_time:
            self.compiled(*arrays)


@cache
def _fingerprint(folder: Path) -> str:
    """A hash of the compiled code that a kernel in `folder` can reach."""
    here = Path(__file__).parent
    sources = [path.read_bytes() for place in (folder, here) for path in sorted(place.glob("*.py"))]
    return hashlib.sha256(b"".join(source for source in sources if b"kernels.jit" in source)).hexdigest()[:12]


@intrinsic(prefer_literal=True)
def stack_floats(typing_context: Any, count: Any) -> Any:
    """A pointer to `count` floats on the stack. Nothing can alias them, which lets LLVM vectorise freely."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = cgutils.alloca_once(builder, context.get_data_type(numba.float32), size=count.literal_value)
        pointer.align = 64
        return pointer

    return numba.types.CPointer(numba.float32)(count), generate
