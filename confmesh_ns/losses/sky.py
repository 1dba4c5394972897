"""A background at infinity, so that no Gaussian has to paint the sky."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from confmesh_ns.camera import Camera
from confmesh_ns.losses.appearance import enlarge

_GRID = 12


class Sky(nn.Module):
    """Colour as a quadratic in direction: enough for a clear sky, and too smooth to stand in for a textured wall."""

    def __init__(self) -> None:
        super().__init__()
        self.coefficients = nn.Parameter(torch.zeros(3, 12))

    def forward(self, camera: Camera) -> Tensor:
        """[3, H, W]"""
        like = self.coefficients
        u = (torch.linspace(0.5, camera.width - 0.5, _GRID) - camera.cx) / camera.fx
        v = (torch.linspace(0.5, camera.height - 0.5, _GRID) - camera.cy) / camera.fy
        rays = F.pad(torch.cartesian_prod(v, u).flip(1), (0, 1), value=1)
        directions = F.normalize(rays @ torch.from_numpy(camera.rotation).float(), dim=1).T
        terms = torch.cat([directions, (directions[:, None] * directions).flatten(0, 1)])
        colours = (like @ terms.to(like.device, non_blocking=True)).sigmoid()
        return enlarge(colours.view(3, _GRID, _GRID), camera.height, camera.width)
