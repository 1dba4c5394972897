"""The first Gaussians."""

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from confmesh_ns.gaussians import SH_CONSTANT, Gaussians


def seed_gaussians(
    means: Tensor, sizes: Tensor, quats: Tensor, colours: Tensor, opacity: float, sh_degree: int
) -> Gaussians:
    """`colours` are in 0..1."""
    return Gaussians(
        means=means,
        scales=sizes.log(),
        quats=quats,
        opacities=torch.full_like(means[:, :1], opacity).logit(),
        features_dc=(colours - 0.5) / SH_CONSTANT,
        features_rest=means.new_zeros(len(means), (sh_degree + 1) ** 2 - 1, 3),
        confidences=means.new_zeros(len(means), 1),
        filter_sizes=means.new_zeros(len(means), 1),
    )


def round_seeds(points: Tensor, colours: Tensor, sh_degree: int) -> Gaussians:
    """Faint balls as large as the gaps between the points."""
    distances, _ = KDTree(points.cpu().numpy()).query(points.cpu().numpy(), k=[2, 3, 4], workers=-1)
    sizes = points.new_tensor(np.sqrt(np.mean(distances**2, axis=1)).clip(1e-5, 1))
    quats = points.new_tensor([1, 0, 0, 0]).repeat(len(points), 1)
    return seed_gaussians(points, sizes[:, None].repeat(1, 3), quats, colours, 0.1, sh_degree)


def first_gaussians(photos, points, colours, settings, density, sh_degree):
    return round_seeds(points, colours, sh_degree)
