"""The ways to colour a mesh for looking at it."""

from typing import Literal

import numpy as np
from matplotlib import colormaps

from confmesh_ns.meshing import Mesh

type Shading = Literal["photo", "shape", "normal", "confidence"]

_LIGHTS = np.array([[0.36, 0.48, 0.8], [-0.8, 0.36, 0.48]])


def vertex_colours(mesh: Mesh, shading: Shading) -> np.ndarray:
    """[V, 3], uint8."""
    if shading == "shape":
        return (
            (145 + abs(mesh.normals @ _LIGHTS.T) @ (110, -60)).clip(0, 255).astype(np.uint8)[:, None].repeat(3, axis=1)
        )
    if shading == "normal":
        return (127.5 * (mesh.normals + 1)).clip(0, 255).astype(np.uint8)
    return confidence_colours(mesh.confidences) if shading == "confidence" else mesh.colours


def confidence_colours(confidences: np.ndarray) -> np.ndarray:
    """[..., 3], uint8: from red at 0, through yellow, to blue at 1 or more."""
    return colormaps["RdYlBu"](confidences.clip(0, 1) * 0.85, bytes=True)[..., :3]
