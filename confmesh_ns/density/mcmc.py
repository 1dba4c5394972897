"""Density control as sampling, after "3D Gaussian Splatting as Markov Chain Monte Carlo" (Kheradmand and others)."""

import torch
from torch import Tensor, nn

from confmesh_ns.scene.gaussians import Gaussians, rotation_matrices

_PENALTY = 0.01
"""On the mean opacity and the mean size, so that Gaussians that are not needed fade and can be used elsewhere."""
_WANDERING, _FAINT = 0.5, 0.05
"""A step of a Gaussian that is fainter than the second is at first so many of its own standard deviations."""


def penalty(gaussians: Gaussians) -> Tensor:
    total = gaussians.opacities.sigmoid().sum() + gaussians.scales.exp().sum() / 3
    return _PENALTY * total / max(len(gaussians.means), 1)


def chances(params: nn.ParameterDict) -> Tensor:
    """[N] keys, of which the largest are a sample in proportion to opacity."""
    opacities = params["opacities"][:, 0].sigmoid()
    return opacities / torch.empty_like(opacities).exponential_()


def share(params: nn.ParameterDict, parents: Tensor, children: Tensor) -> None:
    """Fades and shrinks each pair, so that together they look as the parent did."""
    before = params["opacities"][parents].sigmoid().clamp(1e-4, 0.999)
    after = 1 - (1 - before).sqrt()
    for half in (parents, children):
        params["opacities"][half] = after.logit()
        params["scales"][half] += (before / (2 * after - after**2 / 2**0.5)).log()


def wander(params: nn.ParameterDict, rows: Tensor, time_left: float) -> None:
    faintness = (100 * (_FAINT - params["opacities"][rows].sigmoid())).sigmoid()
    steps = _WANDERING * time_left * faintness * params["scales"][rows].exp()
    moves = rotation_matrices(params["quats"][rows]) @ (steps * torch.randn_like(steps))[..., None]
    params["means"][rows] += moves[..., 0]
