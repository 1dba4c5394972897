"""The ways to colour a mesh for looking at it."""

from typing import Literal

import numpy as np
from matplotlib import colormaps

from confmesh_ns.meshing import Mesh

Shading = Literal["photo", "normal", "confidence"]


def vertex_colours(mesh: Mesh, shading: Shading) -> np.ndarray:
    """[V, 3], uint8. Confidence runs from red, at a third of the mesh's median or less, to blue at the median."""
    if shading == "normal":
        return (127.5 * (mesh.normals + 1)).clip(0, 255).astype(np.uint8)
    if shading == "confidence":
        shares = mesh.confidences / max(np.median(mesh.confidences), 1e-6)
        return colormaps["RdYlBu"]((1.5 * shares - 0.5).clip(0, 1) * 0.85, bytes=True)[:, :3]
    return mesh.colours
