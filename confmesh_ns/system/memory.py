"""Settings of the C allocator and of Python's collector that matter to speed."""

import ctypes
import gc
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def scan_old_objects_seldom() -> None:
    """Importing torch and nerfstudio would set off a dozen full collections, which take seconds and free nothing."""
    gc.set_threshold(*gc.get_threshold()[:2], 1000)


def stop_scanning_imports() -> None:
    """Hides the million objects that torch and nerfstudio leave from the collector, which would scan them each time."""
    if not gc.get_freeze_count():  # Once only, or a worker would keep each block's rubbish.
        gc.freeze()


def keep_freed_memory() -> None:
    """Stops glibc from handing each freed image back to the system. Faulting it in again costs a seventh of a step."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 512 << 20)
