"""Telling sky from plain walls, on a grid of cells over each photo.

Both are plain, and stereo leaves both bare. But a sky looks the same from every place, ends at the horizon, and has no
match away from its outline.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor

from confmesh_ns.renderer import render
from confmesh_ns.renderer.culling import Culled
from confmesh_ns.scene.camera import Camera
from confmesh_ns.scene.gaussians import Gaussians
from confmesh_ns.scene.photo import Photo

CELLS = 56
"""Each way across a photo."""
ALIKE = 0.08
"""Colours within this distance are taken for one. More clears cloudier skies, and takes more walls for sky."""
BARE = 0.9
"""A pixel with more transmittance shows the background."""
_FRINGE = 16
"""Stereo may widen outlines by so many pixels. More clears outlines better, and puts more plain wall at risk."""
_HORIZON = -0.1
"""The sine of a direction that is surely below it."""
_MOST = 0.8
"""Cells are a background if this share of them fits one."""
_FEW = 30
"""A photo's exposure counts half if it rests on so few cells. Some exposure would make any one cell fit."""
_PROVEN = 0.1
"""An area without edges is a wall if this share of it is known to be surface."""
_WALL = 2.5
"""So many matched cells of the sky's colour outweigh a bare one. Less protects more plain ground, and loses more small
patches of sky."""


class _Cells(NamedTuple):
    """Each is [photos, CELLS, CELLS, ...]."""

    plain: Tensor
    bare: Tensor
    terms: Tensor
    colours: Tensor


def find_sky(photos: Sequence[Photo], gaussians: Gaussians) -> tuple[Tensor, Tensor]:
    """The sky's [3, 12] coefficients, and [photos, CELLS, CELLS] flags for where it may be seen."""
    in_view = Culled(gaussians, [photo.camera for photo in photos])
    cells = _Cells(*map(torch.stack, zip(*(_sample(photo, in_view[k]) for k, photo in enumerate(photos)))))
    possible, open_, below = cells.plain, cells.plain & cells.bare, cells.terms[..., 2] < _HORIZON
    ground = torch.zeros_like(below)
    # A plain backdrop may lie all round. But colours below the horizon that differ are floors and furniture.
    if _fitting(cells, open_, _robust_fit(cells, open_))[open_ & below].float().mean() < _MOST:
        possible, open_ = possible & ~below, open_ & ~below
        if _fitting(cells, open_, _robust_fit(cells, open_))[open_].float().mean() < _MOST:
            ground = below
    fringe = _FRINGE * CELLS / np.median([max(photo.camera.width, photo.camera.height) for photo in photos])
    walls = open_ & _in_proven_areas(cells, ground, max(round(fringe / 2), 1))
    sky = open_ & ~walls
    coefficients = _robust_fit(cells, sky)
    regions = _widened(F.avg_pool2d(sky.float(), 3, 1, 1) > 0.3, max(round(fringe), 2))
    # Among so much plain surface, the little that nothing has proven is surface too.
    alike = possible & _fitting(cells, sky, coefficients)
    matched = alike & ~cells.bare & ~regions
    return coefficients, regions & ((alike & sky).sum() > walls.sum() + matched.sum() / _WALL)


def direction_terms(camera: Camera, rays: Tensor) -> Tensor:
    """[12, n]: the world directions of [3, n] rays, and their products."""
    directions = F.normalize(torch.from_numpy(camera.rotation.T).float() @ rays, dim=0)
    return torch.cat([directions, (directions[:, None] * directions).flatten(0, 1)])


def _sample(photo: Photo, gaussians: Gaussians) -> _Cells:
    camera, device = photo.camera.resized(CELLS, CELLS), gaussians.means.device
    colours, valid = photo.image(camera, device)
    plain = (F.adaptive_avg_pool2d(photo.plainness.float(), CELLS)[0].cpu() > 0.5) & (valid.cpu() > 0)
    bare = render(gaussians, camera, geometry=False).transmittance[0].cpu() > BARE
    terms = direction_terms(camera, camera.rays().flatten(1)).T.view(CELLS, CELLS, -1)
    return _Cells(plain, bare, terms, colours.cpu().permute(1, 2, 0))


def _in_proven_areas(cells: _Cells, ground: Tensor, margin: int) -> Tensor:
    """Flags for the cells that no edge parts from known surface: the `ground`, or matches `margin` cells inside."""
    across, down = (cells.colours.diff(dim=axis).norm(dim=3) for axis in (2, 1))
    even = cells.plain & (F.pad(across, (0, 1)).maximum(F.pad(down, (0, 0, 0, 1))) < ALIKE)
    inner = ~_widened(~even, margin)
    within_a_photo = np.pad(ndimage.generate_binary_structure(2, 1)[None], ((1, 1), (0, 0), (0, 0)))
    areas = torch.from_numpy(ndimage.label(even.numpy(), within_a_photo)[0]).flatten()
    known = areas.bincount((inner & ~cells.bare | ground).flatten().float())
    return even & (known > _PROVEN * areas.bincount())[areas].view_as(even)


def _fitting(cells: _Cells, chosen: Tensor, coefficients: Tensor) -> Tensor:
    """Flags for the cells that look like this sky, at the exposure that each photo's `chosen` cells suggest."""
    misses = (cells.terms @ coefficients.T).sigmoid() - cells.colours
    exposures = misses.where(chosen[..., None], torch.nan).flatten(1, 2).nanmedian(dim=1).values
    counts = chosen.sum(dim=(1, 2))[:, None]
    exposures *= counts / (counts + _FEW)
    return (misses - exposures[:, None, None]).norm(dim=3) < ALIKE


def _robust_fit(cells: _Cells, chosen: Tensor) -> Tensor:
    """The sky's [3, 12] coefficients, by reweighted least squares: surfaces that stereo missed are sampled too."""
    x, y = cells.terms[chosen].T.double(), cells.colours[chosen].logit(eps=0.02).T.double()
    weights = torch.ones_like(x[0])
    for _ in range(10):
        solution = torch.linalg.solve(x * weights @ x.T + torch.eye(len(x)), x * weights @ y.T).T
        weights = 1 / (1 + (solution @ x - y).square().sum(dim=0) / 0.5**2)
    return solution.float()


def _widened(flags: Tensor, cells: int) -> Tensor:
    return F.max_pool2d(flags.float(), 2 * cells + 1, 1, cells) > 0
