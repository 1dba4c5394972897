"""The decorators that compile our maths and our CPU kernels."""

import hashlib
import os
import re
import threading
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, cast

import llvmlite.binding
import numba
import numpy as np
import torch
from numba.core import cgutils
from numba.core.event import Listener, install_listener
from numba.extending import intrinsic

from confmesh_ns.system.progress import say

type Array = Any
"""An array inside a kernel: numpy's on the CPU, a device array on a GPU."""

# A bare 0.5 is float64 in Numba, and so is an integer times a float32. Either halves the vector width.
f32 = cast(Callable[[float], float], np.float32)
ZERO, HALF, ONE, TWO = f32(0), f32(0.5), f32(1), f32(2)
i32 = cast(Callable[[float], int], np.int32)
u64 = cast(Callable[[float], int], np.uint64)
"""As an index, it spares the check for a negative one."""

# NaN and infinity keep their meaning, so that a broken Gaussian fails a comparison and is culled.
_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "arcp", "nsz", "afn"}, "error_model": "numpy"}
_INTERNAL: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_INLINED: dict[str, Any] = _INTERNAL | {"forceinline": True, "_nrt": False}

# The viewer renders from other threads, and Numba's fallback thread pool aborts on concurrent calls.
_one_at_a_time = threading.Lock()

# Numba prefers TBB where it finds it, whose threads then fight torch's for the cores. With OpenMP they share a pool.
if "NUMBA_THREADING_LAYER_PRIORITY" not in os.environ:
    numba.config.THREADING_LAYER_PRIORITY = ["omp", "tbb", "workqueue"]  # type: ignore[attr-defined]

# A loss reads and writes dozens of planes. LLVM would rather leave its loop scalar than check that none overlap.
for _option in ("runtime-memory-check-threshold", "vectorize-memory-check-threshold"):
    llvmlite.binding.set_option("confmesh", f"--{_option}=2000")

SIMULATED_GPU = os.environ.get("NUMBA_ENABLE_CUDASIM") == "1"


def on_gpu(tensor: torch.Tensor) -> bool:
    """Whether CUDA kernels serve this tensor. In numba-cuda's simulator they serve CPU tensors too."""
    return tensor.is_cuda or SIMULATED_GPU


def maths[Function: Callable[..., Any]](function: Function) -> Function:
    """A small function that is inlined into kernels on any device. It may index arrays but not make them."""
    return cast(Function, numba.njit(**_INLINED)(function))


def serial_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A function of numpy arrays that runs on one core, and lets other threads run meanwhile."""
    name_for_cache(function, function)
    return cast(Function, numba.njit(nogil=True, cache=True, error_model="numpy")(function))


def cpu_routine[Function: Callable[..., Any]](function: Function) -> Function:
    """A larger piece of a CPU kernel, compiled on its own, that may make arrays."""
    return cast(Function, numba.njit(**_INTERNAL)(function))


class _CompileNotice(Listener):
    given = False

    def on_start(self, event: Any) -> None:
        if not _CompileNotice.given:
            _CompileNotice.given = True
            say("Compiling kernels for this machine. They are kept, so later runs start sooner.")

    def on_end(self, event: Any) -> None:
        pass


class CpuKernel:
    """A function with `prange` loops, compiled on first use, cached on disk, and called with tensors."""

    def __init__(self, function: Callable[..., None], source: Callable[..., Any] | None = None) -> None:
        name_for_cache(function, source or function)
        self.compiled = numba.njit(parallel=True, nogil=True, cache=True, **_OPTIONS)(function)

    def __call__(self, *arguments: Any) -> None:
        arrays = [a.detach().numpy() if isinstance(a, torch.Tensor) else a for a in arguments]
        with _one_at_a_time, install_listener("numba:compile", _CompileNotice()):
            self.compiled(*arrays)


def name_for_cache(kernel: Callable[..., None], source: Callable[..., Any]) -> None:
    """Numba names cache files after a kernel, and notices edits to the kernel's own file but not to what it calls."""
    module = source.__module__
    kernel.__qualname__ = f"{module.rpartition('.')[2]}.{source.__name__}_{_fingerprint(module)}"


@cache
def _fingerprint(module: str) -> str:
    """A hash of one of our modules and all those that it imports from. Packages' own files hold no maths."""
    path = Path(__file__).parents[2].joinpath(*module.split(".")).with_suffix(".py")
    source = path.read_bytes() if path.is_file() else b""
    imported = re.findall(rb"^from (confmesh_ns[\w.]*) import", source, re.MULTILINE)
    return hashlib.sha256(source + "".join(_fingerprint(name.decode()) for name in imported).encode()).hexdigest()[:12]


def _stack_floats(typing_context: Any, count: Any) -> Any:
    """A pointer to `count` floats on the stack. Nothing can alias them, which lets LLVM vectorise freely."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = cgutils.alloca_once(builder, context.get_data_type(numba.float32), size=count.literal_value)
        pointer.align = 64
        return pointer

    return numba.types.CPointer(numba.float32)(count), generate


stack_floats: Any = intrinsic(prefer_literal=True)(_stack_floats)
if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
    stack_floats = partial(np.empty, dtype=np.float32)
