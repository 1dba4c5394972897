"""Losses that pull the Gaussians onto one smooth sheet. Results are [1, H, W]."""

import torch
import torch.nn.functional as F
from torch import Tensor

from confmesh_ns.render import Geometry, Rendering


def unit(vectors: Tensor) -> Tensor:
    return vectors * (vectors.square().sum(dim=0, keepdim=True) + 1e-12).rsqrt()


def depth_normal_error(depth: Tensor, normal: Tensor, rays: Tensor) -> Tensor:
    """One minus the cosine between the unit normals and the depth map's own, where its neighbours have depth."""
    across, down = _differences(depth * rays)
    # Scaled by the depth and the pixel pitch, so that the guard in `unit` means the same near and far.
    pitch = (depth.detach()[:, 1:-1, 1:-1] * (rays[0, 0, 1] - rays[0, 0, 0])).clamp(min=1e-9)
    from_depth = unit(torch.linalg.cross(down / pitch, across / pitch, dim=0))
    found = depth > 0
    known = found[:, 1:-1, 1:-1] & found[:, 1:-1, 2:] & found[:, 1:-1, :-2] & found[:, 2:, 1:-1] & found[:, :-2, 1:-1]
    return F.pad((1 - (from_depth * normal[:, 1:-1, 1:-1]).sum(dim=0, keepdim=True)) * known, (1, 1, 1, 1))


def distortion(rendering: Rendering, geometry: Geometry) -> Tensor:
    """Σᵢ<ⱼ wᵢ wⱼ (mᵢ − mⱼ)²"""
    return (1 - rendering.transmittance) * geometry.nearness_square - geometry.nearness**2


def roughness(normal: Tensor, photo: Tensor) -> Tensor:
    """How fast the unit normals change, forgiven where the photo has an edge."""
    return F.pad(_steepness(normal) * torch.exp(-_steepness(photo)), (1, 1, 1, 1))


def _differences(image: Tensor) -> tuple[Tensor, Tensor]:
    return image[:, 1:-1, 2:] - image[:, 1:-1, :-2], image[:, 2:, 1:-1] - image[:, :-2, 1:-1]


def _steepness(image: Tensor) -> Tensor:
    across, down = ((change.square().sum(dim=0, keepdim=True) + 1e-8).sqrt() for change in _differences(image))
    return across + down
