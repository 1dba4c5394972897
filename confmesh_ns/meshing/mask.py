"""Which of a photo's pixels do not count, in a form small enough for a checkpoint, so that meshing needs no photos."""

import zlib
from dataclasses import dataclass

import torch
from torch import Tensor

from confmesh_ns.scene.photo import Photo

_IGNORED, _EMPTY = 1, 2


@dataclass(frozen=True)
class Mask:
    """A photo's ignored and transparent pixels, at the training size."""

    packed: Tensor
    """A byte for each pixel, compressed."""

    @staticmethod
    def of(photo: Photo) -> "Mask | None":
        if photo.valid is None:
            return None
        kinds = (~photo.valid).byte() * _IGNORED
        kinds = kinds if photo.empty is None else kinds.masked_fill(photo.empty, _EMPTY)
        return Mask(_tensor(zlib.compress(kinds.cpu().numpy().tobytes())))

    def applied_to(self, depth: Tensor) -> Tensor:
        """The depth map with −1 where the photo says nothing, and 0 where it says that nothing is there."""
        kinds = _tensor(zlib.decompress(self.packed.cpu().numpy().tobytes())).to(depth.device).view_as(depth)
        return depth.masked_fill(kinds == _IGNORED, -1).masked_fill_(kinds == _EMPTY, 0)


def _tensor(content: bytes) -> Tensor:
    return torch.frombuffer(bytearray(content), dtype=torch.uint8)
