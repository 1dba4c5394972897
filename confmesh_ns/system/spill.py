"""Tensors that are kept in a file. The system then holds as many in memory as there is room for."""

import mmap
import tempfile
import threading
from pathlib import Path

import torch
from torch import Tensor

from confmesh_ns.system.files import make_folder, writing

_ALIGNMENT = 64
_FILE_BYTES = 1 << 30
"""Each file's map keeps a handle open, and a process may have only so many."""


class Spill:
    """Leaves tensors in memory up to so many bytes, and moves the rest to nameless files in a `folder`."""

    def __init__(self, limit: int, folder: Path) -> None:
        self._room, self._folder, self._lock = limit, folder, threading.Lock()
        self._free = torch.empty(0, dtype=torch.uint8)

    def __call__(self, values: Tensor) -> Tensor:
        with self._lock:
            self._room -= values.nbytes
            if self._room >= 0:
                return values
            size = -(-values.nbytes // _ALIGNMENT) * _ALIGNMENT
            if size > len(self._free):
                self._free = self._new_file(max(size, _FILE_BYTES))
            place, self._free = self._free[: values.nbytes], self._free[size:]
        return place.view(values.dtype).view(values.shape).copy_(values)

    def _new_file(self, size: int) -> Tensor:
        make_folder(self._folder)
        with writing(self._folder), tempfile.TemporaryFile(dir=self._folder) as file:
            # Written out in full, because a full disk would otherwise end the process at some later write.
            for _ in range(0, size, 1 << 20):
                file.write(bytes(1 << 20))
            file.flush()
            return torch.frombuffer(mmap.mmap(file.fileno(), size), dtype=torch.uint8)
