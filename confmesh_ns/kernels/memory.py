"""Settings of the C allocator and of Python's collector that matter to speed."""

import ctypes
import gc
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def stop_scanning_imports() -> None:
    """torch and nerfstudio leave a million objects, which each full collection and the exit would go through."""
    if not gc.get_freeze_count():  # Once only, or a worker would keep each block's rubbish.
        gc.freeze()


def keep_freed_memory() -> None:
    """glibc hands each freed image back to the system, and faulting it in again costs a seventh of a step."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 512 << 20)
