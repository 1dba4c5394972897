"""A matte ring, a glossy ball, a box and a thin rod on a round table under a plain sky, as a distance function."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from confmesh_ns.scene.camera import Camera

GLOSSY_BALL = np.array([0.45, -0.35, 0.27]), 0.27
"""Its centre and radius."""
_TABLE, _RING, _BALL, _BOX, _ROD = range(5)
_TINTS = torch.tensor([[0.8, 0.7, 0.55], [0.9, 0.45, 0.3], [0.45, 0.6, 0.9], [0.5, 0.8, 0.5], [0.95, 0.85, 0.3]])
_SUN = F.normalize(torch.tensor([0.5, -0.3, 0.8]), dim=0)


def signed_distance(points: Tensor) -> Tensor:
    """From each of [n, 3] points to the surface, negative inside."""
    return _distances(points).amin(dim=0)


def surface_normals(points: Tensor) -> Tensor:
    steps = 1e-3 * torch.eye(3, device=points.device)
    return F.normalize(
        torch.stack([signed_distance(points + s) - signed_distance(points - s) for s in steps], 1), dim=1
    )


def orbit(count: int, width: int) -> list[Camera]:
    """Cameras that circle the table, rising and falling."""
    cameras, height = [], width * 3 // 4
    for index in range(count):
        turn, rise = 2 * np.pi * index / count, 0.6 + 0.22 * np.sin(2.4 * index)
        back = np.array([np.cos(turn) * np.cos(rise), np.sin(turn) * np.cos(rise), np.sin(rise)])
        right = np.array([-np.sin(turn), np.cos(turn), 0])
        rotation = np.array([right, np.cross(right, back), -back])
        translation = -rotation @ (2.8 * back + (0, 0, 0.1))
        cameras.append(Camera(rotation, translation, 1.1 * width, 1.1 * width, width / 2, height / 2, width, height))
    return cameras


def trace(camera: Camera) -> tuple[Tensor, Tensor, Tensor]:
    """For each pixel: its ray's direction, the point that it ends at, and whether that is on the surface."""
    directions = F.normalize(camera.rays().flatten(1).T @ torch.tensor(camera.rotation).float(), dim=1)
    points = torch.tensor(camera.centre).float().repeat(len(directions), 1)
    moving = torch.arange(len(points))
    for _ in range(80):
        gaps = signed_distance(points[moving])
        points[moving] += gaps[:, None] * directions[moving]
        moving = moving[(gaps > 2e-4) & (gaps < 4)]
    return directions, points, signed_distance(points) < 2e-3


def photograph(camera: Camera) -> Tensor:
    """[H, W, 3] in 0..1, from four rays a pixel."""
    directions, points, hit = trace(camera.resized(2 * camera.width, 2 * camera.height))
    colours = _sky(directions)
    colours[hit] = _shade(points[hit], directions[hit])
    return colours.view(camera.height, 2, camera.width, 2, 3).mean(dim=(1, 3)).clamp(0, 1)


def _distances(points: Tensor) -> Tensor:
    x, y, z = points.T.contiguous()

    def size(*parts: Tensor) -> Tensor:
        return torch.stack(parts).square().sum(dim=0).sqrt()

    def solid(*beyond: Tensor) -> Tensor:
        """The distance to an intersection of slabs, given how far beyond each the point is."""
        return size(*(part.clamp(min=0) for part in beyond)) + torch.stack(beyond).amax(dim=0).clamp(max=0)

    (ball_x, ball_y, ball_z), radius = GLOSSY_BALL
    table = solid(size(x, y) - 1.1, (z + 0.05).abs() - 0.05)
    ring = size(size(x + 0.3, z - 0.4) - 0.29, y + 0.25) - 0.11
    ball = size(x - ball_x, y - ball_y, z - ball_z) - radius
    box = solid((x - 0.2).abs() - 0.25, (y - 0.5).abs() - 0.17, (z - 0.15).abs() - 0.15)
    rod = solid(size(x + 0.5, y - 0.5) - 0.025, (z - 0.35).abs() - 0.35)
    return torch.stack([table, ring, ball, box, rod])


def _shade(points: Tensor, directions: Tensor) -> Tensor:
    parts, normals = _distances(points).argmin(dim=0), surface_normals(points)
    matte = _TINTS[parts] * mottle(points, (9, 22, 50)) * (0.65 + 0.5 * (normals @ _SUN).clamp(min=0))[:, None]
    mirrored = directions - 2 * (directions * normals).sum(dim=1, keepdim=True) * normals
    return matte.where((parts != _BALL)[:, None], 0.75 * matte + 0.28 * mottle(mirrored, (5,)) ** 2)


def mottle(points: Tensor, frequencies: tuple[float, ...]) -> Tensor:
    """[n, 3]: a blotchy solid texture around 0.7, from waves in fixed random directions."""
    generator = torch.Generator().manual_seed(0)
    waves = torch.cat([f * F.normalize(torch.randn(3, 8, generator=generator), dim=0) for f in frequencies], dim=1)
    tints = 1 + 0.5 * torch.randn(waves.shape[1], 3, generator=generator)
    heights = (points @ waves + torch.arange(waves.shape[1])).sin() @ tints / waves.shape[1] ** 0.5
    return 0.7 + 0.28 * heights.tanh()


def _sky(directions: Tensor) -> Tensor:
    return torch.tensor([0.8, 0.86, 0.95]) + directions[:, 2:] * torch.tensor([0.15, 0.1, 0.03])
