"""The result."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Mesh:
    vertices: np.ndarray
    faces: np.ndarray
    """Counter-clockwise as seen from free space."""
    normals: np.ndarray
    colours: np.ndarray
    """[V, 3], uint8."""
    confidences: np.ndarray
