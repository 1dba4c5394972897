"""The points at which the field is sampled."""

import itertools

import torch
from torch import Tensor

from confmesh_ns.gaussians import Gaussians, rotation_matrices

_CENTRE_AND_CORNERS = [(0, 0, 0), *itertools.product((-1, 1), repeat=3)]


def gaussian_pivots(gaussians: Gaussians) -> Tensor:
    """Each visible Gaussian's centre, and the corners of the box in which its α reaches 1/255."""
    g = gaussians.select(gaussians.filtered_opacities()[:, 0] > 1 / 255)
    half_sizes = g.filtered_scales() * (2 * torch.log(255 * g.filtered_opacities())).sqrt()
    offsets = (g.means.new_tensor(_CENTRE_AND_CORNERS) * half_sizes[:, None]) @ rotation_matrices(g.quats).mT
    return (g.means[:, None] + offsets).flatten(0, 1)
