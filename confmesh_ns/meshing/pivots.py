"""The points at which the field is sampled."""

import itertools

import torch
from torch import Tensor

from confmesh_ns.meshing.field import DepthField
from confmesh_ns.scene.gaussians import Gaussians, rotation_matrices

_CENTRE_AND_CORNERS = [(0, 0, 0), *itertools.product((-1, 1), repeat=3)]


def box_pivots(gaussians: Gaussians) -> Tensor:
    """The paper's [n, 3] pivots: each Gaussian's centre, and the corners of the box in which its α reaches 1/255."""
    means, half_axes = _boxes(gaussians)
    return _centres_and_corners(means, half_axes)


def surface_pivots(gaussians: Gaussians, field: DepthField) -> Tensor:
    """[n, 3] pivots, far fewer than the paper's: one on each side of a Gaussian, and all nine only on thin parts."""
    means, half_axes = _boxes(gaussians)
    thinnest = half_axes[torch.arange(len(means)), half_axes.norm(dim=2).argmin(dim=1)]
    pairs = torch.stack([means + thinnest, means - thinnest], dim=1)
    empty_sides = (field(pairs.flatten(0, 1))[0] > 0).view(-1, 2).sum(dim=1)
    # Free on both sides, it is a thin part, and needs points all round.
    thin = (empty_sides == 2) & (field(means)[0] <= 0)
    return torch.cat([pairs.flatten(0, 1), _centres_and_corners(means[thin], half_axes[thin])])


def _boxes(gaussians: Gaussians) -> tuple[Tensor, Tensor]:
    """Centres, and the three half axes of each box as rows."""
    g = gaussians.select(gaussians.filtered_opacities()[:, 0] > 1 / 255)
    half_sizes = g.filtered_scales() * (2 * torch.log(255 * g.filtered_opacities())).sqrt()
    return g.means, half_sizes[..., None] * rotation_matrices(g.quats).mT


def _centres_and_corners(means: Tensor, half_axes: Tensor) -> Tensor:
    return (means[:, None] + means.new_tensor(_CENTRE_AND_CORNERS) @ half_axes).flatten(0, 1)
