"""The first Gaussians."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from scipy.spatial import KDTree
from torch import Tensor

from confmesh_ns.density.footprints import pixel_footprints
from confmesh_ns.density.gaps import fill_gaps
from confmesh_ns.scene.camera import Camera
from confmesh_ns.scene.gaussians import Gaussians
from confmesh_ns.scene.photo import Photo
from confmesh_ns.settings import SeedSettings
from confmesh_ns.stereo.depth_maps import DepthMap, stereo_depth_maps
from confmesh_ns.stereo.free_space import FreeSpace
from confmesh_ns.stereo.sensor import with_sensor_depth
from confmesh_ns.system.errors import InputError

_MIN_SEEDS = 50
"""Fewer points than this are taken to be chance matches."""
_SAMPLES_PER_SEED = 24
"""The most stereo nodes that are averaged into a disc. More place it better, and take more memory."""
_STRAY, _LONE = 10, 60
"""In pixel footprints. A sparse point is seeded if it is further than the first from every disc, unless it is further
than the second from other points, which marks a mismatch. A wider range fills more, and adds more floaters."""


def first_gaussians(
    photos: Sequence[Photo], points: Tensor, colours: Tensor, settings: SeedSettings, budget: int, sh_degree: int
) -> Gaussians:
    """At most `budget` Gaussians to start training from, in the trained frame.

    `points` and `colours`, both [n, 3] and the colours in 0..1, are the capture's sparse points. There may be none.
    """
    cameras = [photo.camera for photo in photos]
    if settings.stereo or len(points) < _MIN_SEEDS:
        maps = stereo_depth_maps(photos, points.device, settings.widest_angle)
        maps = list(map(with_sensor_depth, maps, photos))
        count = max(round(min(settings.share, 1) * budget), 1)
        stride = max(
            sum(int(depth_map.depths().count_nonzero()) for depth_map in maps) // (_SAMPLES_PER_SEED * count), 1
        )
        samples = torch.cat(
            [_surface_samples(photo, depth_map)[::stride].clone() for photo, depth_map in zip(photos, maps)]
        )
        if len(samples) >= _MIN_SEEDS:
            discs = disc_seeds(samples, cameras, count, sh_degree)
            if not settings.fill_gaps:
                return discs
            free, room = FreeSpace(maps), min(count // 4, budget - count)
            strays = _stray_points(points, colours, discs, cameras, room // 2, sh_degree)
            strays = strays.select(~free.holds(strays.means))
            return fill_gaps(discs.joined(strays), photos, maps, free, room - len(strays.means))
    if len(points) < _MIN_SEEDS:
        raise InputError("the photos match nowhere. They may not overlap, or their poses may be wrong.")
    kept = torch.randperm(len(points))[:budget]
    return round_seeds(points[kept], colours[kept], sh_degree)


def round_seeds(points: Tensor, colours: Tensor, sh_degree: int) -> Gaussians:
    """Faint balls as large as the gaps between the points."""
    return Gaussians.plain(points, _spacings(points).repeat(1, 3), colours, 0.1, (sh_degree + 1) ** 2 - 1)


def disc_seeds(samples: Tensor, cameras: Sequence[Camera], count: int, sh_degree: int) -> Gaussians:
    """At most `count` discs on the surface that stereo found, spaced evenly as the nearest photo sees them."""
    footprints = pixel_footprints(samples[:, :3], cameras)
    spacing = 3.0
    while (found := int((cells := _cells(samples[:, :3], spacing * footprints)).max()) + 1) > max(count, _MIN_SEEDS):
        spacing *= 1.03 * (found / count) ** 0.5
    merged = samples.new_zeros(found, 9).index_add_(0, cells, samples) / cells.bincount()[:, None]
    points, normals, colours = merged.split(3, dim=1)
    radii = 0.7 * _spacings(points).minimum(2 * spacing * pixel_footprints(points, cameras))
    # The turn that takes the z axis to the normal, or to its opposite if that is nearer.
    x, y, z = F.normalize(normals.where(normals[:, 2:] >= 0, -normals), dim=1).unbind(dim=1)
    quats = F.normalize(torch.stack([1 + z, -y, x, torch.zeros_like(z)], dim=1), dim=1)
    sizes = radii * radii.new_tensor([1, 1, 0.15])
    return Gaussians.plain(points, sizes, colours, 0.7, (sh_degree + 1) ** 2 - 1)._replace(quats=quats)


def _stray_points(
    points: Tensor, colours: Tensor, discs: Gaussians, cameras: Sequence[Camera], limit: int, sh_degree: int
) -> Gaussians:
    """Balls on the sparse points that are far from every disc. Stereo misses what is plain or little seen."""
    if len(points) < _MIN_SEEDS:
        return discs.select(torch.arange(0))
    gaps = points.new_tensor(KDTree(discs.means.cpu().numpy()).query(points.cpu().numpy(), workers=-1)[0])
    balls, footprints = round_seeds(points, colours, sh_degree), pixel_footprints(points, cameras)[:, 0]
    lone = balls.scales[:, 0].exp() >= (_LONE * footprints).clamp(max=0.99)
    stray = ((gaps > _STRAY * footprints) & ~lone).nonzero()[:, 0]
    return balls.select(stray[torch.randperm(len(stray))[: max(limit, 0)]])


def _surface_samples(photo: Photo, depth_map: DepthMap) -> Tensor:
    """[n, 9]: position, normal and colour."""
    planes = depth_map.planes.permute(1, 2, 0)
    normals = -F.normalize(planes, dim=2) @ planes.new_tensor(depth_map.grid.rotation)
    colours = photo.image(depth_map.grid, planes.device)[0].permute(1, 2, 0)
    return torch.cat([depth_map.points(), normals, colours], dim=2)[depth_map.depths() > 0]


def _cells(points: Tensor, sizes: Tensor) -> Tensor:
    """Numbers the cubes that the points fall in. Each point's cube is about as wide as its own size."""
    level = (2 * sizes.log2()).round()
    corner = (points / (level / 2).exp2()).floor().long()
    key = level[:, 0].long()
    for axis in range(3):
        key = key * 100_003 + corner[:, axis]
    return key.unique(return_inverse=True)[1]


def _spacings(points: Tensor) -> Tensor:
    """[n, 1]: the typical distance to the three nearest other points."""
    distances, _ = KDTree(points.cpu().numpy()).query(points.cpu().numpy(), k=[2, 3, 4], workers=-1)
    return points.new_tensor(np.sqrt(np.mean(distances**2, axis=1, keepdims=True)).clip(1e-5, 1))
