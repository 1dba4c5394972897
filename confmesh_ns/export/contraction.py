"""A space in which all that the photos show has a like level of detail: the distance is drawn in logarithmically."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from confmesh_ns.camera import Camera


class Contraction(NamedTuple):
    centre: np.ndarray
    radius: float
    """Of the ball around the cameras, which keeps its shape."""

    @staticmethod
    def around(cameras: Sequence[Camera]) -> "Contraction":
        centres = np.array([camera.centre for camera in cameras])
        middle = centres.mean(axis=0)
        return Contraction(middle, max(float(np.linalg.norm(centres - middle, axis=1).max()), 1))

    def contract(self, points: np.ndarray) -> np.ndarray:
        offsets = (points - self.centre) / self.radius
        distances = np.linalg.norm(offsets, axis=1, keepdims=True).clip(min=1)
        return offsets * (1 + np.log(distances)) / distances

    def expand(self, points: np.ndarray) -> np.ndarray:
        distances = np.linalg.norm(points, axis=1, keepdims=True).clip(min=1)
        return self.centre + self.radius * points * np.exp(distances - 1) / distances
