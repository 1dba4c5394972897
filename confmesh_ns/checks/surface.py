"""Whether the trained surface explains the photos.

Gaussians can copy every photo whatever their shape. So the test is that patches of one photo, carried through the
surface, look the same in others.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from confmesh_ns.renderer import render
from confmesh_ns.renderer.culling import Culled
from confmesh_ns.scene.gaussians import Gaussians
from confmesh_ns.scene.photo import Photo
from confmesh_ns.stereo.greys import Greys
from confmesh_ns.stereo.neighbours import choose_neighbours
from confmesh_ns.stereo.patchmatch import match_planes
from confmesh_ns.system.errors import InputError
from confmesh_ns.system.progress import some_of, with_progress
from confmesh_ns.system.report import current_report, warn

_SIZE, _CELL = 320, 6
"""Photos are compared at this many pixels a side, with a patch every so many."""
_MATCH = 0.5
"""The correlation at which other photos confirm a patch."""
_FEWEST_CONFIRMED = 0.15


@torch.no_grad()
def judge_surface(gaussians: Gaussians, photos: Sequence[Photo], paths: Sequence[Path]) -> None:
    """Records how well the surface explains the photos, and warns of any that it explains far worse than the rest."""
    cameras, device = [photo.camera.within(_SIZE) for photo in photos], gaussians.means.device
    greys, shares = Greys(photos, cameras, device), np.full(len(photos), np.nan)
    in_view, grids = Culled(gaussians, cameras), [camera.shrunk(_CELL) for camera in cameras]
    images = (render(in_view[k], grid) for k, grid in enumerate(with_progress(grids, "Checking the surface")))
    surfaces = [(image.depth, image.normal) for image in images]
    neighbours = choose_neighbours(cameras, (depth[0] for depth, _ in surfaces), 6, 15)
    for index, (grid, (depth, normal), others) in enumerate(zip(grids, surfaces, neighbours)):
        planes = (normal / (depth * (normal * grid.rays(device)).sum(dim=0))).nan_to_num(0, 0, 0).flatten(1).T
        scores = match_planes(greys, index, others, grid, planes.contiguous(), spacing=1, rounds=0, roam=False)
        counted = (scores >= -1) & (depth.flatten() > 0) & (photos[index].image(grid, device)[1].flatten() > 0)
        shares[index] = float((scores[counted] > _MATCH).float().mean())
    usual = float(np.nanmedian(shares)) if np.isfinite(shares).any() else 0
    current_report().explained = round(usual, 3)
    if usual < _FEWEST_CONFIRMED:
        warn(_fault(usual))
    elif doubtful := [path.name for path, share in zip(paths, shares) if share < usual / 5]:
        warn(f"the other photos confirm little of what these show: {some_of(doubtful)}.")


def require_explained(share: float | None) -> None:
    """Takes what `judge_surface` recorded, if anything."""
    if share is not None and share < _FEWEST_CONFIRMED:
        raise InputError(f"{_fault(share)} To mesh it all the same, pass --no-check-surface.")


def _fault(share: float) -> str:
    return (
        f"the trained surface does not explain the photos: they confirm each other on only {share:.0%} of it. "
        "The poses may be wrong, the subject may have moved, or training may have been too short."
    )
