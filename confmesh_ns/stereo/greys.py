"""The photos in grey at one size, laid out for warping patches between them."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from confmesh_ns.planning.limits import cache_bytes
from confmesh_ns.scene.camera import Camera
from confmesh_ns.scene.photo import Photo

_FEWEST = 16
"""The cache must hold a photo and all its neighbours at once."""


class Greys:
    """It holds as many as fit in a bounded cache, and makes the others again when they are asked for."""

    def __init__(self, photos: Sequence[Photo], cameras: Sequence[Camera], device: torch.device) -> None:
        """`cameras` are the photos' own, resized."""
        self.photos, self.cameras = photos, cameras
        self._size = max(camera.width * camera.height for camera in cameras)
        self._slots = min(max(cache_bytes(device) // (4 * self._size), _FEWEST), len(cameras))
        self._starts: dict[int, int] = {}
        """By photo, with the one that was used last at the end."""
        self.quads = torch.empty(self._slots * self._size, dtype=torch.int32, device=device)
        """Each pixel with its right, lower and diagonal neighbour, a byte each: one load per bilinear sample."""

    def _start(self, index: int) -> int:
        """Where a photo's pixels begin in `quads`."""
        if (start := self._starts.pop(index, None)) is None:
            full = len(self._starts) == self._slots
            start = self._starts.pop(next(iter(self._starts))) if full else len(self._starts) * self._size
            grey = self.photos[index].image(self.cameras[index], self.quads.device)[0].mean(dim=0, keepdim=True)
            grey = (255 * F.pad(grey, (0, 1, 0, 1), mode="replicate")[0]).round().byte()
            quads = torch.stack([grey[:-1, :-1], grey[:-1, 1:], grey[1:, :-1], grey[1:, 1:]], dim=2)
            self.quads[start : start + quads.numel() // 4] = quads.view(torch.int32).flatten()
        self._starts[index] = start
        return start

    def warps(self, index: int, others: Sequence[int]) -> tuple[Tensor, Tensor]:
        """For photo `index` itself and then each other: a row of the table that `read_warp` reads, and its start.

        A ray r at inverse depth ρ lands at M·r + ρ·T, in homogeneous coordinates with pixel centres at integers.
        """
        source, rows = self.cameras[index], []
        for other in (index, *others):
            c = self.cameras[other]
            lens = np.array([[c.fx, 0, c.cx - 0.5], [0, c.fy, c.cy - 0.5], [0, 0, 1]])
            shift = lens @ (c.rotation @ source.centre + c.translation)
            rows.append([*(lens @ c.rotation @ source.rotation.T).flat, *shift, c.width, c.height])
        tables = np.array(rows, np.float32), np.array([self._start(k) for k in (index, *others)])
        warps, starts = (torch.from_numpy(table).to(self.quads.device, non_blocking=True) for table in tables)
        return warps, starts
