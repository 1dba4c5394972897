"""The steps of the refinement, from coarse to fine. Lengths are in pixel footprints at the level in hand."""

import math

import numpy as np
import torch
import torch.nn.functional as F

from confmesh_ns.kernels.depths import DepthTable
from confmesh_ns.meshing.mesh import face_pixels, neighbour_means
from confmesh_ns.refinement.agreement import agreement_terms
from confmesh_ns.refinement.step import MovingMesh
from confmesh_ns.refinement.tiles import load_tiles
from confmesh_ns.refinement.views import best_views
from confmesh_ns.remeshing.draft import Draft
from confmesh_ns.remeshing.even import without_long_edges, without_short_edges
from confmesh_ns.scene.camera import Camera, usual_size
from confmesh_ns.scene.originals import Originals
from confmesh_ns.system.progress import progress_bar, say, with_progress

_SHORTEST, _LONGEST = 3, 8
"""The edges that the first level starts with. Shorter ones follow finer relief, and also more of the photos' noise."""
_DETAILED, _SMOOTH = 6, 16
"""Each later level halves the edges that are longer than these, where there is detail and where there is none. Shorter
ones find finer relief, and cost more faces."""
_BENT, _FIRM = 0.03, 0.003
"""There is detail where the surface bends this much between vertices, and the photos hold it this firmly. Lower values
split more of the surface."""
_SPECK = 1.5
"""Edges that have shrunk below this are removed between levels, and at the end."""
_TOLERANCE = 0.2
"""How far a change of triangles may move the surface. More gives better triangles, and blunter creases."""
_SHINY_RINGS = 10
"""Rounds of averaging the matteness with the neighbours'."""
_COARSE_STEPS, _FINAL_STEPS = 8, 6
"""In each level. More travel further, and take more time."""


def refined(draft: Draft, matteness: np.ndarray, originals: Originals, depths: DepthTable, megapixels: float) -> Draft:
    """The draft moved onto the surface that the photos agree on.

    Its footprints are the `originals`'. Those are shrunk until the surface has at most `megapixels` in them. `depths`
    are the training views', and say what hides what. `matteness` is in 0..1, for each vertex.
    """
    finest = max(math.sqrt(face_pixels(*draft[:3]).sum() / (1e6 * megapixels)), 1)
    trained = float(np.median([full.width / own.width for full, own in zip(originals.cameras, depths.cameras)]))
    # The mesh is right to about a training pixel, so the first level's pixels must be about as large.
    levels = max(round(math.log2(trained / finest) + 0.3), 0) + 1
    say(f"Refining the mesh against the photos at {usual_size([c.shrunk(finest) for c in originals.cameras])}.")
    footprints, lengths = draft.footprints, None
    # One Gaussian's confidence is noisy, and a shiny thing is shiny all over.
    matteness = (neighbour_means(matteness, draft.faces, _SHINY_RINGS) ** 2).astype(np.float32)
    for level in range(levels):
        shrink, last = finest * 2 ** (levels - 1 - level), level == levels - 1
        draft = draft._replace(footprints=footprints[draft.origins] * np.float32(shrink))
        if lengths is None:
            draft = evened(draft)
        else:
            draft = without_short_edges(without_long_edges(draft, lengths, _TOLERANCE), _SPECK, _TOLERANCE)
        mesh = MovingMesh(draft, matteness[draft.origins], shrink / trained, depths.depths.device)
        cameras = [camera.shrunk(shrink) for camera in originals.cameras]
        chosen = _choose_views(mesh, cameras, depths)
        tiles = load_tiles(originals, cameras, mesh.vertices, mesh.faces, chosen)
        for _ in with_progress(
            range(_FINAL_STEPS if last else _COARSE_STEPS), f"Refining, pass {level + 1} of {levels}"
        ):
            mesh.step(agreement_terms(mesh.vertices, mesh.faces, mesh.footprints, chosen, tiles))
        draft = draft._replace(vertices=mesh.vertices.numpy(force=True))
        if not last:
            detailed = (mesh.averaged(mesh.rings().bends.abs()) > _BENT) & (mesh.averaged(mesh.firmness) > _FIRM)
            lengths = np.where(detailed.numpy(force=True), _DETAILED, _SMOOTH)
        del mesh, chosen, tiles
    draft = without_short_edges(draft, _SPECK, _TOLERANCE)
    return draft._replace(footprints=footprints[draft.origins])


def evened(draft: Draft) -> Draft:
    """The same surface without the slivers and the very large faces that marching tetrahedra leave."""
    with progress_bar("Evening triangles", None):
        draft = without_short_edges(draft, _SHORTEST, _TOLERANCE)
        for _ in range(2):
            draft = without_long_edges(draft, np.full(len(draft.vertices), _LONGEST), _TOLERANCE)
    return draft


def _choose_views(mesh: MovingMesh, cameras: list[Camera], depths: DepthTable) -> torch.Tensor:
    # With its own rough normal, a face that is tilted wrongly would get just the views that favour the tilt.
    normals = mesh.rings().normals
    for _ in range(2):
        normals = torch.stack([mesh.averaged(axis.contiguous()) for axis in normals.T], dim=1)
    focals = normals.new_tensor([camera.fx for camera in cameras])
    return best_views(mesh.vertices, mesh.faces, F.normalize(normals, dim=1), depths, focals)
