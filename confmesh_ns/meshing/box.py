"""A box to crop to."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

_CELLS = 100
"""Cells along the longest side of a closed mesh's flat faces. More give a cleaner cut, and more faces."""


@dataclass(frozen=True)
class Box:
    """A turned box in the trained frame."""

    centre: np.ndarray
    axes: np.ndarray
    """[3, 3], with the box's axes as columns."""
    sides: np.ndarray

    @staticmethod
    def around(points: np.ndarray) -> "Box":
        low, high = points.min(axis=0), points.max(axis=0)
        return Box((low + high) / 2, np.eye(3), high - low + 0.02 * (high - low).max())

    def holds(self, points: Tensor, margin: float = 0) -> Tensor:
        """[n] flags for the [n, 3] points that are in the box, once widened by `margin` times its longest side."""
        local = (points - points.new_tensor(self.centre)) @ points.new_tensor(self.axes)
        return (local.abs() < points.new_tensor(self.sides / 2 + margin * self.sides.max())).all(dim=1)

    def clamped(self, points: np.ndarray) -> np.ndarray:
        """The [n, 3] points, with those that lie outside moved to just inside."""
        reach = 0.49999 * self.sides
        return ((points - self.centre) @ self.axes).clip(-reach, reach) @ self.axes.T + self.centre

    def skin(self) -> Tensor:
        """A lattice of points just inside the faces, and another just outside."""
        counts = np.maximum(np.ceil(_CELLS * self.sides / self.sides.max()), 2).astype(int) + 1
        lattice = np.stack(np.meshgrid(*(np.linspace(-1, 1, count) for count in counts)), axis=3).reshape(-1, 3)
        shell, gap = lattice[abs(lattice).max(axis=1) == 1], 0.2 * self.sides / counts
        local = np.concatenate([shell * (self.sides / 2 - gap), shell * (self.sides / 2 + gap)])
        return torch.from_numpy(local @ self.axes.T + self.centre).float()
